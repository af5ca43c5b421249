// Unlinking what a record has doomed.
import { BUCKETS } from '../blocks/hash.js';
import { forgetDoomed } from '../core/invariants.js';
import { hasWriters } from '../core/leases.js';
import type { CohortRecord } from '../core/record.js';
import { forgetChangeSets, type OldestHistory, trimHistory } from '../history/rules.js';
import { changeSetKeys, FIELDS_A_PAGE, readChangeSets, readEntries } from '../history/store.js';
import { bucketKeys, unlinkKeys } from '../store/buckets.js';
import { MissingRecord, updateRecord } from '../store/record-store.js';
import { confirmReplicated, type Store } from '../store/store.js';

export function hasDoomed(record: CohortRecord): boolean {
  return record.doomed.length > 0 || record.doomedBuckets !== undefined || hasDoomedChanges(record);
}

export async function doomedKeys(store: Store, record: CohortRecord): Promise<string[]> {
  const { cohort, doomed, doomedBuckets = [], history } = record;
  const keys = doomed.flatMap((version) => bucketKeys(store, { cohort, version }));
  for (const [version = '', bucket] of doomedBuckets.map((name) => name.split(':'))) {
    for (const isOverrides of [false, true])
      keys.push(store.keys.bucket({ cohort, version, isOverrides }, Number(bucket)));
  }
  if (!history || !hasDoomedChanges(record)) return keys;

  const sets = await readChangeSets(store, cohort, history.unlinked, history.reach);
  return [
    ...keys,
    ...[...sets.values()].flatMap((set) => changeSetKeys(store, cohort, set)),
    ...history.abandoned.flatMap((id) => BUCKETS.map((bucket) => store.keys.changes(cohort, id, bucket))),
  ];
}

/** For a record that `updateRecord` returned, and so is replicated. */
export async function sweep(store: Store, record: CohortRecord): Promise<void> {
  if (!hasDoomed(record)) return;
  await unlinkKeys(store, await doomedKeys(store, record));
  // Otherwise a failover could bring back keys that nothing lists any more.
  await confirmReplicated(store);
  await updateRecord(store, record.cohort, (current) => {
    forgetDoomed(current, record);
    if (hasDoomedChanges(record)) forgetChangeSets(current, record.history!.reach, record.history!.abandoned);
  }).catch((error: unknown) => {
    // Another sweep may have been the last thing that a provisional record was needed for.
    if (!(error instanceof MissingRecord)) throw error;
  });
}

/** Dooms what has aged out of a cohort's history or is past a cap, and gives the record after that. */
export async function cutHistory(store: Store, found: CohortRecord, now: number): Promise<CohortRecord> {
  let record = found;
  // Most often one change set is due, or none.
  for (let count = 2; ; count = FIELDS_A_PAGE) {
    const oldest = await readOldest(store, record, count);
    if (!trimHistory(structuredClone(record), now, oldest)) return record;
    ({ record } = await updateRecord(store, record.cohort, (current, at) => {
      if (current.id === found.id) trimHistory(current, Math.max(at, now), oldest);
    }));
    if (record.id !== found.id) return record;
  }
}

export async function readOldest(store: Store, record: CohortRecord, count: number): Promise<OldestHistory> {
  const { first = 0, reach = 0, next = 0 } = record.history ?? {};
  const [entries, changeSets] = await Promise.all([
    readEntries(store, record.cohort, first, Math.min(first + count, next)),
    readChangeSets(store, record.cohort, reach, Math.min(reach + count, next)),
  ]);
  return { entries, changeSets };
}

/** A worker that still holds a writer lease could write to one again, so those wait. */
function hasDoomedChanges(record: CohortRecord): boolean {
  const { history } = record;
  if (!history || hasWriters(record)) return false;
  return history.unlinked < history.reach || history.abandoned.length > 0;
}
