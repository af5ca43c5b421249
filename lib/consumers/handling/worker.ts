import { setMaxListeners } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { quoted, toError } from '../../contract/errors.js';
import type { Context } from '../context.js';
import { type Body, HandlerGone, type Identity, ReceivedMessage, UnusableMessage } from '../message.js';
import type { Reporter } from '../reporter.js';
import { timeoutMs } from '../settings.js';
import { atMost, every, sleepUnlessAborted, unlessAborted } from '../timing.js';
import type { Ledger } from './ledger.js';
import { MarkWriter, REDIS_RETRY_MS } from './mark-writer.js';

/** After this long the event loop gets a turn. Otherwise handlers that never wait would hold up the heartbeats. */
const LONGEST_TURN_MS = 10;
const LONGEST_RETRY_SECONDS = 60;
/** Bounds the leases to renew while every message fails and waits for its retry. */
const BATCHES_IN_HAND = 10;
const IDLE_CHECK_MS = 5;

/** A message that this consumer must see done, by itself or by another. */
export interface Assignment<Origin> extends Identity {
  readonly body: Body;
  readonly origin: Origin;
  /** Another consumer's, taken up in case that one never received it. */
  spare: boolean;
  attempts: number;
  /** On the monotonic clock, counted from before the lease was asked for. */
  leasedUntil: number;
}

export function deliveryOf<Origin>(
  { id, hash, problem }: Identity,
  body: Body,
  origin: Origin,
): Assignment<Origin> {
  return { id, hash, problem, body, origin, spare: false, attempts: 0, leasedUntil: 0 };
}

/** What becomes of deliveries. */
export interface Outcomes<Origin> {
  /** They have a done mark, which is this consumer's if `own`. */
  settled(deliveries: readonly Assignment<Origin>[], own: boolean): void;
  /** Someone is at work on the same ids. They are out of the worker's hands until they are added again. */
  contested(deliveries: readonly Assignment<Origin>[]): void;
}

/** Decides when, and whether, the handler runs on a leased message. It must run the attempt or give it up. */
export interface Guard<Origin> {
  run(delivery: Assignment<Origin>, attempt: Attempt): Promise<void>;
}

export interface Attempt {
  /** Once this is aborted, `run` only puts the message back. */
  readonly halted: AbortSignal;
  /** True if the handler ran and succeeded. */
  readonly run: () => Promise<boolean>;
  /** Makes the message a dead letter. */
  giveUp(reason: string, attempts: number): void;
  /** Resolves once every finished message has its mark, or the worker has halted. */
  marksWritten(): Promise<void>;
}

/** Takes deliveries from waiting, through a lease and the handler, to a done mark. */
export class Worker<Origin> {
  readonly #context: Context;
  readonly #ledger: Ledger;
  readonly #reporter: Reporter;
  readonly #outcomes: Outcomes<Origin>;
  readonly #guard: Guard<Origin> | undefined;
  readonly #markWriter: MarkWriter<Assignment<Origin>>;
  readonly #halted = new AbortController();
  readonly #closed = new AbortController();
  #waiting: Assignment<Origin>[] = [];
  /** Deliveries from the request for their lease until their mark is written. Ids with the same hash take turns. */
  readonly #inHand = new Map<number, Assignment<Origin>>();
  readonly #ready: Assignment<Origin>[] = [];
  readonly #backingOff = new Set<Assignment<Origin>>();
  #running = 0;
  #leasing = false;
  /** Those whose lease is asked for, and not yet answered. */
  #unanswered = 0;
  #batchTimer: NodeJS.Timeout | undefined;
  #turn: { readonly endsAt: number; readonly next: Promise<void> } | undefined;

