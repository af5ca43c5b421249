// Reclaiming what an inbox no longer needs.

import type { IdSieve } from '../../blocks/erased-ids.js';
import { purgeBlocks } from '../../erasure/purge.js';
import { command } from '../../redis/commands.js';
import { unlinkKeys } from '../../store/buckets.js';
import type { Store } from '../../store/store.js';
import { isSwapped, swapCommand } from '../../store/swap.js';
import { inboxesKey, inboxKey } from '../keys.js';
import {
  ENTRIES_AT_ONCE,
  type InboxEntry,
  type InboxHead,
  inboxEntryField,
  isForgettable,
  pageKeys,
  readInbox,
  readInboxEntries,
  walkInbox,
} from './inbox.js';
import { deliveryKeys, readDeliveries, tidyDelivery } from './notes.js';

/** The stamps are from a record that is replicated. Deliveries after `keepAfter` stay. It is safe beside anything else. */
export async function sweepInbox(
  store: Store,
  cohort: string,
  applied: number,
  keepAfter: number,
): Promise<void> {
  let head = await readInbox(store, cohort);
  while (await trim(store, cohort, head, applied, keepAfter)) head = await readInbox(store, cohort);

  for (const [id, seen] of await readDeliveries(store, cohort))
    await tidyDelivery(store, { cohort, id }, seen, head);
}

/** Every key that may hold pushed ids. Those that are arriving come first, as they move on into the inbox. */
async function* allPageKeys(store: Store, cohort: string): AsyncGenerator<string[]> {
  for (const [id, delivery] of await readDeliveries(store, cohort))
    yield deliveryKeys(store, { cohort, id }, delivery);
  let keys: string[] = [];
  for await (const entry of walkInbox(store, cohort)) {
    keys = keys.concat(pageKeys(store, cohort, entry));
    if (keys.length >= ENTRIES_AT_ONCE) yield keys.splice(0);
  }
  yield keys;
}

export async function removeInbox(store: Store, cohort: string): Promise<void> {
  const { redis, keys } = store;
  for await (const pages of allPageKeys(store, cohort)) await unlinkKeys(store, pages);
  await unlinkKeys(store, [inboxKey(keys, cohort)]);
  await redis.call(command('srem', inboxesKey(keys), cohort));
}

/** Takes one step, and says whether there may be another. */
async function trim(
  store: Store,
  cohort: string,
  head: InboxHead,
  applied: number,
  keepAfter: number,
): Promise<boolean> {
  const { born, first, done, next } = head;
  const read = (start: number, end: number): Promise<InboxEntry[]> =>
    readInboxEntries(store, cohort, start, Math.min(start + ENTRIES_AT_ONCE, end));
  const newlyDone = head.oldest && head.oldest.stamp <= applied ? await read(done, next) : [];
  const passed = newlyDone.filter(({ stamp }) => stamp <= applied);

  const [oldest] = await read(first, Math.min(first + 1, done));
  // A list that waits will have the changes that came after its first page applied on top of it again.
  const neededAfter = head.list > applied ? Math.min(head.listOpenedAt, keepAfter) : keepAfter;
  const isDue = (entry: InboxEntry): boolean => entry.stamp <= neededAfter && isForgettable(head, entry);
  const forgotten = oldest && isDue(oldest) ? (await read(first, done)).filter(isDue) : [];
  if (passed.length + forgotten.length === 0) return false;

  await unlinkKeys(
    store,
    forgotten.flatMap((entry) => pageKeys(store, cohort, entry)),
  );
  const fields = forgotten.flatMap(({ id, number }) => [inboxEntryField(number), `id:${id}`]);
  const key = inboxKey(store.keys, cohort);
  // A counter that is 0 may be stored or absent.
  const [storedDone, storedFirst] = (await store.redis.call(
    command('hmget', key, 'done', 'first'),
  )) as (Buffer | null)[];
  const expected = {
    born,
    done: done || (storedDone ? 0 : undefined),
    first: first || (storedFirst ? 0 : undefined),
  };
  const changed = {
    ...Object.fromEntries(fields.map((field) => [field, undefined])),
    done: done + passed.length,
    first: first + forgotten.length,
    applied: passed.at(-1)?.stamp ?? head.applied,
  };
  return isSwapped(await store.redis.call(swapCommand(key, { expected, changed })));
}

export async function purgeInbox(store: Store, cohort: string, erased: IdSieve): Promise<void> {
  for await (const pages of allPageKeys(store, cohort)) await purgeBlocks(store, pages, erased);
}
