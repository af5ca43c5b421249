// A cohort's inbox: a hash with an entry for each complete delivery, numbered in order of arrival.

import { decodeNumbers } from '../../blocks/bucket-lists.js';
import { inBatchesByBytes } from '../../contract/batches.js';
import { type Command, command } from '../../redis/commands.js';
import { readChangeBlocks } from '../../store/change-blocks.js';
import { cohortsIn } from '../../store/registry.js';
import type { ReadStore, Store } from '../../store/store.js';
import { inboxesKey, inboxKey, pageKey } from '../keys.js';
import type { InboxReading } from '../rules.js';
import { PUSH_LIMITS } from '../schema.js';
import { inboxScripts } from '../scripts.js';
import { type Delivery, STAMPS_A_MS } from './delivery.js';

const HEAD = [
  'revision',
  'applied',
  'list',
  'listOpenedAt',
  'born',
  'first',
  'done',
  'next',
  'ids',
  'bytes',
] as const;
export const HEAD_FIELDS: readonly string[] = [...HEAD, 'noted'];
const BYTES_AT_ONCE = 256 * 1024;
const PAGES_AT_ONCE = 64;
export const ENTRIES_AT_ONCE = 100;

/**
 * Entries are kept from number `first` up to `next`, and wait from `done` on. `ids` and `bytes` count all that has
 * ever come, and `born` tells this inbox from one that is made after it.
 */
export interface InboxHead extends InboxReading, Readonly<Record<(typeof HEAD)[number], number>> {
  /** The server's time, in the unit of stamps. */
  readonly now: number;
  /** The oldest entry that has not been applied. */
  readonly oldest: Omit<InboxEntry, 'number'> | undefined;
}

export interface InboxEntry extends Pick<Delivery, 'nonce' | 'isList' | 'pages' | 'ids' | 'bytes'> {
  readonly id: string;
  readonly number: number;
  readonly stamp: number;
  /** When the sender made its changes, and the highest such time of all entries up to this one. */
  readonly time: number;
  readonly latest: number;
  readonly idsBefore: number;
  readonly bytesBefore: number;
}

/** Whether an entry that has been applied need no longer be remembered. Its pages may then go at any moment. */
export function isForgettable(head: InboxHead, { stamp, number, bytesBefore }: InboxEntry): boolean {
  return (
    head.now - stamp > PUSH_LIMITS.rememberedMs * STAMPS_A_MS ||
    head.done - number > PUSH_LIMITS.rememberedDeliveries ||
    (head.oldest?.bytesBefore ?? head.bytes) - bytesBefore > PUSH_LIMITS.rememberedBytes
  );
}

export async function readInbox(store: Store, cohort: string): Promise<InboxHead> {
  return (await readInboxes(store, [cohort]))[0]!;
}

export async function readInboxes({ redis, keys }: Store, cohorts: readonly string[]): Promise<InboxHead[]> {
  const reads = cohorts.map((cohort) =>
    inboxScripts.command('read-inbox', inboxKey(keys, cohort), ...HEAD_FIELDS),
  );
  return (await redis.send(reads)).map((reply) => {
    const [[seconds, micros], oldest, values] = reply as [Buffer[], Buffer | null, (Buffer | null)[]];
    return headOf(numberOf(seconds) * 1000 * STAMPS_A_MS + numberOf(micros), oldest, values);
  });
}

/** From the values of `HEAD_FIELDS`. */
export function headOf(
  now: number,
  oldest: Buffer | null | undefined,
  values: readonly (Buffer | null)[],
): InboxHead {
  return {
    ...(Object.fromEntries(HEAD.map((name, at) => [name, numberOf(values[at])])) as unknown as InboxHead),
    holdsIds: numberOf(values[0]) > 0 || Boolean(values[HEAD.length]?.length),
    now,
    oldest: oldest ? JSON.parse(oldest.toString()) : undefined,
  };
}

