/** At its slowest a worker rests nine times as long as it works, so it always finishes. */
const MOST_REST = 9;
const LEAST_REST = 0.1;
/** The share of a core above which a server has no time to spare. */
const SATURATED = 0.8;
/** The kernel counts CPU time in ticks, so one low reading does not show that a server has time to spare. */
const CALM_READINGS = 3;
/** About a second's worth. */
const LONG_SATURATION = 30;

/**
 * One round trip. The process's other work can hold up the answer, so the true delay lies between the
 * time for which the process was idle and the time that passed.
 */
export interface Probe {
  readonly elapsedMs: number;
  readonly idleMs: number;
  /** The share of a core that the busiest server has used of late. Unknown at first. */
  readonly load: number | undefined;
}

/**
 * How long a worker rests for each moment of work, given its probes. It settles where about a third of
 * them are late, so a single slow one changes little.
 */
export class BackOff {
  rest = 0;
  /** The best guess at the network's round trip, which resting would not shorten. */
  quickestMs = Number.POSITIVE_INFINITY;
  readonly #budgetMs: number;
  #calmInARow = 0;
  #probesSinceCalm = 0;
  #seenUnsaturated = false;

  constructor(budgetMs: number) {
    this.#budgetMs = budgetMs;
  }

  observe({ elapsedMs, idleMs, load }: Probe): void {
    this.quickestMs = Math.min(this.quickestMs, elapsedMs);
    if (load === undefined) return;
    const isSaturated = load >= SATURATED;
    this.#calmInARow = isSaturated ? 0 : this.#calmInARow + 1;
    this.#probesSinceCalm = this.#calmInARow >= CALM_READINGS ? 0 : this.#probesSinceCalm + 1;
    this.#seenUnsaturated ||= this.#probesSinceCalm === 0;

    // A process that is never idle must still give way. If the load is its own, a short rest shows that.
    const delayMs = isSaturated && this.#probesSinceCalm > LONG_SATURATION ? elapsedMs : idleMs;
    if (delayMs > this.#networkShareMs(isSaturated) + this.#budgetMs) {
      this.rest = Math.min(Math.max(this.rest * 1.5, LEAST_REST), MOST_REST);
    } else {
      this.rest = this.rest > LEAST_REST ? this.rest * 0.8 : 0;
    }
  }

  /** Delays alone cannot tell a far or jittery network from a queue at the server. Its load can. */
  #networkShareMs(isSaturated: boolean): number {
    // With time to spare at the server, up to a second round trip is put down to jitter.
    if (!isSaturated) return 2 * this.quickestMs;
    // If it has been saturated all along, even the quickest probe stood in its queue.
    return this.#seenUnsaturated ? this.quickestMs : 0;
  }
}
