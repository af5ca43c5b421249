// Reclaiming what a record no longer needs. All of it is safe beside anything else.

import { forgetDoomed } from '../core/invariants.js';
import type { CohortRecord, Draft } from '../core/record.js';
import type { KeepersOfIds } from '../erasure/purge.js';
import { purgeIfReady } from '../erasure/purge.js';
import { forgetDoomedChanges, hasDoomedChanges } from '../history/rules.js';
import { doomedChangeKeys } from '../history/upkeep.js';
import { bucketKeys, unlinkKeys } from '../store/buckets.js';
import { MissingRecord, updateRecord } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { confirmReplicated } from '../store/store.js';
import { FEATURES } from './features.js';

export function hasDoomed(record: CohortRecord): boolean {
  return record.doomed.length > 0 || record.doomedBuckets !== undefined || hasDoomedChanges(record);
}

export async function doomedKeys(store: Store, record: CohortRecord): Promise<string[]> {
  const { cohort, doomed, doomedBuckets = [] } = record;
  const keys = doomed.flatMap((version) => bucketKeys(store, { cohort, version }));
  for (const [version = '', bucket] of doomedBuckets.map((name) => name.split(':'))) {
    for (const isOverrides of [false, true])
      keys.push(store.keys.bucket({ cohort, version, isOverrides }, Number(bucket)));
  }
  return [...keys, ...(await doomedChangeKeys(store, record))];
}

/** Unlinks what is doomed, in a record that `updateRecord` returned and so is replicated. */
export async function sweep(store: Store, record: CohortRecord): Promise<void> {
  if (!hasDoomed(record)) return;
  await unlinkKeys(store, await doomedKeys(store, record));
  // Otherwise a failover could bring back keys that nothing lists any more.
  await confirmReplicated(store);
  const forget = (current: Draft): boolean => {
    forgetDoomed(current, record);
    return forgetDoomedChanges(current, record);
  };
  try {
    for (let isDone = false; !isDone; ) isDone = (await updateRecord(store, record.cohort, forget)).value;
  } catch (error) {
    // Another sweep may have been the last thing that a provisional record was needed for.
    if (!(error instanceof MissingRecord)) throw error;
  }
}

/** All that is due when a request ends. */
export async function tidy(store: Store, record: CohortRecord): Promise<void> {
  await sweep(store, record);
  for (const feature of FEATURES) await feature.tidy?.(store, record);
  await purgeIfReady(store, record, KEEPERS_OF_IDS);
}

/** Where an erasure finds a cohort's ids, apart from its versions. */
export const KEEPERS_OF_IDS: KeepersOfIds = { sweep, features: FEATURES };
