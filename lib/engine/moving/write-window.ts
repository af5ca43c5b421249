import type { Pacer } from '../../redis/pacer.js';

const MOST_IN_FLIGHT = 8;
const WEIGHT_OF_AN_ANSWER = 0.25;
/** Of a batch. Even beside the server, the network holds a little. */
const TOO_LITTLE_ROOM = 0.25;

/**
 * One worker's batches in flight: one at the server, and as many more as the network holds. So a reader waits
 * behind no more writes across a network than beside the server, where batches go one at a time.
 */
export class WriteWindow<Position> {
  /** Where the last batch ended that was acknowledged along with all before it. */
  acknowledged: Position;
  readonly #pacer: Pick<Pacer, 'pace' | 'slackMs'>;
  /** Each settles after those before it. A failed one stays, and fails all that follow. */
  readonly #inFlight: Promise<void>[] = [];
  /** How many batches the network holds. Until one is answered, it is taken to hold one for each millisecond. */
  #travelling: number | undefined;

  constructor(pacer: Pick<Pacer, 'pace' | 'slackMs'>, start: Position) {
    this.#pacer = pacer;
    this.acknowledged = start;
  }

  /** Resolves once the batch has left. */
  async send(writes: number, end: Position, write: () => Promise<void>): Promise<void> {
    const inFlight = this.#inFlight;
    while (inFlight.length >= this.#room() - TOO_LITTLE_ROOM) await inFlight[0];
    await this.#pacer.pace(writes);
    const sentAt = performance.now();

    const earlier = inFlight.at(-1);
    const batch = write()
      .finally(() => earlier)
      .then(() => {
        if (writes > 0) this.#observe(performance.now() - sentAt);
        this.acknowledged = end;
        void inFlight.shift();
      });
    // A failure surfaces at a later await; until then it must not count as unhandled.
    batch.catch(() => {});
    inFlight.push(batch);
  }

  /** Settles once nothing is in flight, and rejects if any batch failed. */
  async drain(): Promise<void> {
    await this.#inFlight.at(-1);
  }

  /** The network holds the same share of the batches as it took of this one's time. One slow answer changes little. */
  #observe(elapsedMs: number): void {
    const { slackMs } = this.#pacer;
    const room = this.#room();
    const travelling = slackMs && (room * slackMs) / Math.max(elapsedMs, slackMs);
    this.#travelling = (1 - WEIGHT_OF_AN_ANSWER) * (room - 1) + WEIGHT_OF_AN_ANSWER * travelling;
  }

  #room(): number {
    return Math.min(1 + (this.#travelling ?? this.#pacer.slackMs), MOST_IN_FLIGHT);
  }
}
