import { blockBuffers } from '../blocks/block.js';
import type { StoredIds } from '../blocks/codec.js';
import { asStored } from '../blocks/codec.js';
import { type BucketDiff, diffStored, NO_CHANGE } from '../blocks/diff.js';
import { sameIds } from '../blocks/manifest.js';
import type { StoredVersion } from '../core/record.js';
import { readBucket, readStoredBucket } from './buckets.js';
import { readingAhead } from './read-buckets.js';
import type { Store } from './store.js';

export interface Versions {
  readonly from: StoredVersion;
  readonly to: StoredVersion;
}

/**
 * Diffs two versions, giving one result for each of `buckets`. Where the old version's size is known, nobody
 * needs `before`, and a bucket that the manifests show to be unchanged is not read. The next bucket is read
 * and compared while the caller works on this one.
 */
export async function* compareBuckets(
  store: Store,
  { from, to }: Versions,
  buckets: readonly number[],
  scanCount: number,
): AsyncGenerator<BucketDiff> {
  const mustRead = (bucket: number): boolean => {
    const old = from.manifest[bucket]!;
    if (from.flipped?.manifest[bucket]!.ids) return true;
    return (from.size === undefined && old.ids > 0) || !sameIds(old, to.manifest[bucket]!);
  };
  const read = async (version: StoredVersion, bucket: number): Promise<StoredIds> =>
    version.flipped
      ? asStored(await readBucket(store, version, bucket, scanCount))
      : readStoredBucket(store, version, bucket, scanCount);
  // The two versions are read in turn, so the larger says how much the server is asked for at once.
  const wanted = buckets.filter(mustRead).map((bucket) => ({
    bucket,
    version: from.manifest[bucket]!.storedBytes > to.manifest[bucket]!.storedBytes ? from : to,
  }));
  const diffs = readingAhead(wanted, scanCount, async ({ bucket }) => {
    const [old, current] = [await read(from, bucket), await read(to, bucket)];
    const diff = diffStored(old, current);
    for (const block of [...old.blocks, ...current.blocks]) blockBuffers.giveBack(block);
    return diff;
  });
  try {
    for (const bucket of buckets) yield mustRead(bucket) ? (await diffs.next()).value! : NO_CHANGE;
  } finally {
    await diffs.return();
  }
}
