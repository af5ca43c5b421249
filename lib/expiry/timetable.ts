// The *timetable* says when to look at each cohort's pins next, so that finding what is due takes one small read. It is
// only a hint: the pins themselves say when the first of them ends, and whoever tidies a cohort mends its line.

import { inBatches } from '../contract/batches.js';
import { readFirstEnd } from '../pins/store.js';
import { command } from '../redis/commands.js';
import { scripts } from '../store/scripts.js';
import type { Store } from '../store/store.js';
import { swapFields } from '../store/swap.js';

export interface Line {
  readonly cohort: string;
  readonly time: number;
}

/** The lines whose time has come, by the server's clock. */
export async function readDueLines(store: Store): Promise<Line[]> {
  const [now, fields] = (await store.redis.call(scripts.command('read-hash', keyOf(store)))) as [
    number,
    Buffer[],
  ];
  return inBatches(fields.map(String), 2)
    .map(([cohort = '', time]) => ({ cohort, time: Number(time) }))
    .filter(({ time }) => time <= now);
}

/** Makes sure that the cohort is looked at no later than its first pin ends. */
export async function scheduleLook(store: Store, cohort: string): Promise<void> {
  const { time } = (await readFirstEnd(store, cohort)) ?? {};
  while (time !== undefined) {
    const listed = (
      (await store.redis.call(command('hget', keyOf(store), cohort))) as Buffer | null
    )?.toString();
    if (listed !== undefined && Number(listed) <= time) return;
    if (
      await swapFields(store, keyOf(store), { expected: { [cohort]: listed }, changed: { [cohort]: time } })
    )
      return;
  }
}

/** Moves a line on, once its look is over. A pin that came meanwhile found it early enough, so this looks again. */
export async function endLook(store: Store, { cohort, time }: Line): Promise<void> {
  const next = await readFirstEnd(store, cohort);
  await swapFields(store, keyOf(store), { expected: { [cohort]: time }, changed: { [cohort]: next?.time } });
  await scheduleLook(store, cohort);
}

function keyOf({ keys }: Store): string {
  return `${keys.prefix}:expiries`;
}
