// Plan's wait for a place in the queue. lib/core/queue.ts decides when to watch and when to sleep.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Run } from '../contract/steps.js';
import { keepLeaseUntil } from '../core/leases.js';
import { claimOf, type Line, secondsOwed, secondsToSleep, waitForPlace } from '../core/queue.js';
import { describeWait, holdMs, LONGEST_WAIT_SECONDS } from '../core/waits.js';
import { stayInLine, stillQueued, takePlace } from '../store/queue.js';
import { updateRecord } from '../store/record-store.js';
import type { StepContext } from './context.js';

/** No longer than `holdMs` allows for the shortest wait. */
const WATCH_MS = 1000;
/** The pause between two glances at the queue, for each request that must still leave it. */
const GLANCE_GAP_MS = 10;

export type Placing =
  | { readonly kind: 'placed' }
  /** It has watched for a while, and must renew its lease before it asks again. */
  | { readonly kind: 'watched' }
  | { readonly kind: 'sleep'; readonly seconds: number };

/** For the holder of a cohort's lease, whose invocation has been watching the queue for `watchedMs`. */
export async function seekPlace(
  { job, looks = 0 }: Run,
  context: StepContext,
  now: number,
  watchedMs: number,
): Promise<Placing> {
  const { store } = context;
  const claim = claimOf(job, watchedMs);
  const line = await takePlace(store, claim, holdMs(job, now));
  if (!line) return { kind: 'placed' };

  const wanted = secondsToSleep(job, now, line);
  // The first look always returns, so that the execution shows what it waits for.
  if (wanted === 0 && looks > 0 && watchedMs < LONGEST_WAIT_SECONDS * 1000) {
    context.report({ phase: 'queued', done: 0, waitingFor: describeWait(waitForPlace(job)) });
    await watch(context, line, claim.places, watchedMs);
    return { kind: 'watched' };
  }

  const seconds = Math.max(wanted, secondsOwed(job, now, looks));
  const keepMs = (seconds + job.settings.lease) * 1000;
  if (keepMs > holdMs(job, now)) {
    await updateRecord(store, job.cohort, (record, at) => keepLeaseUntil(record, job.id, at + keepMs));
    await stayInLine(store, job.id, claim.lane, keepMs);
  }
  return { kind: 'sleep', seconds };
}

/** Returns as soon as a place is free for this request, or after `WATCH_MS`. */
async function watch(
  { store, signal }: StepContext,
  line: Line,
  places: number,
  watchedMs: number,
): Promise<void> {
  const until = performance.now() + WATCH_MS;
  let ahead = line.requests;
  while (ahead.length >= places && performance.now() < until) {
    // The longer the wait has been, the less a late glance matters.
    const gapMs = Math.max((ahead.length - places + 1) * GLANCE_GAP_MS, watchedMs / 100);
    await sleep(Math.max(Math.min(gapMs, until - performance.now()), 1));
    signal.throwIfAborted();
    ahead = await stillQueued(store, ahead);
  }
}
