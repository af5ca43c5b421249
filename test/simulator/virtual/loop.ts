import type { Process } from '../process.js';
import { Random } from '../random.js';

/** Later than any real clock, so the server itself never expires a key. */
const EPOCH = Date.UTC(2100, 0, 1);
/** Far more than any schedule needs. */
const MOST_EVENTS = 100_000;

const realImmediate = setImmediate;

export interface LoopEvent {
  readonly at: number;
  /** An event of a process waits while that is stalled, and is dropped once it is killed. */
  readonly owner: Process | undefined;
  readonly run: () => void | Promise<void>;
}

/**
 * An event loop in virtual time. It runs one event at a time, and lets every promise that the event settles
 * run on before the next. So nothing depends on how fast the machine or the server is.
 */
export class Loop {
  /** The monotonic clock, in milliseconds. */
  now = 0;
  /** How far the wall clock has jumped. */
  skew = 0;
  random = new Random(0);
  /** The process whose code is running. */
  current: Process | undefined;
  /** The earliest is last. */
  #events: LoopEvent[] = [];

  get wallClock(): number {
    return Math.floor(EPOCH + this.now + this.skew);
  }

  reset(seed: number): void {
    this.now = this.skew = 0;
    this.random = new Random(seed);
    this.current = undefined;
    this.#events = [];
  }

  after(ms: number, owner: Process | undefined, run: LoopEvent['run']): LoopEvent {
    return this.#insert({ at: this.now + ms, owner, run });
  }

  cancel(event: LoopEvent): void {
    const index = this.#events.indexOf(event);
    if (index >= 0) this.#events.splice(index, 1);
  }

  async runUntilSettled(work: Promise<void>): Promise<void> {
    let isSettled = false;
    const settle = (): void => void (isSettled = true);
    work.then(settle, settle);
    for (let count = 0; ; count++) {
      await new Promise((resolve) => realImmediate(resolve));
      if (isSettled) return work;
      const event = this.#next();
      if (!event || count > MOST_EVENTS) throw new Error('A step never ends.');
      this.current = event.owner;
      await event.run();
    }
  }

  #next(): LoopEvent | undefined {
    for (let event = this.#events.pop(); event; event = this.#events.pop()) {
      const { at, owner } = event;
      if (owner?.isKilled) continue;
      if (owner && at < owner.stalledUntil) {
        this.#insert(Object.assign(event, { at: owner.stalledUntil }));
        continue;
      }
      this.now = Math.max(this.now, at);
      return event;
    }
    return undefined;
  }

  #insert(event: LoopEvent): LoopEvent {
    this.#events.splice(this.#events.findLastIndex(({ at }) => at > event.at) + 1, 0, event);
    return event;
  }
}
