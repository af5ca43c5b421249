import { formatCount } from '../../contract/figures.js';
import type { Parts } from '../consumer.js';
import { identify } from '../message.js';
import type { Segment } from './buffer.js';
import type { Sorter } from './sorter.js';

/** Asks the ledger which of the kept messages are done, and forgets those. */
export class CopyChecks {
  readonly #parts: Parts;
  readonly #sorter: Sorter;
  #verifying = false;

  constructor(parts: Parts, sorter: Sorter) {
    this.#parts = parts;
    this.#sorter = sorter;
  }

  /** The others say that they have finished all before this time. A copy from then with no mark is adopted. */
  async verify(finishedUpTo: number): Promise<void> {
    if (this.#verifying) return;
    this.#verifying = true;
    const { reporter, ledger } = this.#parts;
    const segments = this.#sorter.buffer.segments.filter(
      ({ publishedBefore }) => publishedBefore < finishedUpTo,
    );
    const checked = await this.#forgetMarked(segments).then(() => true, reporter.redisFailed);
    this.#verifying = false;
    if (!checked || !ledger.markWait.isOver) return;
    const missed = this.#sorter.adoptAll(segments);
    if (missed === 0) return;
    reporter.counts.gaps++;
    reporter.warn(
      'missed',
      `${formatCount(missed)} messages were passed over by their owner, and are taken up here. A link between the cluster's nodes may have broken.`,
    );
  }

  /**
   * Forgets the old messages that are done. While a slow handler holds the group back, they could otherwise
   * be kept for longer than their marks last, and be handled again.
   */
  async audit(ageMs: number): Promise<void> {
    const isOld = ({ openedAt }: Segment): boolean => openedAt < performance.now() - ageMs;
    await this.#forgetMarked(this.#sorter.buffer.segments.filter(isOld));
    await this.#sorter.worker.audit(isOld);
  }

  async #forgetMarked(segments: readonly Segment[]): Promise<void> {
    const { context, ledger } = this.#parts;
    const { buffer } = this.#sorter;
    for (const segment of segments) {
      const isComplete = segment !== buffer.current;
      const copies = Array.from(segment.copies, (message) => identify(message, context.idOf));
      const done = new Set((await ledger.peek(copies)).done.map(({ id }) => id));
      // The usual case, which needs no second parse.
      const allDone = isComplete && copies.every(({ id }) => done.has(id));
      buffer.removeCopies(segment, (message) => allDone || done.has(identify(message, context.idOf).id));
    }
  }
}
