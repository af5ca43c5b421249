// A reconcile brings a cohort up to date with all that waits for it. Here is when it has work, and how it ends without.

import { describeDamage } from '../contract/damage.js';
import type { Result } from '../contract/result.js';
import type { Job, ReadableContent } from '../contract/steps.js';
import { endReturn } from '../core/damage.js';
import { hasWriters, releaseLease } from '../core/leases.js';
import type { CohortRecord, Draft } from '../core/record.js';
import { recordSuccess, resultOf } from '../core/results.js';
import type { Holds } from '../core/version.js';
import { canTakeEdits, hasOutdatedVersion, settleInputs, waitingEdits } from './inputs.js';

export function isIdle(record: CohortRecord, job: Job): boolean {
  const { move, damage, returning } = record;
  if (returning) return false;
  const isBehind = move !== undefined || hasOutdatedVersion(record);
  // A person is waiting for an exact index, so it rebuilds a damaged one and outwaits an earlier worker's last writes.
  if (job.keepContent) return !isBehind && !damage && !hasWriters(record);
  return !canTakeEdits(record, job) && (damage !== undefined || !isBehind);
}

/** The whole list that waits, unless it is blocked for this request. */
export function waitingList(record: CohortRecord, job: Job): ReadableContent | undefined {
  return waitingEdits(record, job).find((waiting) => waiting.kind === 'list')?.content;
}

/** `holds` has the revisions up to which the inputs turned out to change nothing. */
export function endIdle(record: Draft, job: Job, now: number, holds: Holds = {}): Result {
  settleInputs(record, (input) => holds[input]?.revision ?? 0);
  endReturn(record, false);
  releaseLease(record, now);
  const reason = job.keepContent ? undefined : obstacleOf(record);
  const result = resultOf(record, job, reason ? 'superseded' : 'unchanged', { reason });
  if (!reason) recordSuccess(record, job.id, result);
  return result;
}

function obstacleOf(record: CohortRecord): string | undefined {
  for (const waiting of waitingEdits(record)) if (waiting.kind === 'blocked') return waiting.reason;
  return record.damage && `Only a sync can go on, because ${describeDamage(record.damage)}.`;
}
