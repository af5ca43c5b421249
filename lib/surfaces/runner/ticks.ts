// What the copies of `run` share: when each duty last ran, and who is running it now.

import * as z from 'zod';
import { parseJson } from '../../contract/execution.js';
import { scripts } from '../../store/scripts.js';
import type { Store } from '../../store/store.js';
import { isSwapped, swapCommand } from '../../store/swap.js';

const tickSchema = z.object({
  /** The last tick that came to an end: when it was due, and the definition that it ran with. */
  last: z.object({ at: z.number(), definition: z.string().optional(), failed: z.boolean() }).optional(),
  claim: z.object({ holder: z.string(), renewed: z.number().default(0), until: z.number() }).optional(),
});
export type Tick = z.infer<typeof tickSchema>;

export interface StoredTick extends Tick {
  /** As it was read, for the swap. */
  readonly text: string;
}

export const NO_TICK: StoredTick = { text: '' };

export interface TickChange {
  readonly duty: string;
  readonly from: StoredTick;
  /** Undefined removes the duty. */
  readonly to: Tick | undefined;
}

/**
 * One copy's view of the ticks. Reading them all at each turn would grow with the square of the fleet, and is not needed:
 * a swap from an outdated tick fails, and that tick is then read again.
 */
export class Ticks {
  readonly #store: Store;
  readonly #known = new Map<string, StoredTick>();
  /** Those that are claimed, and so about to change, and those whose swap failed. */
  readonly #watched = new Set<string>();
  #allReadAt = Number.NEGATIVE_INFINITY;

  constructor(store: Store) {
    this.#store = store;
  }

  /** By duty, with the server's time. All are read again after `maxAgeMs`, and as soon as Redis has lost any. */
  async read(maxAgeMs = 0): Promise<{ now: number; ticks: ReadonlyMap<string, StoredTick> }> {
    const { redis, keys } = this.#store;
    const some = performance.now() - this.#allReadAt < maxAgeMs ? [this.#known.size, ...this.#watched] : [];
    const reply = await redis.call(scripts.command('read-hash', keys.ticks, ...some));
    const [now, entries, areAll] = reply as [number, Buffer[], number];
    this.#watched.clear();
    if (areAll) {
      this.#known.clear();
      this.#allReadAt = performance.now();
    }
    for (let at = 0; at < entries.length; at += 2) this.#note(String(entries[at]), String(entries[at + 1]));
    return { now, ticks: this.#known };
  }

  /** Says of each change whether it was made. It is not, if another copy got in first. */
  async swap(changes: readonly TickChange[]): Promise<boolean[]> {
    const { redis, keys } = this.#store;
    const texts = changes.map(({ to }) => to && JSON.stringify(to));
    const swaps = changes.map(({ duty, from }, at) =>
      swapCommand(keys.ticks, { expected: { [duty]: from.text }, changed: { [duty]: texts[at] } }),
    );
    const made = (await redis.send(swaps)).map(isSwapped);
    for (const [at, { duty }] of changes.entries()) {
      if (made[at]) this.#note(duty, texts[at]);
      else this.#watched.add(duty);
    }
    return made;
  }

  #note(duty: string, text: string | undefined): void {
    if (!text) return void this.#known.delete(duty);
    const tick = { ...parseJson(tickSchema, text), text };
    this.#known.set(duty, tick);
    if (tick.claim) this.#watched.add(duty);
  }
}
