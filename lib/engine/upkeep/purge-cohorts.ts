// Ridding cohorts of erased ids, as far as that needs no request.

import { filledBuckets } from '../../blocks/manifest.js';
import { erasedAmong } from '../../blocks/revise.js';
import { flatMapAtOnce } from '../../contract/at-once.js';
import { quoted } from '../../contract/errors.js';
import { DEFAULT_SETTINGS } from '../../contract/settings.js';
import { partsOf } from '../../core/content.js';
import { reclaimLapsedLease } from '../../core/leases.js';
import type { CohortRecord } from '../../core/record.js';
import { type Erasures, readErasures, readListHead, requireWhole } from '../../erasure/list.js';
import { bucketsChangedSince, type ListHead } from '../../erasure/list-head.js';
import { purge } from '../../erasure/purge.js';
import { isErasing, isUpToDate, markChecked, mayHoldErased, noteErasures } from '../../erasure/rules.js';
import type { PurgePass } from '../../erasure/schema.js';
import { DamagedVersion } from '../../store/buckets.js';
import { readBuckets } from '../../store/read-buckets.js';
import { readRecords, recordsAmong, updateRecord } from '../../store/record-store.js';
import { inBatches, listCohorts } from '../../store/registry.js';
import type { Store } from '../../store/store.js';
import { lookForLosses } from '../checks/loss.js';
import type { StepContext } from '../context.js';

const COHORTS_AT_ONCE = 4;

/** One invocation's share of a pass over all cohorts. Each that it leaves `pending` needs an `edit` request. */
export async function purgeCohorts(
  input: PurgePass,
  { store, signal, timeIsShort }: StepContext,
): Promise<PurgePass> {
  const pass = structuredClone(input);
  const head = requireWhole(await readListHead(store));
  const remaining = (await listCohorts(store)).filter((cohort) => cohort > (pass.after ?? ''));
  for (const cohorts of inBatches(remaining)) {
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
    const late = await flatMapAtOnce(records, COHORTS_AT_ONCE, async (record) => {
      signal.throwIfAborted();
      if (timeIsShort()) return [record.cohort];
      // A shard that has gone back may have erased ids again, which a request will find.
      const after = losses.has(record.cohort) ? undefined : await purgeCohort(store, record, head);
      return after && !isErasing(after) ? [] : [record.cohort];
    });
    pass.pending.push(...late);
    pass.cohorts += records.length;
    pass.hasOrphans ||= records.some(({ hasOrphans }) => hasOrphans);
    pass.after = cohorts.at(-1);
    if (timeIsShort()) return { ...pass, more: true };
  }
  return { ...pass, more: false };
}

/** It takes no lease. Most cohorts never had the ids, and a look at a few buckets shows that. */
export async function purgeCohort(store: Store, found: CohortRecord, head: ListHead): Promise<CohortRecord> {
  if (isUpToDate(found, head) && !isErasing(found)) return found;
  const erasures = await readErasures(store, found.groupType);
  const copy = structuredClone(found);
  noteErasures(copy, erasures.head);
  const clean: string[] = [];
  for (const id of [copy.live, copy.previous?.version]) {
    if (!id || !mayHoldErased(copy, id)) continue;
    if (!(await isFreeOfErased(store, copy, id, erasures))) break;
    clean.push(id);
  }
  const { record } = await updateRecord(store, found.cohort, (current, now) => {
    noteErasures(current, erasures.head);
    if (current.groupType === found.groupType) markChecked(current, clean, erasures.head.revision);
    reclaimLapsedLease(current, now);
  });
  return purge(store, record);
}

async function isFreeOfErased(
  store: Store,
  record: CohortRecord,
  id: string,
  { head, sieve }: Erasures,
): Promise<boolean> {
  if (!sieve) return true;
  const suspect = new Set(bucketsChangedSince(head, record.versions[id]!.checked));
  const wanted = partsOf(record, id).flatMap((version) =>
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
