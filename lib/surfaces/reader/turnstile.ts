import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

/** How long after a look-up more of them are expected. */
const BUSY_MS = 1000;
const REST_MS = 1;

/** Lets downloads do one small piece of work at a time, so that a look-up never waits behind more than one. */
export class Turnstile {
  #last: Promise<void> = Promise.resolve();
  #busyUntil = 0;

  /** While look-ups come, downloads also rest between turns, which leaves most of the CPU to the look-ups. */
  noteLookUp(): void {
    this.#busyUntil = performance.now() + BUSY_MS;
  }

  turn(): Promise<void> {
    this.#last = this.#last.then(() => (performance.now() < this.#busyUntil ? sleep(REST_MS) : nextTurn()));
    return this.#last;
  }
}
