// From people's ids to the ids that are stored.

import { MAX_ID_BYTES } from '../blocks/id.js';
import { IdConverter, keyCheckOf } from '../blocks/id-converter.js';
import { CohortSyncError } from '../contract/errors.js';
import type { ConfiguredSchemes } from '../contract/id-scheme.js';
import {
  hashesProblem,
  type IdScheme,
  isSameScheme,
  missingKey,
  NO_SCHEME,
  unlessPlain,
} from '../contract/id-scheme.js';
import type { CohortRecord } from '../core/record.js';
import { readDescriptions } from '../store/published.js';
import { readRecords, recordsAmong } from '../store/record-store.js';
import { inCohortBatches, listCohorts } from '../store/registry.js';
import type { ReadStore, Store } from '../store/store.js';
import { claimScheme } from './claims.js';
import { newestOf, readEachCopy } from './copies.js';
import { schemeAmong } from './rules.js';

export interface GivenIds {
  readonly ids: readonly string[];
  /** Present if they are hashes already, as `export` prints them. */
  readonly hashedIn?: IdScheme | undefined;
}

/**
 * The ids under which these people are stored in a group type, less any that are only white space. It is for
 * ids that come from outside and are about to be written. A type with no scheme yet first gets the one that the
 * store's options ask for. It throws `WrongHashKey` unless the store has the key that the type needs.
 */
export async function storedIds(
  store: Store,
  groupType: string,
  { ids, hashedIn }: GivenIds,
): Promise<string[]> {
  const { convert } = await storingOf(store, groupType, hashedIn);
  return ids.flatMap((id) => convert(id) ?? []);
}

/** As `storedIds`, for one id at a time. */
export async function storingOf(
  store: Store,
  groupType: string,
  hashedIn: IdScheme | undefined,
): Promise<{ scheme: IdScheme; convert: (id: string) => string | undefined }> {
  const scheme = await fixedScheme(store, groupType);
  const converter = await converterFor(store, groupType, scheme);
  const problem = hashedIn && hashesProblem(groupType, scheme, hashedIn);
  if (problem) throw new CohortSyncError('SourceInvalid', `The list of ids: ${problem}`);
  const convert = (id: string): string | undefined => {
    const normalised = converter.normalise(id);
    if (Buffer.byteLength(normalised) > MAX_ID_BYTES)
      throw new CohortSyncError(
        'InvalidRequest',
        `In lower case, an id is longer than ${MAX_ID_BYTES} bytes.`,
      );
    return normalised === '' ? undefined : converter.hash(normalised);
  };
  return { scheme, convert: hashedIn ? (id) => id : convert };
}

/** For a push, which is a load: the group type gets the scheme that the store's options ask for, or it throws. */
export async function requireWantedScheme(store: Store, groupType: string): Promise<void> {
  const current = await readScheme(store, groupType);
  const wanted = await wantedScheme(store, groupType, current);
  await converterFor(store, groupType, wanted);
  if (!isSameScheme(wanted, current ?? NO_SCHEME)) await claimScheme(store, { groupType, wanted });
}

async function fixedScheme(store: Store, groupType: string): Promise<IdScheme> {
  if (store.keys.hostedIndex) return NO_SCHEME;
  const stored = newestOf(await Promise.all(readEachCopy(store, groupType)));
  if (stored) return stored.scheme;
  const wanted = (await schemeOfLiveCohorts(store, groupType)) ?? (await wantedScheme(store, groupType));
  return claimScheme(store, { groupType, wanted });
}

/** The form in which an id is stored, for looking it up. It writes nothing. */
export async function storedId(store: ReadStore, groupType: string, id: string): Promise<string> {
  const scheme = (await readScheme(store, groupType)) ?? NO_SCHEME;
  return (await converterFor(store, groupType, scheme)).convert(id);
}

/** The scheme that the store's options ask for. What they leave out is as in `fixed`, or else as is defined. */
export async function wantedScheme(store: Store, groupType: string, fixed?: IdScheme): Promise<IdScheme> {
  const { schemeOptions, keys } = fixed ? store : await withSchemeDefinedFor(store, groupType);
  const current = fixed ?? NO_SCHEME;
  const options = schemeOptions?.(groupType);
  const key = options?.hashed ? await options.key() : undefined;
  if (options?.hashed && !key) throw missingKey(groupType);
  const wanted = {
    lowercase: options?.lowercase ?? current.lowercase,
    keyCheck: options?.hashed === undefined ? current.keyCheck : key && keyCheckOf(key),
  };
  if (!keys.hostedIndex || !unlessPlain(wanted)) return wanted;
  throw new CohortSyncError(
    'InvalidRequest',
    "Amplitude's evaluation-proxy looks ids up as they come, so its layout cannot have them lowercased or hashed. " +
      'Leave out --lowercase and --hash-key.',
  );
}

/** Undefined until a load has fixed it. Another system's index never has one. */
export async function readScheme(store: ReadStore, groupType: string): Promise<IdScheme | undefined> {
  if (store.keys.hostedIndex) return undefined;
  const copies = await Promise.all(readEachCopy(store, groupType));
  return newestOf(copies)?.scheme ?? schemeOfLiveCohorts(store, groupType);
}

/** It asks for the key only if the scheme needs one. */
export async function converterFor(
  store: ReadStore,
  groupType: string,
  scheme: IdScheme,
): Promise<IdConverter> {
  return new IdConverter(
    groupType,
    scheme,
    scheme.keyCheck && (await store.schemeOptions?.(groupType).key()),
  );
}

/** For a group type with no copy of its scheme. Each live cohort's description repeats it. */
export async function schemeOfLiveCohorts(
  store: ReadStore,
  groupType: string,
): Promise<IdScheme | undefined> {
  const ofType = (await readDescriptions(store)).filter((description) => description.groupType === groupType);
  return schemeAmong(
    ofType.map(({ cohortId, idScheme = NO_SCHEME }) => ({ cohort: cohortId, scheme: idScheme })),
  );
}

/** For a group type with no scheme yet. Any of its cohorts' definitions speaks for the whole type. */
async function withSchemeDefinedFor(store: Store, groupType: string): Promise<Store> {
  if (store.keys.hostedIndex) return store;
  for (const cohorts of inCohortBatches(await listCohorts(store))) {
    const records = recordsAmong(await readRecords(store, cohorts));
    const defining = records.find((record) => record.groupType === groupType && record.definition?.idScheme);
    if (defining) return withDefinedScheme(store, defining);
  }
  return store;
}

/** A store that asks for the scheme in the cohort's definition, wherever its own options say nothing. */
export function withDefinedScheme(store: Store, { definition, groupType }: CohortRecord): Store {
  const defined = definition?.idScheme;
  if (!defined) return store;
  const schemeOptions: ConfiguredSchemes = (type) => {
    const own = store.schemeOptions?.(type) ?? { key: async () => undefined };
    if (type !== groupType) return own;
    return { ...own, lowercase: own.lowercase ?? defined.lowercase, hashed: own.hashed ?? defined.hashed };
  };
  return { ...store, schemeOptions };
}
