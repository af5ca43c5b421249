// Edits change a cohort without an export. They are stored first, and a request then applies all that wait.

import type { Result } from '../contract/result.js';
import type { Job } from '../contract/steps.js';
import { hasWriters, releaseLease } from '../core/leases.js';
import type { CohortRecord, Draft, Version } from '../core/record.js';
import { Replan } from '../core/replan.js';
import { recordSuccess, resultOf } from '../core/results.js';
import { saveVersion } from '../core/staging.js';
import { isErasing, mayHoldErased } from '../erasure/rules.js';
import { lacksPins } from '../pins/rules.js';
import {
  canTakePushes,
  hasWaitingList,
  hasWaitingPushes,
  obstacleToPushes,
  settlePushes,
} from '../pushes/rules.js';
import { requireFormat } from '../store/format/format.js';

/** Whether a version needs changing before it may go live, or stay so. */
export function isOutdated(record: CohortRecord, version: string | undefined): boolean {
  return lacksPins(record, version) || mayHoldErased(record, version);
}

/** Whether an `edit` has a version to change. The previous one gets its pins only if it is rolled back to. */
export function needsEdit(record: CohortRecord): boolean {
  return isOutdated(record, record.live) || mayHoldErased(record, record.previous?.version);
}

export function appliesEdits({ action }: Pick<Job, 'action'>): boolean {
  return action === 'edit' || action === 'apply';
}

/** The job, as the action whose work is due: GC's `finish` takes up whatever waits, and a pushed list is synced. */
export function standIn(record: CohortRecord, job: Job): Job {
  const as = (action: Job['action']): Job => ({ ...job, action, asked: job.action });
  const isFree = job.action === 'finish' && !record.move;
  if ((isFree || job.action === 'apply') && canTakePushes(record, job)) {
    const { list, listOpenedAt } = record.inbox!;
    return hasWaitingList(record) ? { ...as('sync'), list, replaces: listOpenedAt } : as('apply');
  }
  return isFree && !record.damage && needsEdit(record) ? as('edit') : job;
}

/** Undoes `standIn`, as Plan decides afresh each time. */
export function asAsked(job: Job): Job {
  return job.asked
    ? { ...job, action: job.asked, asked: undefined, list: undefined, replaces: undefined }
    : job;
}

/** Whether an `edit` or an `apply` has nothing to do. */
export function isIdle(record: CohortRecord, job: Job): boolean {
  const { move, damage } = record;
  // The last writes of an earlier worker may be of an erased id.
  if (job.action === 'edit')
    return !(move || damage || needsEdit(record) || (isErasing(record) && hasWriters(record)));
  return !canTakePushes(record, job) && (damage !== undefined || !(move || needsEdit(record)));
}

/** Releases of format 1 would look for a shared bucket under the wrong name, and their GC would unlink it. */
export function saveDerived(record: Draft, id: string, version: Version): void {
  if (record.derived !== id) throw new Replan();
  saveVersion(record, id, version);
  if (version.owners) requireFormat(record, { writer: 2, reader: 2 });
}

/** For a version that turned out to need no change. */
export function markUpToDate(
  record: Draft,
  id: string | undefined,
  stamps: Pick<Version, 'pins' | 'checked'>,
): void {
  if (id) Object.assign(record.versions[id]!, stamps);
  record.derived = undefined;
}

/** `pushes` is the stamp up to which the inbox turned out to change nothing. */
export function endIdleEdit(record: Draft, job: Job, now: number, pushes?: number): Result {
  settlePushes(record, pushes);
  releaseLease(record, now);
  const reason = job.action === 'apply' && hasWaitingPushes(record) ? obstacleToPushes(record) : undefined;
  const result = resultOf(record, job, reason ? 'superseded' : 'unchanged', { reason });
  if (!reason) recordSuccess(record, job.id, result);
  return result;
}
