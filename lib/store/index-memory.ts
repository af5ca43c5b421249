// What the index takes in Redis. It is worked out from what a few keys hold, as a read-only user may not ask MEMORY USAGE.

import { decodeIds } from '../blocks/codec.js';
import { forEachId } from '../blocks/diff.js';
import { filledBuckets } from '../blocks/manifest.js';
import { sum } from '../contract/figures.js';
import { type CohortRecord, type StoredVersion, storedVersion } from '../core/record.js';
import { command } from '../redis/commands.js';
import type { ShardMemory } from './memory.js';
import { scanSet } from './scan.js';
import type { ReadStore } from './store.js';

const SAMPLE_IDS = 32;
const MOST_BUCKETS_SAMPLED = 12;
/** A code of one byte and a half can stand for a prefix of 32 bytes and a digit. */
const MOST_DECODED_FROM_A_BYTE = 18;
/** The servers' defaults, past which a set becomes a hash table. */
const MOST_PACKED = { integers: 512, texts: 128, textBytes: 64 };

export type Engine = Pick<ShardMemory, 'packsSets' | 'embedsKeys'>;
type IndexOwner = Pick<CohortRecord, 'cohort' | 'groupType'>;

/** A cohort's share of the index. Each key is shared equally among the cohorts in it, so the shares add up to the whole. */
export async function estimateIndexBytes(
  store: ReadStore,
  engine: Engine,
  record: CohortRecord,
): Promise<number> {
  const live = storedVersion(record, record.live);
  const keys = await readKeys(store, record, await sampleIds(store, live));
  return live.size! * meanOf(keys.map((key) => keyBytes(engine, key.name, key.with) / key.with.length));
}

/** What it takes on average for one of these ids to be in the cohort, beside the other cohorts that it is in. */
export async function bytesAMembership(
  store: ReadStore,
  engine: Engine,
  record: IndexOwner,
  ids: readonly Buffer[],
): Promise<number> {
  const keys = await readKeys(store, record, ids.map(String));
  return meanOf(
    keys.map((key) => keyBytes(engine, key.name, key.with) - keyBytes(engine, key.name, key.without)),
  );
}

/** The cohorts in each id's key, with and without this one. */
function readKeys(
  { redis, keys }: ReadStore,
  { cohort, groupType }: IndexOwner,
  ids: readonly string[],
): Promise<{ name: string; with: string[]; without: string[] }[]> {
  return Promise.all(
    ids.map(async (id) => {
      const name = keys.memberPrefix(groupType) + id;
      const found = (await redis.call(command('smembers', name))) as Iterable<Buffer>;
      const without = Array.from(found, String).filter((other) => other !== cohort);
      return { name, with: [...without, cohort], without };
    }),
  );
}

/** One block of each bucket is enough. A version that has just been unlinked gives none. */
async function sampleIds(store: ReadStore, version: StoredVersion): Promise<string[]> {
  const filled = filledBuckets(version.manifest);
  const wanted = Math.min(Math.ceil((SAMPLE_IDS * filled.length) / version.size!), MOST_BUCKETS_SAMPLED);
  const ids: string[] = [];
  for (const block of await Promise.all(
    filled.slice(0, wanted).map((bucket) => anyBlock(store, version, bucket)),
  )) {
    if (!block) continue;
    const bytes = block.length * MOST_DECODED_FROM_A_BYTE;
    forEachId(decodeIds({ blocks: [block], count: 0, bytes }), (packed, start, end) => {
      ids.push(packed.toString('utf8', start, end));
    });
  }
  // A block is in the order of the export, which may be by age.
  const step = Math.ceil(ids.length / SAMPLE_IDS);
  return ids.filter((_, at) => at % step === 0);
}

async function anyBlock(
  store: ReadStore,
  version: StoredVersion,
  bucket: number,
): Promise<Buffer | undefined> {
  for await (const [block] of scanSet(store, store.keys.bucket(version, bucket), 1)) if (block) return block;
  return undefined;
}

/** The constants are the servers' own structures, and test/upkeep/memory.test.ts checks the sum against them. */
function keyBytes({ packsSets, embedsKeys }: Engine, name: string, cohorts: readonly string[]): number {
  if (cohorts.length === 0) return 0;
  const nameBytes = Buffer.byteLength(name);
  const entry = embedsKeys ? allocated(nameBytes + 20) + 12 : allocated(nameBytes + 4) + 60;

  const widths = cohorts.map(integerWidth);
  if (!widths.includes(0) && cohorts.length <= MOST_PACKED.integers)
    return entry + allocated(8 + cohorts.length * Math.max(...widths));
  const lengths = cohorts.map((cohort) => Buffer.byteLength(cohort));
  if (packsSets && cohorts.length <= MOST_PACKED.texts && Math.max(...lengths) <= MOST_PACKED.textBytes)
    return entry + allocated(7 + sum(lengths.map((length, at) => (widths[at] || length) + 2)));
  const slots = Math.max(4, 2 ** Math.ceil(Math.log2(cohorts.length)));
  return (
    entry + 56 + 10 * slots + sum(lengths.map((length) => allocated(length + 2) + (embedsKeys ? 0 : 32)))
  );
}

/** Zero for what Redis stores as text. */
function integerWidth(cohort: string): number {
  if (!/^(0|-?[1-9]\d{0,17})$/.test(cohort)) return 0;
  const size = Math.abs(Number(cohort));
  return size < 2 ** 15 ? 2 : size < 2 ** 31 ? 4 : 8;
}

/** The allocator has four sizes for each doubling. */
function allocated(bytes: number): number {
  const step = Math.max(8, 2 ** (Math.ceil(Math.log2(bytes)) - 3));
  return Math.ceil(bytes / step) * step;
}

function meanOf(values: readonly number[]): number {
  return sum(values) / (values.length || 1);
}
