// Deliveries as they are copied out of Redis, and back into it.

import { encodeNumbers } from '../../blocks/bucket-lists.js';
import type { Argument } from '../../redis/commands.js';
import { command, transaction } from '../../redis/commands.js';
import type { Store } from '../../store/store.js';
import { inboxesKey, inboxKey, pageKey } from '../keys.js';
import { inboxScripts } from '../scripts.js';
import type { Delivery } from './delivery.js';
import type { InboxEntry } from './inbox.js';
import { readInbox, walkInbox } from './inbox.js';
import { readDeliveries } from './notes.js';

/** One delivery: whole and listed with a stamp, or still arriving. */
export type DeliveryCopy = { readonly id: string } & (
  | { readonly entry: InboxEntry; readonly openedAt: number; readonly note?: undefined }
  | { readonly note: Delivery; readonly entry?: undefined }
);

/** Those that are arriving come first, as they move on into the inbox. Then come the listed ones, newest first. */
export async function* walkDeliveries(store: Store, cohort: string): AsyncGenerator<DeliveryCopy> {
  for (const [id, note] of await readDeliveries(store, cohort)) if (note.state === 'open') yield { id, note };
  const { list, listOpenedAt } = await readInbox(store, cohort);
  for await (const entry of walkInbox(store, cohort))
    yield { id: entry.id, entry, openedAt: entry.stamp === list ? listOpenedAt : 0 };
}

/** Puts a delivery back as it was, with these pages. Listed ones must come in the order of their stamps. */
export async function restoreDelivery(
  store: Store,
  cohort: string,
  copy: DeliveryCopy,
  pages: AsyncIterable<[number: number, blocks: Buffer[]]>,
): Promise<void> {
  const { redis, keys } = store;
  const { nonce } = copy.entry ?? copy.note;
  const numbers: number[] = [];
  for await (const [number, blocks] of pages) {
    const key = pageKey(store, cohort, copy.id, nonce, number);
    await redis.call(
      transaction(command('unlink', key), ...blocks.map((block) => command('sadd', key, block))),
    );
    numbers.push(number);
  }
  await redis.call(command('sadd', inboxesKey(keys), cohort));
  const change = (...args: Argument[]): Promise<unknown> =>
    redis.call(inboxScripts.command('change-delivery', inboxKey(keys, cohort), copy.id, '', ...args));
  if (copy.note) {
    const highest = Math.max(copy.note.highest, ...numbers);
    await change(JSON.stringify({ ...copy.note, highest, pages: encodeNumbers(numbers) }));
    return;
  }
  const {
    number: _number,
    stamp,
    latest: _latest,
    idsBefore: _ids,
    bytesBefore: _bytes,
    ...listed
  } = copy.entry;
  await change('', JSON.stringify(listed), copy.openedAt, 0, stamp);
}
