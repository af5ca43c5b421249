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

/** By duty, with the server's time. */
export async function readTicks({
  redis,
  keys,
}: Store): Promise<{ now: number; ticks: Map<string, StoredTick> }> {
  const [now, entries] = (await redis.call(scripts.command('read-hash', keys.ticks))) as [number, Buffer[]];
  const ticks = new Map<string, StoredTick>();
  for (let at = 0; at < entries.length; at += 2) {
    const text = String(entries[at + 1]);
    ticks.set(String(entries[at]), { ...parseJson(tickSchema, text), text });
  }
  return { now, ticks };
}

/** Says of each change whether it was made. It is not, if another copy got in first. */
export async function swapTicks({ redis, keys }: Store, changes: readonly TickChange[]): Promise<boolean[]> {
  const swaps = changes.map(({ duty, from, to }) =>
    swapCommand(keys.ticks, {
      expected: { [duty]: from.text },
      changed: { [duty]: to && JSON.stringify(to) },
    }),
  );
  return (await redis.send(swaps)).map(isSwapped);
}
