// What the holder of a cohort's lease does next, given the record alone.

import type { Result } from '../contract/result.js';
import type { Content, Job, Lane } from '../contract/steps.js';
import { ACTIONS, assertPrecondition, isReadOnly } from '../core/actions.js';
import { contentDigestOf } from '../core/content.js';
import { beginTypeChange, hasStoredIds } from '../core/group-type.js';
import { acceptedVersion, notStored, resumeHeldScheme } from '../core/hold.js';
import { releaseLease, renewLease } from '../core/leases.js';
import { dropMove, returnsToLive, reverseMove, startMove } from '../core/moves.js';
import type { CohortRecord, Draft, Move } from '../core/record.js';
import { versionOf } from '../core/record.js';
import { reject } from '../core/rejections.js';
import { resultOf } from '../core/results.js';
import { isEdit, keepsContent, targetOf, undoFor, undoneDigest, undoneVersion } from '../core/targets.js';
import { holdMs, type Wait, waitForWriters } from '../core/waits.js';
import { beginRecording } from '../history/rules.js';
import { isOutdated } from './inputs.js';
import { endIdle, isIdle, waitingList } from './reconcile.js';

export type Decision =
  | { next: 'Ingest'; content: Content }
  /** With `ingested`, the request accepts that held version. */
  | { next: 'Snapshot' | 'Commit'; content?: Content; ingested?: string }
  | { next: 'Wait'; wait: Wait }
  | { next: 'Release' }
  /** The inputs must first lose their ids of the old group type. */
  | { next: 'ChangeType' }
  | { next: 'Diff'; move: Move }
  | { next: 'Done'; result: Result };

export function decideNextStep(record: Draft, job: Job, now: number): Decision {
  assertPrecondition(record, job);
  if (job.action === 'dry-run') return loadContent(record, job, now)!;
  if (isReadOnly(job)) return waitIfWriting(record, job, now) ?? { next: 'Snapshot' };

  if (job.groupType !== undefined && job.groupType !== record.groupType) {
    if (hasStoredIds(record)) {
      beginTypeChange(record);
      return { next: 'ChangeType' };
    }
    record.groupType = job.groupType;
  }
  if (job.action === 'reconcile' && isIdle(record, job) && !acceptedVersion(record, job, now))
    return { next: 'Done', result: endIdle(record, job, now) };

  if (record.move && (record.damage || undoesRebuild(record, record.move, job))) dropMove(record);
  const { move } = record;
  if (move && !reverses(record, move, job)) return continueMove(record, move, job, now);

  const wait = waitIfWriting(record, job, now);
  if (wait) return wait;
  const load = loadContent(record, job, now);
  if (load) return load;
  if (job.action === 'release') return { next: 'Release' };

  keepUndone(record, job, now);
  if (!move && (record.damage || job.action === 'repair')) return { next: 'Snapshot' };
  if (!move && derivesTarget(record, job)) return { next: 'Commit' };
  const started = move
    ? reverseMove(record, job, now, move)
    : startMove(record, job, now, { from: record.live, to: targetOf(record, job), rebuild: false });
  beginRecording(record, job.settings);
  return { next: 'Diff', move: started };
}

/** The lane in which the work that was decided on is done. A reconcile is an edit only while it edits. */
export function laneFor(decision: Decision, { action }: Job): Lane {
  if (decision.next === 'Ingest' && decision.content.kind === 'export') return 'source';
  const edits =
    decision.next === 'Diff'
      ? isEdit(decision.move.action) && !decision.move.rebuild
      : decision.next === 'Commit';
  return action === 'reconcile' && edits ? 'edit' : 'refresh';
}
/** For a request that brings whole content, which it reads unless it accepts a version that is stored. */
function loadContent(record: Draft, job: Job, now: number): Decision | undefined {
  if (!job.content && (job.action !== 'reconcile' || (job.keepContent && record.returning !== 'content')))
    return undefined;
  const accepted = acceptedVersion(record, job, now);
  if (accepted) {
    resumeHeldScheme(record);
    const next = record.damage && !isReadOnly(job) ? 'Snapshot' : 'Commit';
    return { next, content: accepted.content, ingested: accepted.id };
  }
  // A list stays in its input until it is loaded, so it can be read again once its held version is gone.
  const mayTakeList = !job.content || (job.content.kind === 'held' && job.accept === record.held?.digest);
  const content = (mayTakeList && waitingList(record, job)) || job.content;
  if (content?.kind !== 'held') return content && { next: 'Ingest', content };

  if (isReadOnly(job) || record.damage || job.accept !== contentDigestOf(record, record.live))
    throw notStored(job);
  const result = resultOf(record, job, 'unchanged', { reason: 'That version is live already.' });
  releaseLease(record, now);
  return { next: 'Done', result };
}

/** Whether the version to move to has yet to be made, from the one that `targetOf` names. */
export function derivesTarget(record: CohortRecord, job: Job): boolean {
  if (job.action === 'reconcile' || job.to !== undefined || undoFor(record, job)) return true;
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
  if (action !== 'rollback') return;
  const digests = [undoneDigest(record), to === undefined ? undefined : contentDigestOf(record, record.live)];
  const marks = digests.flatMap((digest) => (digest ? [{ digest }] : []));
  // Edits may have gone on top of the export, and it would then not have the version's digest.
  const exported = versionOf(record, undoneVersion(record))?.exported;
  reject(record, exported ? [...marks, exported] : marks);
}
