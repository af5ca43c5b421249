import { BLOCK_BYTES, blockBuffers } from '../blocks/block.js';
import type { StoredIds } from '../blocks/codec.js';
import { decodeIds } from '../blocks/codec.js';
import { NO_IDS, type PackedIds } from '../blocks/diff.js';
import { BUCKETS } from '../blocks/hash.js';
import { filledBuckets } from '../blocks/manifest.js';
import { flipIds } from '../blocks/revise.js';
import { collectBlocks } from '../blocks/scanned-blocks.js';
import { inBatches, inBatchesByBytes } from '../contract/batches.js';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { sum } from '../contract/figures.js';
import { bucketSetsOf } from '../core/content.js';
import type { CohortRecord, StoredVersion } from '../core/record.js';
import { apartFromLive } from '../core/sharing.js';
import { command } from '../redis/commands.js';
import type { BucketName } from './keys.js';
import { scanSet } from './scan.js';
import type { ReadStore, Store } from './store.js';

/** A slot migration in mid-scan voids the cursor, so one short scan does not prove damage. */
const SCAN_ATTEMPTS = 3;
const KEYS_MEASURED_AT_ONCE = 256;
/** A set of up to 64 blocks is freed on the spot, and a larger one in the background. */
const MOST_BYTES_FREED_BY_AN_UNLINK = 64 * BLOCK_BYTES;
const BYTES_FREED_AT_ONCE = 16 * MOST_BYTES_FREED_BY_AN_UNLINK;

export class DamagedVersion extends CohortSyncError {
  readonly version: string;

  constructor({ cohort, version }: BucketName) {
    super(
      'DataDamaged',
      `A stored version of cohort ${quoted(cohort)} is incomplete: it was evicted, lost or has just been ` +
        'replaced. Try again; a sync rebuilds a damaged cohort.',
    );
    this.version = version;
  }
}

/** The ids of one bucket, checked against the manifest. */
export async function readBucket(
  store: ReadStore,
  version: StoredVersion,
  bucket: number,
  scanCount: number,
): Promise<PackedIds> {
  const { flipped, ...plain } = version;
  if (flipped) {
    const read = (part: StoredVersion): Promise<PackedIds> => readBucket(store, part, bucket, scanCount);
    return flipIds(await read(plain), await read(flipped));
  }
  const stored = await readStoredBucket(store, version, bucket, scanCount);
  if (stored.count === 0) return NO_IDS;
  const ids = decodeIds(stored);
  for (const block of stored.blocks) blockBuffers.giveBack(block);
  return ids;
}

/** The blocks of one bucket, checked against the manifest. */
export async function readStoredBucket(
  store: ReadStore,
  version: Omit<StoredVersion, 'flipped'>,
  bucket: number,
  scanCount: number,
): Promise<StoredIds> {
  const summary = version.manifest[bucket]!;
  if (summary.blocks === 0) return { blocks: [], count: 0, bytes: 0 };
  for (let attempt = 0; attempt < SCAN_ATTEMPTS; attempt++) {
    const ids = await collectBlocks(scanSet(store, store.keys.bucket(version, bucket), scanCount), summary);
    if (ids) return ids;
  }
  throw new DamagedVersion(version);
}

/** Whether each bucket has as many blocks as it should. */
export async function isWhole({ redis, keys }: Store, version: StoredVersion): Promise<boolean> {
  const buckets = filledBuckets(version.manifest);
  const counts = await redis.send(buckets.map((bucket) => command('scard', keys.bucket(version, bucket))));
  return buckets.every((bucket, index) => counts[index] === version.manifest[bucket]!.blocks);
}

/** As `isWhole`, for a version's members and its overrides. */
export async function isVersionWhole(store: Store, record: CohortRecord, id: string): Promise<boolean> {
  for (const part of bucketSetsOf(record, id)) if (!(await isWhole(store, part))) return false;
  return true;
}

/**
 * As `isVersionWhole`, for a request that has counted the live version's buckets. Those that the two share need only
 * be there still: they lose single blocks only if their shard goes back, which its generation shows.
 */
export async function isWholeBesideLive(store: Store, record: CohortRecord, id: string): Promise<boolean> {
  for (const part of bucketSetsOf(record, id)) {
    const own = apartFromLive(record, part);
    const shared = filledBuckets(part.manifest)
      .filter((bucket) => own.manifest[bucket]!.blocks === 0)
      .map((bucket) => store.keys.bucket(part, bucket));
    const counts = await store.redis.sendTogether(shared, (some) => command('exists', ...some));
    if (sum(counts as number[]) < shared.length || !(await isWhole(store, own))) return false;
  }
  return true;
}

export async function removeTtls({ redis, keys }: Store, version: StoredVersion): Promise<void> {
  await redis.send(
    filledBuckets(version.manifest).map((bucket) => command('persist', keys.bucket(version, bucket))),
  );
}

/** Every key that a version may have, whether or not its manifest was ever written. */
export function bucketKeys({ keys }: Store, name: BucketName): string[] {
  return BUCKETS.map((bucket) => keys.bucket(name, bucket));
}

/** Measures the keys first, so that many small ones share a round trip and large ones do not stall the server. */
export async function unlinkKeys(store: Store, keys: readonly string[]): Promise<void> {
  for (const some of inBatches(keys, KEYS_MEASURED_AT_ONCE)) {
    const sizes = await measureEach(store, some);
    const found = some.map((key, at) => ({ key, size: sizes[at]! })).filter((_, at) => sizes[at] !== null);
    const freedAtOnce = ({ size }: { size: number }): number => Math.min(size, MOST_BYTES_FREED_BY_AN_UNLINK);
    for (const batch of inBatchesByBytes(found, BYTES_FREED_AT_ONCE, freedAtOnce))
      await store.redis.send(batch.map(({ key }) => command('unlink', key)));
  }
}

export interface Usage {
  readonly keys: number;
  readonly bytes: number;
}

/** How many of these keys exist, and the server's estimate of their memory. */
export async function measureKeys(store: Store, keys: readonly string[]): Promise<Usage> {
  const sizes = (await measureEach(store, keys)).filter((size) => size !== null);
  return { keys: sizes.length, bytes: sum(sizes) };
}

/** Null for a key that does not exist. */
export async function measureEach({ redis }: Store, keys: readonly string[]): Promise<(number | null)[]> {
  const replies = await redis.send(keys.map((key) => ({ key, name: 'memory', args: ['usage', key] })));
  return replies as (number | null)[];
}