function numberOf(value: Buffer | null | undefined): number {
  return Number(value?.toString() ?? 0);
}

/** The nonce under which the inbox has a delivery, if it has. */
export async function findListed(
  { redis, keys }: Store,
  cohort: string,
  id: string,
): Promise<string | undefined> {
  return (
    (await redis.call(command('hget', inboxKey(keys, cohort), `id:${id}`))) as Buffer | null
  )?.toString();
}

/** Those that are still there, of the entries numbered from `start` up to `end`. */
export async function readInboxEntries(
  { redis, keys }: Store,
  cohort: string,
  start: number,
  end: number,
): Promise<InboxEntry[]> {
  const fields = Array.from({ length: end - start }, (_, at) => inboxEntryField(start + at));
  if (fields.length === 0) return [];
  const values = (await redis.call(command('hmget', inboxKey(keys, cohort), ...fields))) as (Buffer | null)[];
  return values.flatMap((value, at) =>
    value ? [{ ...JSON.parse(value.toString()), number: start + at }] : [],
  );
}

/** Newest first. */
export async function* walkInbox(store: Store, cohort: string): AsyncGenerator<InboxEntry> {
  const { first, next } = await readInbox(store, cohort);
  for (let end = next; end > first; end -= ENTRIES_AT_ONCE)
    yield* (await readInboxEntries(store, cohort, Math.max(end - ENTRIES_AT_ONCE, first), end)).reverse();
}

export function inboxEntryField(number: number): string {
  return `entry:${number}`;
}

export function pageKeys(store: Store, cohort: string, { id, nonce, pages }: InboxEntry): string[] {
  return decodeNumbers(pages).map((page) => pageKey(store, cohort, id, nonce, page));
}

/** Each page of each entry in turn, or undefined for one that is lost. Small ones share a round trip. */
export async function* readPages(
  store: Store,
  cohort: string,
  entries: readonly InboxEntry[],
): AsyncGenerator<[InboxEntry, Buffer[] | undefined]> {
  const pages = entries.flatMap((entry) =>
    pageKeys(store, cohort, entry).map((key, _, all) => ({ entry, key, bytes: entry.bytes / all.length })),
  );
  for (const some of inBatchesByBytes(pages, BYTES_AT_ONCE, ({ bytes }) => bytes, PAGES_AT_ONCE)) {
    const read = await Promise.all(some.map(({ key }) => readChangeBlocks(store, key)));
    for (const [at, { entry }] of some.entries()) yield [entry, read[at]];
  }
}

/** Whether the caller must start a reconcile. If so, nobody else is told to until that begins, or for `forMs`. */
export async function claimInbox({ redis, keys }: Store, cohort: string, forMs: number): Promise<boolean> {
  return (
    (await redis.call(inboxScripts.command('claim-inbox', inboxKey(keys, cohort), Math.ceil(forMs)))) === 1
  );
}

/** Gives up the claim on the inbox, so that any push from now on starts another reconcile. */
export function releaseClaim({ keys }: Store, cohort: string): Command {
  return command('hdel', inboxKey(keys, cohort), 'claimed');
}

/** Of the latest push that had members with no usable id: how many, and when it came. */
export interface Skipped {
  readonly members: number;
  readonly stamp: number;
}

export async function noteSkipped({ redis, keys }: Store, cohort: string, skipped: Skipped): Promise<void> {
  await redis.callReplicated(
    command('hset', inboxKey(keys, cohort), 'skipped', JSON.stringify(skipped)),
    () => true,
  );
}

export async function readSkipped({ redis, keys }: Store, cohort: string): Promise<Skipped | undefined> {
  const text = (await redis.call(command('hget', inboxKey(keys, cohort), 'skipped'))) as Buffer | null;
  return text ? JSON.parse(text.toString()) : undefined;
}

/** The cohorts that take pushes. */
export function listInboxes(store: ReadStore): Promise<string[]> {
  return cohortsIn(store, inboxesKey(store.keys));
}
