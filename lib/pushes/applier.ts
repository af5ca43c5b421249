import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { toError } from '../contract/errors.js';
import { type StoreLocation, withStore } from '../store/store.js';
import { claimAbandoned } from './abandoned.js';

/** A steady stream of pushes is applied in rounds, each of which rewrites the buckets that it touches. */
const LEAST_GAP_MS = 1500;
/** Inside the 30 s that orchestrators usually allow after SIGTERM. */
const DRAIN_MS = 20_000;

export interface ApplierOptions {
  readonly location: StoreLocation;
  readonly leaseMs: () => number;
  /** Runs an automatic reconcile to its end. */
  readonly apply: (cohort: string, signal: AbortSignal) => Promise<void>;
  readonly onError: (error: Error) => void;
}

/** Runs, in this process, the requests that apply pushes. */
export class Applier {
  readonly #options: ApplierOptions;
  /** One request at a time for each cohort. */
  readonly #running = new Map<string, Promise<void>>();
  readonly #due = new Set<string>();
  readonly #stopping = new AbortController();
  readonly #forced = new AbortController();

  constructor(options: ApplierOptions) {
    this.#options = options;
    setMaxListeners(0, this.#stopping.signal, this.#forced.signal);
  }

  start(cohort: string): void {
    this.#due.add(cohort);
    if (!this.#running.has(cohort)) this.#running.set(cohort, this.#applyWhileDue(cohort));
  }

  /** Until the signal, takes up the inboxes that a dead process, a failure or a pause has left. */
  async watch(signal: AbortSignal): Promise<void> {
    const { location, leaseMs, onError } = this.#options;
    while (!signal.aborted) {
      try {
        const cohorts = await withStore(location, (store) => claimAbandoned(store, leaseMs()), signal);
        for (const cohort of cohorts) this.start(cohort);
      } catch (error) {
        if (!signal.aborted) onError(toError(error));
      }
      await sleep(leaseMs() / 3, undefined, { signal }).catch(() => {});
    }
  }

  /** Gives the running requests a little time. Whatever they leave stays in the inboxes. */
  async stop(): Promise<void> {
    const timer = setTimeout(() => this.#forced.abort(), DRAIN_MS);
    this.#stopping.abort();
    await Promise.all(this.#running.values());
    clearTimeout(timer);
  }

  async #applyWhileDue(cohort: string): Promise<void> {
    const { apply, onError } = this.#options;
    const { signal } = this.#forced;
    while (this.#due.delete(cohort) && !signal.aborted) {
      const gap = sleep(LEAST_GAP_MS, undefined, { signal: this.#stopping.signal }).catch(() => {});
      await apply(cohort, signal).catch((error: unknown) => {
        if (!signal.aborted) onError(toError(error));
      });
      await gap;
    }
    this.#running.delete(cohort);
  }
}
