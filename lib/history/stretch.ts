// A *stretch* is the run of change sets that leads from an earlier version to the live one.

import { decodeNumbers, hasNumber } from '../blocks/bucket-lists.js';
import { type ChangeKind, forEachChange } from '../blocks/changes.js';
import { inBatches } from '../contract/batches.js';
import { quoted } from '../contract/errors.js';
import { sum } from '../contract/figures.js';
import type { CohortRecord } from '../core/record.js';
import { readChangeBlocks } from '../store/change-blocks.js';
import type { ReadStore } from '../store/store.js';
import type { ChangeSet } from './entries.js';
import { historyPart } from './entries.js';
import { changesKey } from './keys.js';
import { HistoryTooShort, type MemberChange, type Since } from './schema.js';
import { countStored, FIELDS_A_PAGE, readChangeSets } from './store.js';

const KEYS_AT_ONCE = 32;
const BYTES_AT_ONCE = 64 * 1024;

export interface NetChange {
  readonly members: Map<string, MemberChange['change']>;
  readonly overrides: Set<string>;
}

export class Stretch {
  readonly cohort: string;
  /** Newest first. */
  readonly sets: readonly ChangeSet[];
  /** The version at which it starts. */
  readonly since: number;
  readonly #store: ReadStore;

  constructor(store: ReadStore, { cohort, lastModified }: CohortRecord, sets: readonly ChangeSet[]) {
    this.cohort = cohort;
    this.sets = sets;
    this.since = sets.at(-1)?.from.version ?? lastModified!;
    this.#store = store;
  }

  /** Those in which anything changed. */
  get buckets(): number[] {
    return [...new Set(this.sets.flatMap(({ buckets }) => decodeNumbers(buckets)))].sort((a, b) => a - b);
  }

  /** An id that left and came back is not in it. */
  async netChange(bucket: number): Promise<NetChange> {
    const net = addChanges([]);
    for await (const [, blocks] of this.read(bucket)) addChanges(blocks, net);
    return net;
  }

  async contentFlips(bucket: number): Promise<string[]> {
    return contentFlipsOf(await this.netChange(bucket));
  }

  /** Each bucket's in turn. Small ones share a round trip. */
  async *netChanges(buckets: readonly number[]): AsyncGenerator<[bucket: number, change: NetChange]> {
    const bytesABucket = sum(this.sets.map(({ bytes }) => bytes)) / this.buckets.length;
    const atOnce = Math.max(1, Math.floor(Math.min(BYTES_AT_ONCE / bytesABucket, KEYS_AT_ONCE)));
    for (const some of inBatches(buckets, atOnce)) {
      const changes = await Promise.all(some.map((bucket) => this.netChange(bucket)));
      for (const [index, bucket] of some.entries()) yield [bucket, changes[index]!];
    }
  }

  /** One bucket of each change set that has it, newest first. It throws at one that is lost. */
  async *read(bucket: number): AsyncGenerator<[ChangeSet, Buffer[]]> {
    const store = this.#store;
    const sets = this.sets.filter(({ buckets }) => hasNumber(buckets, bucket));
    for (const some of inBatches(sets, KEYS_AT_ONCE)) {
      const read = await Promise.all(
        some.map(({ id }) => readChangeBlocks(store, changesKey(store.keys, this.cohort, id, bucket))),
      );
      for (const [index, set] of some.entries()) {
        if (!read[index]) throw changesLost(this.cohort, set);
        yield [set, read[index]];
      }
    }
  }
}

/** Two changes of one id cancel out. */
export function addChanges(
  blocks: readonly Buffer[],
  net: NetChange = { members: new Map(), overrides: new Set() },
): NetChange {
  forEachChange(blocks, (kind: ChangeKind, bytes, start, end) => {
    const id = bytes.toString('utf8', start, end);
    if (kind === 'overridden') {
      if (!net.overrides.delete(id)) net.overrides.add(id);
    } else if (!net.members.delete(id)) net.members.set(id, kind);
  });
  return net;
}

/** The ids that joined or left the content, which is wherever exactly one of members and overrides changed. */
export function contentFlipsOf({ members, overrides }: NetChange): string[] {
  return [...members.keys(), ...overrides].filter((id) => members.has(id) !== overrides.has(id));
}

/** The change sets in reach, newest first. Whether their keys are still there is not checked. */
export async function* walkBack(store: ReadStore, record: CohortRecord): AsyncGenerator<ChangeSet> {
  const { reach = 0, next = 0 } = historyPart.of(record) ?? {};
  let version = record.lastModified;
  // Most cursors are a promotion or two behind.
  for (let end = next, count = 4; end > reach; end -= count, count = FIELDS_A_PAGE) {
    const start = Math.max(end - count, reach);
    const page = await readChangeSets(store, record.cohort, start, end);
    for (let number = end - 1; number >= start; number--) {
      const set = page.get(number);
      if (!set || set.version !== version) return;
      yield set;
      version = set.from.version;
    }
  }
}

/** From a version or a time, and by default from the version before the live one. It is whole, or this throws. */
export async function stretchSince(
  store: ReadStore,
  record: CohortRecord,
  since: Since | undefined,
): Promise<Stretch> {
  const { cohort } = record;
  const sets: ChangeSet[] = [];
  const isReached = ({ version, time }: { version: number; time: number }): boolean => {
    if (since === undefined) return sets.length === 1;
    return typeof since === 'number' ? version === since : time <= Date.parse(since);
  };

  let at = {
    version: record.lastModified!,
    time: liveSince(record),
  };
  if (isReached(at)) return new Stretch(store, record, sets);
  for await (const set of walkBack(store, record)) {
    sets.push(set);
    at = set.from;
    if (isReached(at)) break;
  }
  const lost = sets[await countStored(store, cohort, sets)];
  if (lost) throw changesLost(cohort, lost);
  if (isReached(at)) return new Stretch(store, record, sets);
  if (typeof since === 'number' && since > at.version) throw noSuchVersion(cohort, since, at.version);
  const wanted = since === undefined ? 'beyond its live version' : `to ${since}`;
  throw new HistoryTooShort(
    `The history of cohort ${quoted(cohort)} does not reach back ${wanted}.`,
    at.version,
  );
}

export function noSuchVersion(cohort: string, version: number, oldest: number): HistoryTooShort {
  return new HistoryTooShort(`Cohort ${quoted(cohort)} has no version ${version} in its history.`, oldest);
}

function liveSince(record: CohortRecord): number {
  return historyPart.of(record)?.newest?.entry.time ?? record.lastModified!;
}

function changesLost(cohort: string, { version }: ChangeSet): HistoryTooShort {
  return new HistoryTooShort(
    `The changes that led to version ${version} of cohort ${quoted(cohort)} are lost, or have just aged out.`,
    version,
  );
}