  constructor(
    context: Context,
    ledger: Ledger,
    reporter: Reporter,
    outcomes: Outcomes<Origin>,
    guard?: Guard<Origin>,
  ) {
    this.#guard = guard;
    this.#context = context;
    this.#ledger = ledger;
    this.#reporter = reporter;
    this.#outcomes = outcomes;
    this.#markWriter = new MarkWriter(context, ledger, reporter, (marked) => {
      for (const { hash } of marked) this.#inHand.delete(hash);
      outcomes.settled(marked, true);
      this.#leaseSoon();
    });
    setMaxListeners(0, this.#halted.signal);
  }

  get backlog(): number {
    return this.#waiting.length + this.#ready.length + this.#backingOff.size;
  }

  start(): void {
    void every((this.#context.settings.lease * 1000) / 3, this.#closed.signal, () => this.#renew());
  }

  add(delivery: Assignment<Origin>): void {
    this.#waiting.push(delivery);
    this.#leaseSoon();
  }

  /** Spares go to the front, to be the first that `shed` gives up. */
  addAll(deliveries: readonly Assignment<Origin>[]): void {
    if (deliveries.length === 0) return;
    const own = deliveries.filter(({ spare }) => !spare);
    this.#waiting = deliveries.filter(({ spare }) => spare).concat(this.#waiting, own);
    this.#leaseSoon();
  }

  /** Gives up the first of those that wait. */
  shed(count: number): Assignment<Origin>[] {
    return this.#waiting.splice(0, count);
  }

  /** Settles those that wait and are done already, which must be found out before their marks expire. */
  async audit(isOld: (origin: Origin) => boolean): Promise<void> {
    const done = new Set((await this.#ledger.peek(this.#waiting.filter(({ origin }) => isOld(origin)))).done);
    const settled = this.#waiting.filter((delivery) => done.has(delivery));
    this.#waiting = this.#waiting.filter((delivery) => !done.has(delivery));
    this.#outcomes.settled(settled, false);
  }

  /** Goes on for the drain time at most, and lets running handlers end. Returns how many are left unhandled. */
  async stop(): Promise<number> {
    const { settings } = this.#context;
    const drainedBy = performance.now() + settings.drain * 1000;
    const isBusy = (): boolean =>
      !this.#halted.signal.aborted && (this.#leasing || this.#running + this.backlog > 0);
    while (isBusy() && performance.now() < drainedBy)
      await sleepUnlessAborted(IDLE_CHECK_MS, this.#closed.signal);
    this.#halted.abort();
    clearTimeout(this.#batchTimer);
    while (this.#running > 0) await sleepUnlessAborted(IDLE_CHECK_MS, this.#closed.signal);

    const unhandled = this.backlog + this.#unanswered;
    const handOver = async (): Promise<void> => {
      await this.#markWriter.flushed();
      this.#closed.abort();
      await this.#ledger.release([...this.#inHand.values()]).catch(this.#reporter.redisFailed);
    };
    await atMost(timeoutMs(settings), handOver());
    this.#closed.abort();
    this.#markWriter.close();
    return unhandled;
  }

  #leaseSoon(): void {
    const { batchSize, batchDelay, handlers } = this.#context.settings;
    if (this.#leasing || this.#waiting.length === 0 || this.#ready.length >= batchSize) return;
    if (this.#inHand.size >= handlers + BATCHES_IN_HAND * batchSize) return;
    if (this.#waiting.length >= batchSize) void this.#lease();
    else this.#batchTimer ??= setTimeout(() => void this.#lease(), batchDelay * 1000);
  }

  async #lease(): Promise<void> {
    clearTimeout(this.#batchTimer);
    this.#batchTimer = undefined;
    if (this.#halted.signal.aborted) return;
    this.#leasing = true;

    const batch: Assignment<Origin>[] = [];
    const repeats: Assignment<Origin>[] = [];
    for (const delivery of this.#waiting.splice(0, this.#context.settings.batchSize)) {
      // To the ledger, a repeat would look like a renewal.
      if (this.#inHand.has(delivery.hash)) {
        repeats.push(delivery);
      } else {
        this.#inHand.set(delivery.hash, delivery);
        batch.push(delivery);
      }
    }
    this.#outcomes.contested(repeats);
    this.#unanswered = batch.length;

    try {
      const until = this.#leaseEnd();
      const { held, done } = await this.#ledger.lease(batch);
      this.#unanswered = 0;
      for (const { hash } of [...held, ...done]) this.#inHand.delete(hash);
      for (const delivery of batch) {
        if (held.length + done.length > 0 && !this.#inHand.has(delivery.hash)) continue;
        delivery.leasedUntil = until;
        this.#ready.push(delivery);
      }
      this.#outcomes.settled(done, false);
      this.#outcomes.contested(held);
    } catch (error) {
      this.#unanswered = 0;
      for (const { hash } of batch) this.#inHand.delete(hash);
      this.#waiting = batch.concat(this.#waiting);
      this.#reporter.redisFailed(error);
      await sleepUnlessAborted(REDIS_RETRY_MS, this.#halted.signal);
    }
    this.#leasing = false;
    this.#leaseSoon();
    this.#dispatch();
  }

  async #renew(): Promise<void> {
    const leased = [...this.#inHand.values()].filter(({ leasedUntil }) => leasedUntil > 0);
    const until = this.#leaseEnd();
    const verdicts = await this.#ledger.lease(leased).catch(this.#reporter.redisFailed);
    if (!verdicts) return;
    for (const delivery of leased) delivery.leasedUntil = until;
    for (const delivery of [...verdicts.held, ...verdicts.done]) delivery.leasedUntil = 0;
  }

  #leaseEnd(): number {
    return performance.now() + this.#context.settings.lease * 1000;
  }

  #dispatch(): void {
    const more = Math.min(this.#context.settings.handlers - this.#running, this.#ready.length);
    for (let started = 0; started < more; started++) void this.#handleReady();
  }

  async #handleReady(): Promise<void> {
    this.#running++;
    while (this.#ready.length > 0 && !this.#halted.signal.aborted) {
      const now = performance.now();
      this.#turn ??= this.#newTurn(now);
      if (now > this.#turn.endsAt) {
        await this.#turn.next;
        continue;
      }

      const delivery = this.#ready.shift()!;
      this.#leaseSoon();
      await (this.#guard
        ? this.#guard.run(delivery, this.#attemptOn(delivery))
        : this.#handle(delivery, now));
    }
    this.#running--;
  }

  /** True if the handler ran and succeeded. Otherwise the delivery waits again, or is a dead letter. */
  async #handle(delivery: Assignment<Origin>, now: number): Promise<boolean> {
    const { handler } = this.#context;
    if (this.#halted.signal.aborted) {
      this.#ready.unshift(delivery);
    } else if (now >= delivery.leasedUntil) {
      // This process was held up, and another may have handled it meanwhile.
      this.#inHand.delete(delivery.hash);
      this.add(delivery);
    } else if (delivery.problem !== undefined) {
      this.#giveUp(delivery, delivery.problem);
    } else {
      try {
        await handler(new ReceivedMessage(delivery.id, delivery.body, ++delivery.attempts));
        this.#reporter.counts.processed++;
        this.#markWriter.done(delivery);
        return true;
      } catch (error) {
        void this.#retry(delivery, toError(error));
      }
    }
    return false;
  }

  #attemptOn(delivery: Assignment<Origin>): Attempt {
    const halted = this.#halted.signal;
    return {
      halted,
      run: () => this.#handle(delivery, performance.now()),
      giveUp: (reason, attempts) => this.#giveUp(delivery, reason, attempts),
      marksWritten: () => unlessAborted(halted, this.#markWriter.flushed()),
    };
  }

  #newTurn(now: number): { endsAt: number; next: Promise<void> } {
    const next = nextTurn().then(() => {
      this.#turn = undefined;
    });
    return { endsAt: now + LONGEST_TURN_MS, next };
  }

  /** The message keeps its lease meanwhile, but not its place among the handlers. */
  async #retry(delivery: Assignment<Origin>, error: Error): Promise<void> {
    const { retries, retryDelay } = this.#context.settings;
    if (error instanceof HandlerGone) {
      this.#ready.unshift(delivery);
      return this.#halted.abort();
    }
    if (delivery.attempts > retries || error instanceof UnusableMessage)
      return this.#giveUp(delivery, error.message);
    this.#reporter.counts.retried++;
    this.#backingOff.add(delivery);
    const seconds = Math.min(retryDelay * 2 ** (delivery.attempts - 1), LONGEST_RETRY_SECONDS);
    await sleepUnlessAborted(seconds * 1000, this.#halted.signal);
    this.#backingOff.delete(delivery);
    this.#ready.unshift(delivery);
    this.#dispatch();
  }

  #giveUp(delivery: Assignment<Origin>, reason: string, attempts = delivery.attempts): void {
    const subject = delivery.problem === undefined ? `Message ${quoted(delivery.id)}` : 'A message';
    this.#reporter.counts.failed++;
    this.#reporter.warn('failed', `${subject} goes to ${this.#context.keys.deadLetters}: ${quoted(reason)}`);
    this.#markWriter.failed(delivery, reason, attempts);
  }
}
