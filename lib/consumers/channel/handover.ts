import type { Parts } from '../consumer.js';
import { portionsOf } from '../portions.js';
import type { Member } from '../roster.js';
import type { Sorter } from './sorter.js';

/**
 * Moves messages to their new owners when the roster changes. A new owner adopts its copies at once. It may
 * have subscribed too late to have them all, so a little later every consumer adopts all of its copies: a sweep.
 */
export class Handover {
  readonly #parts: Parts;
  readonly #sorter: Sorter;
  #epoch: string | undefined;
  /** When each sweep is due, one for each change. On the monotonic clock. */
  #sweeps: number[] = [];

  constructor(parts: Parts, sorter: Sorter) {
    this.#parts = parts;
    this.#sorter = sorter;
  }

  get isFinished(): boolean {
    return this.#sweeps.length === 0;
  }

  /** Adjusts this consumer's portions to the peers that a heartbeat has found. */
  follow(epoch: string, peers: readonly Member[]): void {
    const { consumerId, settings } = this.#parts.context;
    const { markWait } = this.#parts.ledger;
    const now = performance.now();
    if (epoch !== this.#epoch) {
      this.#epoch = epoch;
      const ids = peers.map(({ id }) => id);
      this.#sorter.owned = portionsOf(consumerId, ids, settings);
      if (markWait.isOver) this.#sorter.adoptOwned();
      this.#sweeps.push(now + Math.max(settings.heartbeat * 1500, markWait.remainingMs));
    }
    if (markWait.isOver && this.#sweeps.some((dueAt) => dueAt <= now)) {
      this.#sweeps = this.#sweeps.filter((dueAt) => dueAt > now);
      this.#sorter.adoptAll();
    }
  }
}
