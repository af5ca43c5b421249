import { setTimeout as sleep } from 'node:timers/promises';
import { BackOff } from './back-off.js';
import type { Connection } from './connection.js';
import { LoadGauge } from './load-gauge.js';

const PROBE_GAP_MS = 25;
const LONGEST_REST_MS = 200;
/** It takes five late probes in a row to get here, so a hiccup is not announced. */
const NOTABLE_REST = 0.5;

export interface PacerOptions {
  readonly redis: Connection;
  readonly signal: AbortSignal;
  readonly latencyBudget: number;
  readonly writesPerSecond?: number;
  /** Called when the worker starts to give way to a busy server, and when it stops. */
  readonly onBackOff?: (backingOff: boolean) => void;
}

/** Keeps one worker under its share of the cap on writes, and out of the way of a busy server. */
export class Pacer {
  readonly #options: PacerOptions;
  readonly #backOff: BackOff;
  readonly #gauge: LoadGauge;
  #workingSince = performance.now();
  #probeDueAt = 0;
  #paidUntil = performance.now();
  #restOwedMs = 0;
  #backingOff = false;

  constructor(options: PacerOptions) {
    this.#options = options;
    this.#backOff = new BackOff(options.latencyBudget);
    this.#gauge = new LoadGauge(options.redis);
  }

  /** How much of a round trip is worth filling with further work: none until it is known, or on a busy server. */
  get slackMs(): number {
    const { quickestMs } = this.#backOff;
    return this.#backingOff || !Number.isFinite(quickestMs) ? 0 : quickestMs;
  }

  /** Waits until the next piece of work may start, given the number of writes that it will make. */
  async pace(writes = 0): Promise<void> {
    const { signal, onBackOff, writesPerSecond = Number.POSITIVE_INFINITY } = this.#options;
    const { rest } = this.#backOff;
    this.#restOwedMs += (performance.now() - this.#workingSince) * rest;
    if (this.#backingOff ? rest === 0 : rest >= NOTABLE_REST) {
      this.#backingOff = !this.#backingOff;
      onBackOff?.(this.#backingOff);
    }
    // The work does not wait for a probe. If one fails, the connection is closed and the work fails too.
    if (performance.now() >= this.#probeDueAt) this.#probe().catch(() => {});

    // Writes are paid for beforehand and unused time is not saved up, so there is never a burst.
    this.#paidUntil = Math.max(this.#paidUntil + (1000 * writes) / writesPerSecond, performance.now());
    const waitMs = Math.max(Math.min(this.#restOwedMs, LONGEST_REST_MS), this.#paidUntil - performance.now());
    if (waitMs >= 1) {
      await sleep(waitMs, undefined, { signal });
      this.#restOwedMs = 0;
    }
    signal.throwIfAborted();
    this.#workingSince = performance.now();
  }

  /** Ends any back-off that was reported, so that a progress display shared with others stops showing it. */
  stop(): void {
    if (this.#backingOff) this.#options.onBackOff?.(false);
  }

  async #probe(): Promise<void> {
    this.#probeDueAt = Number.POSITIVE_INFINITY;
    const before = performance.eventLoopUtilization();
    const load = await this.#gauge.read();
    const { idle, active } = performance.eventLoopUtilization(before);
    this.#backOff.observe({ elapsedMs: idle + active, idleMs: idle, load });
    this.#probeDueAt = performance.now() + PROBE_GAP_MS;
  }
}
