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
 * needs `before`, and a bucket that the manifests show to be unchanged is not read.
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
  const wanted = buckets
    .filter(mustRead)
    .flatMap((bucket) => [from, to].map((version) => ({ version, bucket })));
  const reader = readingAhead(wanted, scanCount, async ({ version, bucket }) =>
    version.flipped
      ? asStored(await readBucket(store, version, bucket, scanCount))
      : readStoredBucket(store, version, bucket, scanCount),
  );
  const next = async (): Promise<StoredIds> => (await reader.next()).value!;
  const compareNext = async (): Promise<BucketDiff> => {
    const [old, current] = [await next(), await next()];
    const diff = diffStored(old, current);
    for (const block of [...old.blocks, ...current.blocks]) blockBuffers.giveBack(block);
    return diff;
  };
  try {
    for (const bucket of buckets) yield mustRead(bucket) ? await compareNext() : NO_CHANGE;
  } finally {
    await reader.return();
  }
}
