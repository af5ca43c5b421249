// The list of erased ids: one hash, with a field for each bucket.

import { ErasedIds, type IdSieve, reviseEntries } from '../blocks/erased-ids.js';
import { BUCKETS } from '../blocks/hash.js';
import { inBatches } from '../contract/batches.js';
import { CohortSyncError } from '../contract/errors.js';
import { formatCount } from '../contract/figures.js';
import { command } from '../redis/commands.js';
import { Keys } from '../store/keys.js';
import { type Store } from '../store/store.js';
import { swapFields } from '../store/swap.js';
import { type ListHead, NO_LIST, nextRevision, typeOn } from './list-head.js';
import { MAX_ERASED } from './schema.js';

const BYTES_AT_ONCE = 256 * 1024;
/** When the list is full, this many buckets come to about as many bytes as one read should carry. */
const BUCKETS_AT_ONCE = 2;
const READS_AT_ONCE = 8;

export interface ErasureList {
  readonly head: ListHead;
  readonly ids: ErasedIds;
}

/** What a cohort's ids must be checked against. */
export interface Erasures {
  readonly head: ListHead;
  /** Absent when no id of its group type is erased. */
  readonly sieve: IdSieve | undefined;
}

/** One process refreshes many cohorts, and so reads a bucket again only once it has changed. */
let cached: (ErasureList & { readonly key: string }) | undefined;

export async function readListHead({ redis, keys }: Store): Promise<ListHead> {
  const stored = (await redis.call(command('hget', listKey(keys), 'head'))) as Buffer | null;
  return stored ? JSON.parse(stored.toString()) : NO_LIST;
}

export async function readErasures(store: Store, groupType: string): Promise<Erasures> {
  const head = await readListHead(store);
  const { scheme, caselessAt } = typeOn(head, groupType) ?? {};
  return {
    head,
    sieve: scheme && (await readList(store, head)).ids.sieveFor(groupType, caselessAt !== undefined),
  };
}

/**
 * For storing ids with no lease. An erasure may come and go between the reading of the list and the write, and
 * `purgeLate` must then take out what that missed.
 */
export async function keepingErasedOut<T>(
  store: Store,
  groupType: string,
  write: (sieve: IdSieve | undefined) => Promise<T>,
  purgeLate: (sieve: IdSieve) => Promise<void>,
): Promise<T> {
  const before = await readErasures(store, groupType);
  const written = await write(before.sieve);
  const after = await readErasures(store, groupType);
  if (after.sieve && after.head.revision !== before.head.revision) await purgeLate(after.sieve);
  return written;
}

export async function readList({ redis, keys, location }: Store, head: ListHead): Promise<ErasureList> {
  const key = JSON.stringify([
    location.endpoint.host,
    location.endpoint.port,
    location.endpoint.db,
    listKey(keys),
  ]);
  const known = cached?.key === key ? cached : undefined;
  const isKnown = (bucket: number): boolean => head.changed[bucket] === (known?.head.changed[bucket] ?? 0);
  const wanted = BUCKETS.filter((bucket) => !isKnown(bucket) && head.changed[bucket]! > 0);
  if (known && BUCKETS.every(isKnown)) return { head, ids: known.ids };

  const buckets = BUCKETS.map((bucket) => (isKnown(bucket) && known?.ids.buckets[bucket]) || Buffer.alloc(0));
  for (const some of inBatches(wanted, BUCKETS_AT_ONCE * READS_AT_ONCE)) {
    const reads = inBatches(some, BUCKETS_AT_ONCE).map((few) =>
      command('hmget', listKey(keys), ...few.map(fieldOf)),
    );
    for (const [at, entries] of ((await redis.send(reads)) as (Buffer | null)[][]).flat().entries()) {
      if (!entries)
        throw new CohortSyncError(
          'RedisUnavailable',
          'Redis lost the list of erased ids while it was being read.',
        );
      buckets[some[at]!] = entries;
    }
  }
  cached = { key, head, ids: new ErasedIds(buckets) };
  return cached;
}

export interface ListChange {
  readonly change: 'add' | 'remove';
  readonly entries: readonly Buffer[];
  /** Throws if the change may not be made to this list. */
  readonly check: (head: ListHead) => void;
  /** Is given each head that is about to be written, and the list as it will be. */
  readonly note: (head: ListHead, ids: ErasedIds) => ListHead;
}

/** Gives the number of entries that it added or removed. They are on the replicas when it resolves. */
export async function changeList(
  store: Store,
  { change, entries, check, note }: ListChange,
): Promise<number> {
  const byBucket = BUCKETS.map((): Buffer[] => []);
  for (const entry of entries) byBucket[entry[0]!]!.push(entry);

  for (let changed = 0; ; ) {
    let list = await readList(store, await readListHead(store));
    check(list.head);
    const after = list.ids.buckets.map((bucket, at) => reviseEntries(bucket, byBucket[at]!, change));
    if (new ErasedIds(after).count > MAX_ERASED) throw listIsFull();

    const due = BUCKETS.filter((bucket) => after[bucket]!.length !== list.ids.buckets[bucket]!.length);
    do {
      const some = due.splice(
        0,
        Math.max(1, Math.floor(BYTES_AT_ONCE / (after[due[0] ?? 0]!.length + 1024))),
      );
      const ids = new ErasedIds(
        list.ids.buckets.map((bucket, at) => (some.includes(at) ? after[at]! : bucket)),
      );
      const head = note(nextRevision(list.head, Date.now(), some), ids);
      if (!(await swapList(store, list.head, { head, ids }, some))) break;
      changed += Math.abs(ids.count - list.ids.count);
      list = { head, ids };
      if (due.length === 0) return changed;
    } while (due.length > 0);
  }
}

function swapList(
  store: Store,
  read: ListHead,
  { head, ids }: ErasureList,
  buckets: number[],
): Promise<boolean> {
  const fields = buckets.map((bucket) => [fieldOf(bucket), ids.buckets[bucket]!]);
  return swapFields(store, listKey(store.keys), {
    expected: { revision: read.revision || undefined },
    changed: { revision: head.revision, head: JSON.stringify(head), ...Object.fromEntries(fields) },
  });
}

function fieldOf(bucket: number): string {
  return `bucket:${bucket}`;
}

function listIsFull(): CohortSyncError {
  return new CohortSyncError(
    'WrongState',
    `The list of erased ids would pass its limit of ${formatCount(MAX_ERASED)}. Unerase ids that no source has any more.`,
  );
}

function listKey({ prefix }: Keys): string {
  return `${prefix}:erased`;
}
