// What the holder of a cohort's lease does next, given the record alone.

import { describeDamage } from '../contract/damage.js';
import type { Result } from '../contract/result.js';
import type { Job } from '../contract/steps.js';
import { ACTIONS, assertPrecondition, isReadOnly } from '../core/actions.js';
import { contentDigestOf } from '../core/content.js';
import { releaseLease, renewLease } from '../core/leases.js';
import { dropMove, returnsToLive, reverseMove, startMove } from '../core/moves.js';
import type { CohortRecord, Draft, Move } from '../core/record.js';
import { reject } from '../core/rejections.js';
import { resultOf } from '../core/results.js';
import { keepsContent, targetOf, undoneDigest } from '../core/targets.js';
import { holdMs, type Wait, waitForWriters } from '../core/waits.js';
import { beginList } from '../pushes/rules.js';
import { appliesEdits, endIdleEdit, isIdle, isOutdated } from './reconcile.js';

export type Decision =
  | { next: 'Ingest' | 'Snapshot' | 'Commit' }
  | { next: 'Wait'; wait: Wait }
  | { next: 'Release' }
  | { next: 'Diff'; move: Move }
  | { next: 'Done'; result: Result };

/** For a job as `standIn` gives it. */
export function decideNextStep(record: Draft, job: Job, now: number): Decision {
  assertPrecondition(record, job);
  if (job.action === 'dry-run') return { next: 'Ingest' };
  if (isReadOnly(job)) return waitIfWriting(record, job, now) ?? { next: 'Snapshot' };
  record.groupType = job.groupType ?? record.groupType;
  if (job.action === 'finish') return decideFinish(record, job, now);
  if (appliesEdits(job) && isIdle(record, job))
    return { next: 'Done', result: endIdleEdit(record, job, now) };

  if (record.move && (record.damage || undoesRebuild(record, record.move, job))) dropMove(record);
  const { move } = record;
  if (move && !reverses(record, move, job)) return continueMove(record, move, job, now);

  const wait = waitIfWriting(record, job, now);
  if (wait) return wait;
  if (job.list) beginList(record, job.list);
  if (job.action === 'sync') return { next: 'Ingest' };
  if (job.action === 'release') return { next: 'Release' };

  keepUndone(record, job, now);
  if (move) return { next: 'Diff', move: reverseMove(record, job, now, move) };
  if (record.damage || job.action === 'repair') return { next: 'Snapshot' };
  if (derivesTarget(record, job)) return { next: 'Commit' };
  const ends = { from: record.live, to: targetOf(record, job), rebuild: false };
  return { next: 'Diff', move: startMove(record, job, now, ends) };
}

/** Whether the version to move to has yet to be made, from the one that `targetOf` names. */
export function derivesTarget(record: CohortRecord, job: Job): boolean {
  if (appliesEdits(job) || job.to !== undefined) return true;
  if (job.action !== 'rollback') return false;
  const target = targetOf(record, job);
  return target !== record.live && isOutdated(record, target);
}

/** A worker of an earlier move may still be writing, towards other members than the next move's. */
function waitIfWriting(record: Draft, job: Job, now: number): Decision | undefined {
  const wait = waitForWriters(record);
  if (wait) renewLease(record, now + holdMs(job, now), { phase: 'queued', done: 0 });
  return wait && { next: 'Wait', wait };
}

function decideFinish(record: Draft, job: Job, now: number): Decision {
  const { move, damage } = record;
  if (move && !damage) return { next: 'Diff', move };
  releaseLease(record, now);
  const reason = damage ? `Only a sync can go on, because ${describeDamage(damage)}.` : 'The move is over.';
  return { next: 'Done', result: resultOf(record, job, 'superseded', { reason }) };
}

/** Asking again for a rollback or a delete that was cut short finishes it, and does not undo it. */
function continueMove(record: Draft, move: Move, job: Job, now: number): Decision {
  const goesBackOne = job.action === 'rollback' && job.to === undefined;
  if (goesBackOne && returnsToLive(record, move)) move.action = 'rollback';
  if (move.action === job.action && (goesBackOne || job.action === 'delete')) move.request = job.id;
  if (move.request === job.id || job.action === 'delete') keepUndone(record, job, now);
  return { next: 'Diff', move };
}

function reverses(record: CohortRecord, move: Move, { action }: Job): boolean {
  if (action === 'rollback')
    return move.action !== 'rollback' && move.to !== record.live && !keepsContent(record, move);
  return action === 'delete' && move.from === undefined && move.to !== undefined;
}

/** Reversed, a rebuild would end at its snapshot, which is no version of the cohort. */
function undoesRebuild(record: CohortRecord, move: Move, job: Job): boolean {
  return move.rebuild && reverses(record, move, job);
}

/** Keeps the next scheduled run from loading again what a person has just taken out (rule 12). */
function keepUndone(record: Draft, { action, to }: Job, now: number): void {
  const { pausing } = ACTIONS[action];
  if (pausing) record.paused = { reason: pausing, at: now };
  if (action === 'rollback') reject(record, undoneDigest(record));
  if (to !== undefined) reject(record, contentDigestOf(record, record.live));
}
