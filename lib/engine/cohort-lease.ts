import type { Job, Lane } from '../contract/steps.js';
import { mayContinue } from '../core/admission.js';
import { noteDamagedVersion } from '../core/damage.js';
import { renewLease } from '../core/leases.js';
import { claimOf } from '../core/queue.js';
import type { CohortRecord, LeaseProgress } from '../core/record.js';
import { Replan } from '../core/replan.js';
import type { Lease } from '../feature/work.js';
import { DamagedVersion } from '../store/buckets.js';
import { leavePlace, takePlace } from '../store/queue.js';
import { type Change, MissingRecord, type Update, updateRecord } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { type StepContext, TooSlowToRead } from './context.js';
import { tidy } from './sweep.js';

/** Renewals also carry progress, and are how a holder learns that a rollback is waiting. */
const LONGEST_RENEWAL_GAP_MS = 5000;
/** For this share of the gap between renewals, a change to the record does not renew the lease and the place again. */
const FRESH_SHARE = 1 / 10;

/** One invocation's use of the lease that Plan took for its request. It keeps that and the place in the queue renewed. */
export class CohortLease implements Lease {
  readonly context: StepContext;
  readonly store: Store;
  readonly job: Job;
  readonly lengthMs: number;
  readonly renewalGapMs: number;
  /** Aborts when the lease is lost or the invocation must stop. */
  readonly signal: AbortSignal;
  readonly #lost = new AbortController();
  #progress: LeaseProgress;
  #stillCurrent: (record: CohortRecord) => boolean = () => true;
  #updates: Promise<unknown> = Promise.resolve();
  #renewal: NodeJS.Timeout | undefined;
  #renewedAt = Number.NEGATIVE_INFINITY;

  constructor(context: StepContext, job: Job, phase: LeaseProgress['phase']) {
    this.context = context;
    this.store = context.store;
    this.job = job;
    this.lengthMs = job.settings.lease * 1000;
    this.renewalGapMs = Math.min(this.lengthMs / 4, LONGEST_RENEWAL_GAP_MS);
    this.signal = AbortSignal.any([context.signal, this.#lost.signal]);
    this.#progress = { phase, done: 0 };
  }

  /** From now on, the step goes back to Plan as soon as this stops being true. */
  require(stillCurrent: (record: CohortRecord) => boolean): void {
    this.#stillCurrent = stillCurrent;
  }

  report(done: number, total?: number): void {
    this.#progress = { phase: this.#progress.phase, done, total };
    this.context.report(this.#progress);
  }

  /** Says that this invocation has begun or ceased to give way to a busy server. */
  reportBackOff(backingOff: boolean, part?: number): void {
    if (backingOff) this.context.log.info('Redis is busy, so the work slows down.');
    this.context.report({ ...this.#progress, part, backingOff });
  }

  async renew(): Promise<CohortRecord> {
    return (await this.update(() => {})).record;
  }

  /** Checks the lease, renews it unless that has just been done, and changes the record, in one write. */
  update<T>(change: Change<T>): Promise<Update<T>> {
    const update = this.#updates.then(() => this.#update(change));
    this.#updates = update.catch(() => {});
    return update;
  }

  /** Stops the step, for a failure in the background. */
  abort(reason: unknown): void {
    this.#lost.abort(reason);
  }

  /** Ends this invocation's work, and takes the request to another lane. Says whether it has a place there at once. */
  async changeLane(lane: Lane): Promise<boolean> {
    await this.stopRenewing();
    return !(await takePlace(this.store, claimOf({ ...this.job, lane }), this.lengthMs));
  }

  async stopRenewing(): Promise<void> {
    // The timer is cleared twice, because an update that is under way sets it again.
    clearTimeout(this.#renewal);
    await this.#updates;
    clearTimeout(this.#renewal);
  }

  async #update<T>(change: Change<T>): Promise<Update<T>> {
    const { store, job } = this;
    const askedAt = performance.now();
    let isFresh = askedAt - this.#renewedAt < this.renewalGapMs * FRESH_SHARE;
    const update = await updateRecord(store, job.cohort, (record, now) => {
      if (!mayContinue(record, job) || !this.#stillCurrent(record)) throw new Replan();
      // The server's clock, which judges the lease, may have jumped.
      isFresh &&= Math.abs(now + this.lengthMs - record.lease!.until) < this.renewalGapMs;
      if (!isFresh) renewLease(record, now + this.lengthMs, this.#progress);
      return change(record, now);
    });
    const { lease } = update.record;
    if (lease && isFresh) return update;

    clearTimeout(this.#renewal);
    if (!lease) {
      await leavePlace(store, job.id);
      await tidy(store, update.record);
      return update;
    }
    const line = await takePlace(store, claimOf(job), lease.until - update.now);
    if (line) throw new Replan();
    this.#renewedAt = askedAt;
    this.#renewal = setTimeout(
      () => void this.renew().catch((error: unknown) => this.abort(error)),
      askedAt + this.renewalGapMs - performance.now(),
    );
    return update;
  }
}

/** Runs a step's work under its request's lease. Undefined means that the request must go back to Plan. */
export async function withLease<T>(
  context: StepContext,
  job: Job,
  phase: LeaseProgress['phase'],
  work: (lease: CohortLease) => Promise<T>,
): Promise<T | undefined> {
  const lease = new CohortLease(context, job, phase);
  try {
    return await work(lease).catch(async (error: unknown) => {
      if (error instanceof TooSlowToRead) throw error;
      // Whatever failed after the signal failed because of it.
      lease.signal.throwIfAborted();
      if (!(error instanceof DamagedVersion)) throw error;
      await lease.update((record) => noteDamagedVersion(record, error.version));
      context.log.warn('A stored version is incomplete.', { version: error.version });
      return undefined;
    });
  } catch (error) {
    if (!(error instanceof Replan || error instanceof MissingRecord)) throw error;
    context.log.info('The record has moved on, so the request goes back to Plan.');
    return undefined;
  } finally {
    await lease.stopRenewing();
  }
}
