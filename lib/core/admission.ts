// Whose turn it is: which request holds a cohort's lease, which wait, and which are over (rules 5, 11 and 15).

import type { Result } from '../contract/result.js';
import type { Job } from '../contract/steps.js';
import { ACTIONS, assertPrecondition, isReadOnly } from './actions.js';
import { reclaimLapsedLease, releaseLease } from './leases.js';
import { anyState, isAsShown, type Precondition } from './preconditions.js';
import type { CohortRecord, Draft, Ticket } from './record.js';
import { resultOf } from './results.js';
import { keepsContent } from './targets.js';
import { holdMs } from './waits.js';

export type Turn = { kind: 'go' } | { kind: 'wait' } | { kind: 'ended'; result: Result };

/** Checks that the caller supplies, because they need more than the core knows. */
export interface AdmissionChecks {
  /** Throws if the request is refused. */
  readonly assertAdmitted?: Precondition;
  /** Whether a stored version lacks something that applies to a paused cohort too. */
  readonly isOutdated?: (record: CohortRecord) => boolean;
}

/**
 * Takes the lease or joins the waiters, or finds that the request is over.
 * It throws if the request is refused, and then nothing is written.
 */
export function takeTurn(
  record: Draft,
  job: Job,
  now: number,
  { assertAdmitted = anyState, isOutdated = () => false }: AdmissionChecks = {},
): Turn {
  const until = now + holdMs(job, now);
  leaveWaiters(record, job);
  if (mayContinue(record, job)) {
    assertAdmitted(record, job);
    record.lease = { ...record.lease!, until, progress: { phase: 'queued', done: 0 } };
    return { kind: 'go' };
  }
  if (record.lease?.id === job.id) releaseLease(record, now);

  const result = endingOf(record, job, isOutdated);
  if (result) return { kind: 'ended', result };

  isAsShown(record, job);
  assertAdmitted(record, job);
  reclaimLapsedLease(record, now);
  // The request cannot be judged until the group type is settled. It waits without joining `waiters`, so it displaces
  // no other request.
  if (awaitsGroupType(record, job)) return { kind: 'wait' };
  // A superseding request is checked now, so that one which is refused displaces nobody. Any other is checked when its
  // turn comes.
  if (isSuperseding(job)) assertPrecondition(record, job);

  const ticket = ticketOf(job);
  record.waiters = record.waiters.filter((waiter) => !supersedes(ticket, waiter));
  // A holder that only waits would not notice the interruption until it wakes.
  if (record.lease?.progress.phase === 'queued' && interrupts(ticket, record.lease))
    releaseLease(record, now);
  const passes = passesWaitingSync(record, job, now);
  if (record.lease || (!passes && record.waiters.some((waiter) => goesBefore(waiter, ticket)))) {
    record.waiters.push({ ...ticket, until });
    return { kind: 'wait' };
  }

  record.lease = { ...ticket, until, progress: { phase: 'queued', done: 0 } };
  if (isSuperseding(job)) record.newest[job.automatic ? 'automatic' : 'manual'] = ticket;
  return { kind: 'go' };
}

/**
 * Makes room for pins or an erasure, if the holder is a sync that has done nothing yet but wait for a place.
 * Pushes may not pass: the sync must apply them again on top of its export, and by then they may be forgotten.
 */
function passesWaitingSync(record: Draft, { keepContent }: Job, now: number): boolean {
  const { lease, live, staged, move, waiters } = record;
  const onlyWaits = lease?.action === 'sync' && lease.progress.phase === 'queued' && !staged && !move;
  if (!keepContent || !onlyWaits || !live || waiters.some(isUrgent)) return false;
  waiters.push({ ...ticketOf(lease), until: lease.until });
  releaseLease(record, now);
  return true;
}

/** The start of a new request. Even if the clock has stepped back, it comes after all that the record knows. */
export function startAfterAll(record: CohortRecord | undefined, now: number): number {
  const known = record
    ? [record.newest.manual, record.newest.automatic, record.lease, ...record.waiters]
    : [];
  return Math.max(now, ...known.map((ticket) => (ticket?.startedAt ?? 0) + 1));
}

/** A lease that has lapsed is still its holder's until someone else reclaims it. */
export function mayContinue(record: CohortRecord, job: Job): boolean {
  return record.lease?.id === job.id && !record.waiters.some((waiter) => interrupts(waiter, job));
}

export function leaveWaiters(record: Draft, { id }: Pick<Job, 'id'>): void {
  record.waiters = record.waiters.filter((waiter) => waiter.id !== id);
}

function endingOf(
  record: CohortRecord,
  job: Job,
  isOutdated: (record: CohortRecord) => boolean,
): Result | undefined {
  const admitted = [record.newest.manual, record.newest.automatic].filter((ticket) => ticket !== undefined);
  const finished = admitted.find(({ id }) => id === job.id)?.result;
  if (finished) return finished;

  const newer = [...admitted, ...record.waiters].find((other) => supersedes(other, job, job.redrives > 0));
  if (newer)
    return resultOf(record, job, 'superseded', { reason: `A newer ${newer.action} took its place.` });
  // A pause holds back only changes of content.
  const ignoresPause =
    job.action === 'reconcile' &&
    (record.returning !== undefined ||
      (record.move ? keepsContent(record, record.move) : isOutdated(record)));
  if (job.automatic && !isReadOnly(job) && record.paused && !ignoresPause) {
    return resultOf(record, job, 'superseded', { reason: `The cohort is paused: ${record.paused.reason}.` });
  }
  return undefined;
}

/** The request wants another group type, and a running first load may fix the type or a delete free it. */
function awaitsGroupType({ lease, live, move, groupType }: CohortRecord, job: Job): boolean {
  if (job.groupType === undefined || job.groupType === groupType) return false;
  return lease?.action === 'delete' || (lease?.action === 'sync' && !live && !move);
}

/** An automatic request replaces a manual one only if the manual one is an old request that has been redriven. */
function supersedes(newer: Ticket, older: Ticket, olderIsRedrive = false): boolean {
  const outranks = !newer.automatic || older.automatic || olderIsRedrive;
  return isSuperseding(newer) && isSuperseding(older) && isLater(newer, older) && outranks;
}

function isSuperseding({ action }: Ticket): boolean {
  return ACTIONS[action].superseding;
}

function isUrgent({ action, automatic }: Ticket): boolean {
  return !automatic && ACTIONS[action].urgent;
}

function interrupts(waiter: Ticket, holder: Ticket): boolean {
  return isUrgent(waiter) && !supersedes(holder, waiter);
}

function goesBefore(a: Ticket, b: Ticket): boolean {
  return isUrgent(a) === isUrgent(b) ? isLater(b, a) : isUrgent(a);
}

function isLater(a: Ticket, b: Ticket): boolean {
  return a.startedAt === b.startedAt ? a.id > b.id : a.startedAt > b.startedAt;
}

function ticketOf({ id, startedAt, action, automatic }: Ticket): Ticket {
  return { id, startedAt, action, automatic };
}
