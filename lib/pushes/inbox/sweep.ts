// Reclaiming what an inbox no longer needs.
import type { CohortRecord } from '../../core/record.js';
import { FIELDS_A_PAGE } from '../../history/store.js';
import { command } from '../../redis/commands.js';
import { unlinkKeys } from '../../store/buckets.js';
import { scripts } from '../../store/scripts.js';
import type { Store } from '../../store/store.js';
import {
  entryField,
  type InboxEntry,
  type InboxHead,
  isForgettable,
  pageKeys,
  readInbox,
  readInboxEntries,
  walkInbox,
} from './inbox.js';
import { deliveryKeys, readDeliveries, tidyDelivery } from './notes.js';

/** For a record that is replicated. It is safe beside anything else. */
export async function sweepInbox(store: Store, record: CohortRecord): Promise<void> {
  const { cohort, inbox } = record;
  if (!inbox) return;
  let head = await readInbox(store, cohort);
  while (await trim(store, cohort, head, inbox.applied)) head = await readInbox(store, cohort);

  for (const [id, seen] of await readDeliveries(store, cohort))
    await tidyDelivery(store, { cohort, id }, seen, head);
}

/** Every key that may hold pushed ids. Those that are arriving come first, as they move on into the inbox. */
export async function* allPageKeys(store: Store, cohort: string): AsyncGenerator<string[]> {
  for (const [id, delivery] of await readDeliveries(store, cohort))
    yield deliveryKeys(store, { cohort, id }, delivery);
  let keys: string[] = [];
  for await (const entry of walkInbox(store, cohort)) {
    keys = keys.concat(pageKeys(store, cohort, entry));
    if (keys.length >= FIELDS_A_PAGE) yield keys.splice(0);
  }
  yield keys;
}

export async function removeInbox(store: Store, cohort: string): Promise<void> {
  const { redis, keys } = store;
  for await (const pages of allPageKeys(store, cohort)) await unlinkKeys(store, pages);
  await unlinkKeys(store, [keys.inbox(cohort)]);
  await redis.call(command('srem', keys.inboxes, cohort));
}

/** Takes one step, and says whether there may be another. */
async function trim(store: Store, cohort: string, head: InboxHead, applied: number): Promise<boolean> {
  const { born, first, done, next } = head;
  const read = (start: number, end: number): Promise<InboxEntry[]> =>
    readInboxEntries(store, cohort, start, Math.min(start + FIELDS_A_PAGE, end));
  const newlyDone = head.oldest && head.oldest.stamp <= applied ? await read(done, next) : [];
  const passed = newlyDone.filter(({ stamp }) => stamp <= applied);

  const [oldest] = await read(first, Math.min(first + 1, done));
  // A list that waits will have the changes that came after its first page applied on top of it again.
  const neededAfter = head.list > applied ? head.listOpenedAt : Number.POSITIVE_INFINITY;
  const isDue = (entry: InboxEntry): boolean => entry.stamp <= neededAfter && isForgettable(head, entry);
  const forgotten = oldest && isDue(oldest) ? (await read(first, done)).filter(isDue) : [];
  if (passed.length + forgotten.length === 0) return false;

  await unlinkKeys(
    store,
    forgotten.flatMap((entry) => pageKeys(store, cohort, entry)),
  );
  const fields = forgotten.flatMap(({ id, number }) => [entryField(number), `id:${id}`]);
  const after = [done + passed.length, first + forgotten.length, passed.at(-1)?.stamp ?? head.applied];
  const swap = scripts.command(
    'trim-inbox',
    store.keys.inbox(cohort),
    born,
    done,
    first,
    ...after,
    ...fields,
  );
  return (await store.redis.call(swap)) === 1;
}
