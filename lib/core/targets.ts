// Which stored version a request with no source brings the index to, and what a rollback takes away.

import { CohortSyncError, quoted } from '../contract/errors.js';
import type { ReportedAction } from '../contract/request.js';
import type { Job } from '../contract/steps.js';
import { contentDigestOf } from './content.js';
import { type CohortRecord, type Frozen, type Move, type Undo, versionOf } from './record.js';

/**
 * Undefined is no members. It throws if the version is missing or damaged. Commit may still derive another
 * from it, as it does for a reconcile and for a rollback that undoes change sets, which both start from the live one.
 */
export function targetOf(
  record: CohortRecord,
  { action, to }: Pick<Job, 'action' | 'to'>,
): string | undefined {
  if (action === 'delete' || (action === 'reconcile' && record.returning === 'nothing')) return undefined;
  const cohort = quoted(record.cohort);
  const toPrevious = goesToPrevious(record, { action, to }) && !record.previous?.undo;
  const target = toPrevious ? record.previous?.version : record.live;

  if (toPrevious && !target) {
    throw new CohortSyncError(
      'WrongState',
      `Cohort ${cohort} has no previous version to roll back to. Sync the content that you want instead.`,
    );
  }
  // Even a version that is out of date must lose whoever has been erased or pinned out since.
  const isLost = record.lost && !(target && action === 'reconcile');
  if (versionOf(record, target)?.damaged || isLost) {
    throw new CohortSyncError(
      'DataDamaged',
      `The ${toPrevious ? 'previous' : 'live'} version of cohort ${cohort} is lost or incomplete. ` +
        'Sync it from its source, which rebuilds the index.',
    );
  }
  return target;
}

function goesToPrevious(record: CohortRecord, { action, to }: Pick<Job, 'action' | 'to'>): boolean {
  return action === 'rollback' && to === undefined && !hasUnfinishedChange(record);
}

/** The change set that a request must undo, if it is a plain rollback and the previous version has no copy. */
export function undoFor(record: CohortRecord, job: Pick<Job, 'action' | 'to'>): Frozen<Undo> | undefined {
  return goesToPrevious(record, job) ? record.previous?.undo : undefined;
}

/** The index has begun to leave the live version, so a rollback returns to that and not to the previous one. */
export function hasUnfinishedChange(record: CohortRecord): boolean {
  const { move, live, abandoned } = record;
  if (abandoned) return true;
  if (!move || keepsContent(record, move)) return false;
  return move.action === 'rollback' ? move.to === live : move.to !== live;
}

/** Whether a move changes only members and leaves the content as it is. No rollback undoes such a move. */
export function keepsContent(record: CohortRecord, { action, to }: Move): boolean {
  return isEdit(action) && contentDigestOf(record, to) === contentDigestOf(record, record.live);
}

/** The stored version that a plain rollback needs whole. */
export function neededByRollback(record: CohortRecord): string | undefined {
  return hasUnfinishedChange(record) || record.previous?.undo ? record.live : record.previous?.version;
}

/** The digest of the content that a rollback would take out of the index, or is taking out. */
export function undoneDigest(record: CohortRecord): string | undefined {
  const { move, live, abandoned } = record;
  if (!hasUnfinishedChange(record)) return contentDigestOf(record, live);
  const brought = move && contentDigestOf(record, move.to);
  if (move && move.to !== live && !(abandoned && brought === contentDigestOf(record, live))) return brought;
  return abandoned ? abandoned.digest : contentDigestOf(record, move?.from);
}

/** Names what a rollback would restore and undo. It stays the same while that rollback runs. */
export function rollbackToken(record: CohortRecord): string {
  const restored = undoFor(record, { action: 'rollback' })?.id ?? neededByRollback(record);
  return `${restored ?? 'none'}-${undoneDigest(record) ?? 'none'}`;
}

/** Whether a move or a result revised the live version, rather than bring or restore a whole one. */
export function isEdit(action: ReportedAction): boolean {
  return action === 'edit' || action === 'apply';
}

/** The id of the version that a rollback would take out of the index, while that is stored. */
export function undoneVersion(record: CohortRecord): string | undefined {
  const digest = undoneDigest(record);
  return digest && Object.keys(record.versions).find((id) => contentDigestOf(record, id) === digest);
}

/** Whether `--accept` can do without a source: that content is held, or an earlier accept has begun to load it. */
export function hasAcceptable(record: CohortRecord, digest: string): boolean {
  if (record.hold?.content.list && record.held?.digest === digest) return true;
  return [record.hold?.version, record.move?.to, record.live].some(
    (id) => contentDigestOf(record, id) === digest,
  );
}
