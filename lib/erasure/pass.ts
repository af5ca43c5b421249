// Ridding cohorts of erased ids, as far as that needs no request.

import { filledBuckets } from '../blocks/manifest.js';
import { erasedAmong } from '../blocks/revise.js';
import { mapAtOnce } from '../contract/at-once.js';
import { quoted } from '../contract/errors.js';
import { DEFAULT_SETTINGS } from '../contract/settings.js';
import { bucketSetsOf } from '../core/content.js';
import { reclaimLapsedLease } from '../core/leases.js';
import type { CohortRecord } from '../core/record.js';
import { heldBy } from '../core/record.js';
import { sparesOf } from '../core/staging.js';
import type { WorkContext } from '../feature/work.js';
import { DamagedVersion } from '../store/buckets.js';
import { lookForLosses } from '../store/losses.js';
import { readBuckets } from '../store/read-buckets.js';
import { readRecords, recordsAmong, updateRecord } from '../store/record-store.js';
import { inCohortBatches, listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { type Erasures, readErasures, readListHead } from './list.js';
import { bucketsErasedSince, type ListHead } from './list-head.js';
import type { KeepersOfIds } from './purge.js';
import { purgeIfReady } from './purge.js';
import { ERASURE, isErasing, knowsOfErasures, markChecked, mayHoldErased, noteErasures } from './rules.js';
import type { PurgePass } from './schema.js';

const COHORTS_AT_ONCE = 4;

/** One invocation's share of a pass over all cohorts. Each that it leaves `pending` needs a reconcile. */
export async function purgeCohorts(
  input: PurgePass,
  { store, signal, timeIsShort }: WorkContext,
  keepers: KeepersOfIds,
): Promise<PurgePass> {
  const pass = structuredClone(input);
  const head = await readListHead(store);
  const remaining = (await listCohorts(store)).filter((cohort) => cohort > (pass.after ?? ''));
  for (const cohorts of inCohortBatches(remaining)) {
    const readings = await readRecords(store, cohorts);
    const records = recordsAmong(readings).filter(
      ({ groupType }) => groupType === (pass.groupType ?? groupType),
    );
    const losses = await lookForLosses(store, records);
    for (const [at, reading] of readings.entries()) {
      if (reading instanceof Error) pass.problems.push(reading.message);
      else if (!reading.record)
        pass.problems.push(`Cohort ${quoted(cohorts[at]!)} has lost its record. Sync it.`);
    }
    const late = await mapAtOnce(records, COHORTS_AT_ONCE, async (record) => {
      signal.throwIfAborted();
      if (timeIsShort()) return [record.cohort];
      // A shard that has gone back may have erased ids again, which a request will find.
      const after = losses.has(record.cohort) ? undefined : await purgeCohort(store, record, head, keepers);
      return after && !isErasing(after) ? [] : [record.cohort];
    });
    pass.pending.push(...late.flat());
    pass.cohorts += records.length;
    pass.hasOrphans ||= records.some(({ hasOrphans }) => hasOrphans);
    pass.after = cohorts.at(-1);
    if (timeIsShort()) return { ...pass, more: true };
  }
  return { ...pass, more: false };
}

/** It takes no lease. Most cohorts never had the ids, and a look at a few buckets shows that. */
export async function purgeCohort(
  store: Store,
  found: CohortRecord,
  head: ListHead,
  keepers: KeepersOfIds,
): Promise<CohortRecord> {
  if (knowsOfErasures(found, head) && !isErasing(found)) return found;
  const erasures = await readErasures(store, found.groupType);
  const copy = structuredClone(found);
  noteErasures(copy, erasures.head);
  const clean: string[] = [];
  for (const id of [copy.live, ...sparesOf(copy)]) {
    if (!id || !mayHoldErased(copy, id)) continue;
    if (!(await isFreeOfErased(store, copy, id, erasures))) break;
    clean.push(id);
  }
  const { record } = await updateRecord(store, found.cohort, (current, now) => {
    noteErasures(current, erasures.head);
    if (current.groupType === found.groupType) markChecked(current, clean, erasures.head.revision);
    reclaimLapsedLease(current, now);
  });
  return purgeIfReady(store, record, keepers);
}

async function isFreeOfErased(
  store: Store,
  record: CohortRecord,
  id: string,
  { head, sieve }: Erasures,
): Promise<boolean> {
  if (!sieve) return true;
  const suspect = new Set(bucketsErasedSince(head, record.groupType, heldBy(record, id, ERASURE).revision));
  const wanted = bucketSetsOf(record, id).flatMap((version) =>
    filledBuckets(version.manifest).flatMap((bucket) => (suspect.has(bucket) ? [{ version, bucket }] : [])),
  );
  try {
    for await (const ids of readBuckets(store, wanted, DEFAULT_SETTINGS.scanCount))
      if (erasedAmong(ids, sieve).length > 0) return false;
    return true;
  } catch (error) {
    if (error instanceof DamagedVersion) return false;
    throw error;
  }
}
