// An id scheme says how a person's id becomes the id that is stored. It belongs to a group type.

import * as z from 'zod';
import { CohortSyncError, quoted } from './errors.js';
import { groupTypeSchema } from './names.js';
import { secretReferenceSchema } from './source.js';

export const idSchemeSchema = z.object({
  lowercase: z.boolean(),
  /** Present when ids are hashed. It tells one key from another, and does not give the key away. */
  keyCheck: z.string().optional(),
});
export type IdScheme = z.infer<typeof idSchemeSchema>;

/** Ids are stored as they come. */
export const NO_SCHEME: IdScheme = { lowercase: false };

/** What a request or a configuration says of a scheme. What it leaves out is as the group type has it. */
export const schemeOptionsSchema = z.strictObject({
  lowercase: z.boolean().optional(),
  /** Names the secret with the key. False says that ids are not hashed. */
  hashKey: z
    .union(
      [secretReferenceSchema, z.literal(false)],
      'must be false, env:<variable> or secretsmanager:<name or ARN>',
    )
    .optional(),
});
export type SchemeOptions = z.infer<typeof schemeOptionsSchema>;

/** By group type. */
export const idSchemesSchema = z.record(groupTypeSchema, schemeOptionsSchema);
export type IdSchemes = Readonly<Record<string, SchemeOptions>>;

/** What a process has been told of each group type's scheme. What it leaves out is as the group type has it. */
export type ConfiguredSchemes = (groupType: string) => {
  readonly lowercase?: boolean | undefined;
  /** Only an option or a config says this. To have a key is not to ask for hashing. */
  readonly hashed?: boolean | undefined;
  /** The key itself, which must never be stored or logged. It is fetched only when it is asked for. */
  key(): Promise<string | undefined>;
};

export function isSameScheme(a: IdScheme, b: IdScheme): boolean {
  return a.lowercase === b.lowercase && a.keyCheck === b.keyCheck;
}

/** Undefined for no scheme, as records and results have it. */
export function unlessPlain({ lowercase, keyCheck }: IdScheme): IdScheme | undefined {
  return lowercase || keyCheck ? { lowercase, keyCheck } : undefined;
}

/** Worded to follow "ids are". */
export function describeScheme({ lowercase, keyCheck }: IdScheme): string {
  const steps = [lowercase && 'lowercased', keyCheck && `hashed (key check ${keyCheck})`];
  return steps.filter(Boolean).join(' and ') || 'stored as they come';
}

/** The heading that marks a list of hashed ids. It names their scheme, so that no other can load them. */
export function hashedHeading({ lowercase, keyCheck }: IdScheme = NO_SCHEME): string | undefined {
  return keyCheck && `hashed_${lowercase ? 'lowercase_' : ''}id_${keyCheck}`;
}

export function schemeOfHeading(heading: string): IdScheme | undefined {
  const match = /^hashed_(lowercase_)?id_([0-9a-f]{16})$/.exec(heading);
  return match ? { lowercase: match[1] !== undefined, keyCheck: match[2]! } : undefined;
}

export function missingKey(groupType: string): CohortSyncError {
  return new CohortSyncError(
    'WrongHashKey',
    `Ids of the group type ${quoted(groupType)} are hashed, and no key was given. Pass --hash-key or the ` +
      'option hashKey, or set COHORT_SYNC_HASH_KEY.',
  );
}

export function wrongKey(groupType: string, stored: string, given: string): CohortSyncError {
  return new CohortSyncError(
    'WrongHashKey',
    `Ids of the group type ${quoted(groupType)} are hashed with another key: its key check is ${stored}, and ` +
      `that of the given key is ${given}. Give the key that its cohorts were loaded with.`,
  );
}

/** Hashes cannot be turned into those of another scheme. Worded to follow a file's name and a colon. */
export function hashesProblem(groupType: string, ofType: IdScheme, ofList: IdScheme): string | undefined {
  if (isSameScheme(ofType, ofList)) return undefined;
  return (
    `its heading says that its ids are ${describeScheme(ofList)}, but those of the group type ${quoted(groupType)} ` +
    `are ${describeScheme(ofType)}. Use the --lowercase and --hash-key that it was exported under, or the original ids.`
  );
}
