// Erasing takes people's ids out of every cohort, and keeps them out.

import * as z from 'zod';
import { idSchemeSchema } from '../contract/id-scheme.js';
import { groupTypeSchema, memberIdSchema } from '../contract/names.js';

/** Whoever loads a cohort holds the list in memory, at 16 bytes an id. */
export const MAX_ERASED = 2_000_000;
export const MAX_ERASED_AT_ONCE = 1_000_000;

/** Counts, and no ids. */
export interface ErasureReceipt {
  readonly groupType: string;
  /** Distinct ids that were given. */
  readonly ids: number;
  /** Those of them that this put on the list, or for `unerase` took off it. */
  readonly changed: number;
  /** ISO 8601. */
  readonly time: string;
  /** For `erase`: the cohorts that were searched, and the entries that the index had for these ids. */
  readonly cohorts?: number | undefined;
  readonly memberships?: number | undefined;
  /** For `erase`: the ids that were in no cohort. */
  readonly unmatched?: number | undefined;
  /**
   * For `erase`: email addresses and UUIDs of a group type that is hashed and not lowercased. Each was erased as
   * given, in lower case and in upper case. The hashes of its other spellings cannot be found.
   */
  readonly hiddenSpellings?: number | undefined;
}

const spellingsCursorSchema = z.object({ cohort: z.string(), bucket: z.number() });

export interface SpellingsPage {
  readonly ids: string[];
  /** Absent on the last page. */
  readonly next?: z.infer<typeof spellingsCursorSchema> | undefined;
}

/** The admin function's input and its output. While `more` is true, the output is the next call's input. */
export const purgePassSchema = z.object({
  /** How many cohorts were looked at, and those that may still hold an erased id. */
  cohorts: z.number().default(0),
  pending: z.array(z.string()).default([]),
  /** A loss may have left keys that no record lists. */
  hasOrphans: z.boolean().optional(),
  groupType: groupTypeSchema.optional(),
  problems: z.array(z.string()).default([]),
  after: z.string().optional(),
  more: z.boolean().optional(),
});
export type PurgePass = z.output<typeof purgePassSchema>;

/** Some of the list as it is saved. `entries` is base64. */
export const savedPartSchema = z.object({
  revision: z.int().min(0),
  /** For each group type on the list, the id scheme that its ids were in. */
  schemes: z.record(groupTypeSchema, idSchemeSchema),
  entries: z.base64().refine((text) => Buffer.byteLength(text, 'base64') % 16 === 0, 'is cut off'),
});
export type SavedPart = z.infer<typeof savedPartSchema>;

export const SAVED_PARTS = 16;

export const savedErasuresSchema = z.object({
  erasures: z.literal(1, 'must be 1: this is not a list that "cohort-sync erasures" has printed'),
  parts: z.array(savedPartSchema).length(SAVED_PARTS),
});
export type SavedErasures = z.infer<typeof savedErasuresSchema>;

const peopleSchema = z.object({
  groupType: groupTypeSchema,
  ids: z.array(memberIdSchema),
  hashedIn: idSchemeSchema.optional(),
});

/** The admin function's calls for erasure, and its replies. */
export const ERASURE_CALLS = [
  z.object({ operation: z.literal('requireCohortOfType'), groupType: groupTypeSchema }),
  peopleSchema.extend({ operation: z.literal('erase') }),
  z.object({
    operation: z.literal('findSpellings'),
    groupType: groupTypeSchema,
    from: spellingsCursorSchema.optional(),
  }),
  peopleSchema.extend({ operation: z.literal('unerase') }),
  peopleSchema.extend({ operation: z.literal('removeStrays') }),
  z.object({ operation: z.literal('purge'), pass: purgePassSchema }),
  z.object({ operation: z.literal('saveErasures'), part: z.int().min(0).lt(SAVED_PARTS) }),
  z.object({ operation: z.literal('restoreErasures'), part: savedPartSchema }),
  z.object({ operation: z.literal('endRestore') }),
] as const;
export type ErasureCall = z.output<(typeof ERASURE_CALLS)[number]>;

export interface ErasureReplies {
  readonly requireCohortOfType: null;
  readonly erase: {
    readonly changed: number;
    readonly memberships: number;
    /** The given ids that are in no cohort as given, in lower case or in upper case. */
    readonly unmatched: string[];
    /** Some may be stored in further spellings, which `findSpellings` finds. */
    readonly hasOtherSpellings: boolean;
    readonly hiddenSpellings: number;
    readonly hasOrphans: boolean;
  };
  readonly findSpellings: SpellingsPage;
  readonly unerase: number;
  readonly removeStrays: null;
  readonly purge: PurgePass;
  readonly saveErasures: SavedPart;
  readonly restoreErasures: number;
  /** What keeps the list from applying to some group types. */
  readonly endRestore: string[];
}
