// Fixing a group type's id scheme, and replacing one that nothing depends on any more (rule 17).

import { setTimeout as sleep } from 'node:timers/promises';
import { type IdScheme, isSameScheme, NO_SCHEME } from '../contract/id-scheme.js';
import { readListHead } from '../erasure/list.js';
import { assertListScheme } from '../erasure/list-head.js';
import { readIndexAddress } from '../store/markers.js';
import { readRecords } from '../store/record-store.js';
import { inCohortBatches, listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';
import {
  markSettled,
  newestOf,
  readClaimants,
  readEachCopy,
  SCHEME_TRUSTED_MS,
  type SchemeCopy,
  type StoredScheme,
  swapScheme,
} from './copies.js';
import { assertMayReplace, type SchemeUser, schemeAmong, schemeUserOf } from './rules.js';

/** What Redis shows of a group type's scheme, and of the cohorts that depend on it. */
export interface SchemeState {
  readonly store: Store;
  readonly groupType: string;
  readonly copies: readonly (SchemeCopy | undefined)[];
  /** Undefined when nothing has fixed one. */
  readonly current: IdScheme | undefined;
  /** Reads every cohort's record, once. */
  users(): Promise<SchemeUser[]>;
}

export async function readSchemeState(store: Store, groupType: string): Promise<SchemeState> {
  const copies = await Promise.all(readEachCopy(store, groupType));
  let found: Promise<SchemeUser[]> | undefined;
  const users = (): Promise<SchemeUser[]> => (found ??= readUsers(store, groupType));
  const current = newestOf(copies)?.scheme ?? schemeAmong(await users());
  return { store, groupType, copies, users, current };
}

/** The one place that decides whether a group type may be given another scheme, or its first. */
export async function assertMayHave(state: SchemeState, wanted: IdScheme, cohort?: string): Promise<void> {
  const { store, groupType, current } = state;
  assertListScheme(await readListHead(store), groupType, wanted);
  if (isSameScheme(current ?? NO_SCHEME, wanted)) return;
  const users = (await state.users()).filter((user) => !(user.cohort === cohort && user.isCandidate));
  if (current) assertMayReplace(groupType, { current, wanted }, users);
}

interface Claimant {
  readonly groupType: string;
  readonly cohort?: string | undefined;
  /** Undefined for whichever scheme the group type has. */
  readonly wanted: IdScheme | undefined;
}

/**
 * Gives the scheme, which is then the group type's, or throws. Every claim changes the first copy's revision,
 * and the claimant's record shows it as a user by then. So a load that would replace the scheme either finds
 * that user, or loses the swap and looks again.
 */
export async function claimScheme(
  store: Store,
  { groupType, cohort, wanted }: Claimant,
  signal?: AbortSignal,
): Promise<IdScheme> {
  for (;;) {
    signal?.throwIfAborted();
    const state = await readSchemeState(store, groupType);
    const scheme = wanted ?? state.current ?? NO_SCHEME;
    await assertMayHave(state, scheme, cohort);
    const ours = { groupType, cohort, stored: successor(state, scheme) };
    if (!(await swapScheme(store, ours, state.copies[0]))) continue;
    if (ours.stored.settled) return scheme;
    await sleep(SCHEME_TRUSTED_MS, undefined, { signal });
    // An erasure that began in the old scheme either shows by now, or finds the new one when it ends.
    assertListScheme(await readListHead(store), groupType, scheme);
    await markSettled(store, ours);
    return scheme;
  }
}

function successor({ copies, current = NO_SCHEME }: SchemeState, scheme: IdScheme): StoredScheme {
  const newest = newestOf(copies);
  if (newest && isSameScheme(newest.scheme, scheme)) return newest;
  return {
    scheme,
    since: Math.max(Date.now(), (newest?.since ?? 0) + 1),
    settled: isSameScheme(current, scheme),
  };
}

async function readUsers(store: Store, groupType: string): Promise<SchemeUser[]> {
  const known = new Set([...(await listCohorts(store)), ...(await readClaimants(store, groupType))]);
  const users: (SchemeUser | undefined)[] = [];
  for (const cohorts of inCohortBatches([...known])) {
    for (const [at, reading] of (await readRecords(store, cohorts)).entries()) {
      const record = reading instanceof Error ? undefined : reading.record;
      users.push(
        record ? schemeUserOf(record, groupType) : await userByMarkers(store, groupType, cohorts[at]!),
      );
    }
  }
  return users.filter((user) => user !== undefined);
}

/** Tells from its markers whether a cohort uses the group type, when its record is lost or cannot be read. */
async function userByMarkers(
  store: Store,
  groupType: string,
  cohort: string,
): Promise<SchemeUser | undefined> {
  const address = await readIndexAddress(store, cohort);
  return address?.groupType === groupType && !address.layout ? { cohort, scheme: undefined } : undefined;
}
