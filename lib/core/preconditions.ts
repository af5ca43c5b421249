// What a request needs of the record. Each of these throws the error with which the request is refused.

import { describeDamage } from '../contract/damage.js';
import { CohortSyncError, quoted } from '../contract/errors.js';
import type { Job } from '../contract/steps.js';
import { mayChangeType } from './group-type.js';
import type { CohortRecord } from './record.js';
import { hasAcceptable, rollbackToken, targetOf } from './targets.js';

export type Precondition = (record: CohortRecord, job: Job) => void;

export const anyState: Precondition = () => {};

/** Refuses a request of any action that would change the group type under stored ids (rule 10). */
export const keepsGroupType: Precondition = (record, { groupType = record.groupType }) => {
  if (groupType === record.groupType || mayChangeType(record)) return;
  throw refusal(
    record,
    `has the group type ${quoted(record.groupType)}, which cannot change to ${quoted(groupType)}. ` +
      'Delete the cohort first.',
  );
};

/** Checked until the request has the lease, and no longer: its own work then changes what is live. */
export const isAsShown: Precondition = (record, { ifVersion, accept }) => {
  if (ifVersion === undefined) return;
  const isHeld = !accept || record.held?.digest === accept || hasAcceptable(record, accept);
  if (isHeld && ifVersion === (record.lastModified ?? 0)) return;
  throw refusal(record, 'has changed since it was shown, so nothing was done. Look at it again.');
};

export const canRollBack: Precondition = (record, job) => {
  if (job.rollbackToken !== undefined && job.rollbackToken !== rollbackToken(record)) {
    throw refusal(
      record,
      'has changed since the rollback was asked about, so nothing was rolled back. Look at its status, ' +
        'and run rollback again if you still want to.',
    );
  }
  if (job.to !== undefined && !record.live && !record.lost)
    throw refusal(record, 'has no history to go back in.');
  // An unfinished rollback to a named version is finished, which takes no previous one.
  if (record.move?.action !== 'rollback' || record.damage) targetOf(record, job);
};

/** A sound move is finished first, and the repair is then to the version that it brought. */
export const canRepair: Precondition = (record, job) => {
  if (!record.move || record.damage) targetOf(record, job);
};

/** A reconcile that keeps the content needs what a repair needs. Any other can run without a live version. */
export const canReconcile: Precondition = (record, job) => {
  if (job.keepContent && !record.returning) canRepair(record, job);
};

export const canCompare: Precondition = (record, job) => {
  if (record.move?.rebuild)
    throw refusal(record, 'has an unfinished rebuild. Finish it with sync or verify --repair.');
  targetOf(record, job);
};

/**
 * Refuses to hand back a damaged index, because its host would never correct it. A takeover that has not touched the
 * index yet may be released, as the index is no worse than before.
 */
export const canRelease: Precondition = (record) => {
  if (!record.damage || record.damage === 'taking-over') return;
  throw refusal(
    record,
    `cannot be released yet: its index may be wrong, because ${describeDamage(record.damage)}. ` +
      'Rebuild it first, with sync or verify --repair.',
  );
};

function refusal({ cohort }: CohortRecord, problem: string): CohortSyncError {
  return new CohortSyncError('WrongState', `Cohort ${quoted(cohort)} ${problem}`);
}
