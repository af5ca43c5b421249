import { SCHEME_TRUSTED_MS } from '../../../schemes/copies.js';
import type { ReadStore } from '../../../store/store.js';

/** How long a check is believed. It tells of id schemes too. */
const TRUSTED_MS = SCHEME_TRUSTED_MS;
/** Early checks that may come in a row. After those, there is one a second. */
const BURST = 5;

export interface Checked<T> {
  readonly value: T;
  readonly startedAt: number;
  readonly answeredAt: number;
}

/** `isEarly` says that someone doubts what was read `before`. */
type Read<T> = (store: ReadStore, before: T | undefined, isEarly: boolean) => Promise<T>;

/** Something in Redis that is read at most once a second, and only while look-ups need it. */
export class Watch<T> {
  readonly #read: Read<T>;
  #latest: Checked<T> | undefined;
  #pending: Promise<Checked<T>> | undefined;
  /** When all early checks so far will have been paid for. */
  #paidAt = 0;

  constructor(read: Read<T>) {
    this.#read = read;
  }

  /** The last that was read, however long ago. */
  get value(): T | undefined {
    return this.#latest?.value;
  }

  /** A check that is due is sent before this returns, so it travels with the caller's next command. */
  current(store: ReadStore): Checked<T> | Promise<Checked<T>> {
    const latest = this.#latest;
    if (latest && performance.now() - latest.startedAt < TRUSTED_MS) return latest;
    return this.#pending ?? this.#check(store, false);
  }

  /** Checks ahead of time, unless that has been done too often. */
  async again(store: ReadStore): Promise<void> {
    const now = performance.now();
    if (!this.#pending && this.#paidAt - now <= (BURST - 1) * TRUSTED_MS) {
      this.#paidAt = Math.max(this.#paidAt, now) + TRUSTED_MS;
      void this.#check(store, true);
    }
    await this.#pending;
  }

  #check(store: ReadStore, isEarly: boolean): Promise<Checked<T>> {
    const startedAt = performance.now();
    this.#pending = this.#read(store, this.value, isEarly)
      .then((value) => (this.#latest = { value, startedAt, answeredAt: performance.now() }))
      .finally(() => {
        this.#pending = undefined;
      });
    this.#pending.catch(() => {});
    return this.#pending;
  }
}
