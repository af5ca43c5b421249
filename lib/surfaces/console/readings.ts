// Open pages share each reading of Redis, so that more pages make no more load.

import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';

/** After a slow reading, Redis is left alone for this many times as long as it took. */
const REST_FACTOR = 4;
/** One stall must not freeze the pages for minutes. */
const MAX_REST_MS = 30_000;
const RETRY_MS = 1000;
const PATIENCE_MS = 250;

export interface Aged<Value> {
  readonly value: Value;
  readonly ageSeconds: number;
}

interface Read<Value> {
  readonly value: Value;
  readonly at: number;
  readonly tookMs: number;
}

export class Reading<Value> {
  readonly #read: () => Promise<Value>;
  readonly #keepMs: number;
  #current: Promise<Value> | undefined;
  #patience: Promise<unknown> | undefined;
  #dueAt = 0;
  #last: Read<Value> | undefined;

  constructor(read: () => Promise<Value>, keepMs: number) {
    this.#read = read;
    this.#keepMs = keepMs;
  }

  get(): Promise<Value> {
    if (this.#current && Date.now() < this.#dueAt) return this.#current;
    const [startedAt, current] = [Date.now(), this.#read()];
    this.#current = current;
    this.#dueAt = Number.POSITIVE_INFINITY;
    this.#patience = Promise.race([current.catch(() => {}), sleep(PATIENCE_MS)]);
    // A failure drops the last value, so that an outage is not hidden behind it.
    const settle = (last: Read<Value> | undefined): void => {
      if (this.#current !== current) return;
      const restMs = last
        ? Math.max(this.#keepMs, Math.min(REST_FACTOR * last.tookMs, MAX_REST_MS))
        : RETRY_MS;
      this.#last = last;
      this.#dueAt = Date.now() + restMs;
    };
    current.then(
      (value) => settle({ value, at: Date.now(), tookMs: Date.now() - startedAt }),
      () => settle(undefined),
    );
    return current;
  }

  /** If a new reading is slow, or the one before was, it gives the one before. */
  async getPromptly(): Promise<Aged<Value>> {
    const current = this.get();
    if ((this.#last?.tookMs ?? 0) < PATIENCE_MS) await this.#patience;
    const last = this.#last ?? { value: await current, at: Date.now() };
    return { value: last.value, ageSeconds: (Date.now() - last.at) / 1000 };
  }

  expire(): void {
    this.#current = undefined;
  }
}

/** Readings of one kind, by their arguments. */
export class Readings<Arguments extends unknown[], Value> {
  readonly #read: (...given: Arguments) => Promise<Value>;
  readonly #keepMs: number;
  readonly #kept: LRUCache<string, Reading<Value>>;

  constructor(
    read: (...given: Arguments) => Promise<Value>,
    { keepMs, max }: { keepMs: number; max: number },
  ) {
    this.#read = read;
    this.#keepMs = keepMs;
    // Some hold members' ids, which must not stay in memory once nobody looks.
    this.#kept = new LRUCache({ max, ttl: keepMs + 60_000, ttlAutopurge: true, updateAgeOnGet: true });
  }

  of(...given: Arguments): Reading<Value> {
    const key = JSON.stringify(given);
    const reading = this.#kept.get(key) ?? new Reading(() => this.#read(...given), this.#keepMs);
    this.#kept.set(key, reading);
    return reading;
  }

  expire(): void {
    this.#kept.clear();
  }
}
