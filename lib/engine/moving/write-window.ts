import { setTimeout as sleep } from 'node:timers/promises';
import type { Pacer } from '../../redis/pacer.js';

/** Batches that leave together would run as one long burst, with readers waiting behind it. */
const BATCH_GAP_MS = 1;
const MOST_IN_FLIGHT = 8;

/**
 * One worker's batches in flight. A batch leaves when the one before is answered or a millisecond old, and
 * no more are out than the network holds at that rate. So next to the server they go one at a time.
 */
export class WriteWindow<Position> {
  /** Where the last batch ended that was acknowledged along with all before it. */
  acknowledged: Position;
  readonly #pacer: Pick<Pacer, 'pace' | 'slackMs'>;
  /** Each settles after those before it. A failed one stays, and fails all that follow. */
  readonly #inFlight: Promise<void>[] = [];
  #sentAt = 0;

  constructor(pacer: Pick<Pacer, 'pace' | 'slackMs'>, start: Position) {
    this.#pacer = pacer;
    this.acknowledged = start;
  }

  /** Resolves once the batch has left. */
  async send(writes: number, end: Position, write: () => Promise<void>): Promise<void> {
    const inFlight = this.#inFlight;
    const room = Math.min(1 + Math.round(this.#pacer.slackMs / BATCH_GAP_MS), MOST_IN_FLIGHT);
    while (inFlight.length >= room) await inFlight[0];
    if (inFlight.length > 0 && performance.now() - this.#sentAt < BATCH_GAP_MS) {
      await Promise.race([inFlight.at(-1), sleep(BATCH_GAP_MS)]);
    }
    await this.#pacer.pace(writes);

    const earlier = inFlight.at(-1);
    const batch = write()
      .finally(() => earlier)
      .then(() => {
        this.acknowledged = end;
        void inFlight.shift();
      });
    // A failure surfaces at a later await; until then it must not count as unhandled.
    batch.catch(() => {});
    inFlight.push(batch);
    this.#sentAt = performance.now();
  }

  /** Settles once nothing is in flight, and rejects if any batch failed. */
  async drain(): Promise<void> {
    await this.#inFlight.at(-1);
  }
}
