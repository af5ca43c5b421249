// Reading a cohort's history with plain commands, which a read-only user may send.

import { decodeNumbers } from '../blocks/bucket-lists.js';
import { inBatches, inBatchesByBytes } from '../contract/batches.js';
import { command } from '../redis/commands.js';
import type { ReadStore } from '../store/store.js';
import {
  type ChangeSet,
  type ChangeSetKeys,
  changeSetField,
  type Entry,
  entryField,
  pastField,
} from './entries.js';
import { changesKey } from './keys.js';

export const FIELDS_A_PAGE = 100;
const KEYS_AT_ONCE = 256;

/** Those that are there, of the promotions numbered from `start` up to `end`. */
export function readEntries(
  store: ReadStore,
  cohort: string,
  start: number,
  end: number,
): Promise<Map<number, Entry>> {
  return readNumbered(store, cohort, entryField, start, end);
}

export function readPast(
  store: ReadStore,
  cohort: string,
  start: number,
  end: number,
): Promise<Map<number, Entry>> {
  return readNumbered(store, cohort, pastField, start, end);
}

export function readChangeSets(
  store: ReadStore,
  cohort: string,
  start: number,
  end: number,
): Promise<Map<number, ChangeSet>> {
  return readNumbered(store, cohort, changeSetField, start, end);
}

export function changeSetKeys(
  { keys }: ReadStore,
  cohort: string,
  { id, buckets }: ChangeSetKeys,
  only?: ReadonlySet<number>,
): string[] {
  return decodeNumbers(buckets)
    .filter((bucket) => only?.has(bucket) ?? true)
    .map((bucket) => changesKey(keys, cohort, id, bucket));
}

export async function isChangeSetStored(
  store: ReadStore,
  cohort: string,
  set: ChangeSetKeys,
): Promise<boolean> {
  const keys = changeSetKeys(store, cohort, set);
  const found = await Promise.all(keys.map((key) => store.redis.call(command('exists', key))));
  return found.every((reply) => Number(reply) === 1);
}

/** How many of these are stored, up to the first that is not. Small ones share a round trip. */
export async function countStored(
  store: ReadStore,
  cohort: string,
  sets: readonly ChangeSet[],
): Promise<number> {
  let count = 0;
  for (const some of inBatchesByBytes(sets, KEYS_AT_ONCE, ({ buckets }) => decodeNumbers(buckets).length)) {
    const lost = (await Promise.all(some.map((set) => isChangeSetStored(store, cohort, set)))).indexOf(false);
    if (lost >= 0) return count + lost;
    count += some.length;
  }
  return count;
}

async function readNumbered<T>(
  { redis, keys }: ReadStore,
  cohort: string,
  fieldOf: (number: number) => string,
  start: number,
  end: number,
): Promise<Map<number, T>> {
  const found = new Map<number, T>();
  const wanted = Array.from({ length: end - start }, (_, index) => start + index);
  for (const numbers of inBatches(wanted, FIELDS_A_PAGE)) {
    const reply = await redis.call(command('hmget', keys.record(cohort), ...numbers.map(fieldOf)));
    for (const [index, value] of (reply as (Buffer | null)[]).entries())
      if (value) found.set(numbers[index]!, JSON.parse(value.toString()));
  }
  return found;
}
