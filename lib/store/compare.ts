import { type BucketDiff, diffIds, NO_CHANGE, type PackedIds } from '../blocks/diff.js';
import { sameIds } from '../blocks/manifest.js';
import type { StoredVersion } from '../core/record.js';
import { readBuckets } from './read-buckets.js';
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
  const reader = readBuckets(store, wanted, scanCount);
  const next = async (): Promise<PackedIds> => (await reader.next()).value!;
  try {
    for (const bucket of buckets) yield mustRead(bucket) ? diffIds(await next(), await next()) : NO_CHANGE;
  } finally {
    await reader.return();
  }
}
