// A derived version shares the buckets that it did not change. A bucket is named `<owner>:<number>`, after
// the version that wrote it, and is doomed once no version names it.
import { decodeLabels } from '../blocks/bucket-lists.js';
import { BUCKETS } from '../blocks/hash.js';
import { decodeManifest, emptyManifest, filledBuckets } from '../blocks/manifest.js';
import type { CohortRecord, StoredVersion } from './record.js';
import type { Version } from './version.js';

export function isDerived({ owners }: Readonly<Version>): boolean {
  return owners !== undefined;
}

/** The buckets that a version uses. A version that is still being written may have any. */
export function bucketsNamedBy(
  id: string,
  { manifest, overrides = '', owners }: Readonly<Version>,
): string[] {
  const ownerOf = decodeLabels(owners);
  const filled = (encoded: string): number[] => filledBuckets(decodeManifest(encoded));
  const buckets = manifest === undefined ? BUCKETS : new Set([...filled(manifest), ...filled(overrides)]);
  return [...buckets].map((bucket) => `${ownerOf.get(bucket) ?? id}:${bucket}`);
}

/** A version without the buckets that it shares with the live one. The live version itself keeps them all. */
export function apartFromLive(record: CohortRecord, version: StoredVersion): StoredVersion {
  const { live } = record;
  if (live === undefined || live === version.version || !version.owners?.size) return version;
  const ofLive = decodeLabels(record.versions[live]!.owners);
  const manifest = emptyManifest().map((none, bucket) =>
    version.owners!.get(bucket) === (ofLive.get(bucket) ?? live) ? none : version.manifest[bucket]!,
  );
  return { ...version, manifest };
}

/** Which of an owner's buckets the record still answers for: a version needs them, or a sweep will unlink them. */
export function listedBuckets(record: CohortRecord, owner: string): (bucket: number) => boolean {
  const { versions, doomed, doomedBuckets = [] } = record;
  if (Object.hasOwn(versions, owner) || doomed.includes(owner)) return () => true;
  const named = [
    ...Object.entries(versions).flatMap(([id, version]) => bucketsNamedBy(id, version)),
    ...doomedBuckets,
  ];
  const own = new Set(named.filter((name) => name.startsWith(owner)));
  return (bucket) => own.has(`${owner}:${bucket}`);
}
