// Reading an inbox only to show it, with the commands of a read-only user. Its parts may be a moment apart.

import { command } from '../../redis/commands.js';
import { readClock } from '../../store/glance.js';
import type { ReadStore } from '../../store/store.js';
import { inboxKey } from '../keys.js';
import type { Delivery } from './delivery.js';
import { HEAD_FIELDS, headOf, type InboxHead, inboxEntryField } from './inbox.js';

export async function glanceAtInbox(
  store: ReadStore,
  cohort: string,
): Promise<{ head: InboxHead; deliveries: Delivery[] }> {
  const [values, now] = await Promise.all([
    readFields(store, cohort, HEAD_FIELDS),
    readClock(store, inboxKey(store.keys, cohort)),
  ]);
  const noted = String(values.at(-1) ?? '').match(/[\da-f]+/g) ?? [];
  const [oldest, ...notes] = await readFields(store, cohort, [
    inboxEntryField(headOf(now, null, values).done),
    ...noted.map((id) => `delivery:${id}`),
  ]);
  const head = headOf(now, oldest, values);
  return {
    head: head.next > head.done ? head : { ...head, oldest: undefined },
    deliveries: notes.flatMap((note) => (note ? [JSON.parse(String(note))] : [])),
  };
}

export async function hasWaitingPushes(store: ReadStore, cohort: string): Promise<boolean> {
  const [done, next] = await readFields(store, cohort, ['done', 'next']);
  return Number(String(next ?? 0)) > Number(String(done ?? 0));
}

async function readFields(
  { redis, keys }: ReadStore,
  cohort: string,
  fields: readonly string[],
): Promise<(Buffer | null)[]> {
  return (await redis.call(command('hmget', inboxKey(keys, cohort), ...fields))) as (Buffer | null)[];
}
