// A version's content, which is its members before any override. lib/blocks/revise.ts explains the terms.
import { decodeManifest, filledBuckets } from '../blocks/manifest.js';
import { sum } from '../contract/figures.js';
import type { Formula } from '../contract/formula.js';
import { type CohortRecord, type StoredVersion, storedVersion, versionOf } from './record.js';

export function overridesOf(record: CohortRecord, id: string | undefined): StoredVersion {
  const manifest = decodeManifest(versionOf(record, id)?.overrides ?? '');
  return { ...storedVersion(record, id), manifest, size: 0, isOverrides: true };
}

/** A version's content: its members with the overrides undone. The manifest still describes the members. */
export function contentOf(record: CohortRecord, id: string | undefined): StoredVersion {
  const members = storedVersion(record, id);
  const { overrides, surplus = 0 } = versionOf(record, id) ?? {};
  if (!overrides) return members;
  const size = members.size === undefined ? undefined : members.size - surplus;
  return { ...members, size, flipped: overridesOf(record, id) };
}

export function contentDigestOf(record: CohortRecord, id: string | undefined): string | undefined {
  const version = versionOf(record, id);
  return version?.contentDigest ?? version?.digest;
}

/** The formula that the content comes from, if any. It is in the essence, so it outlasts the live version. */
export function formulaOf({ lastWhole }: CohortRecord): Formula | undefined {
  return lastWhole?.formula;
}

/** Every set of buckets that a version has. */
export function bucketSetsOf(record: CohortRecord, id: string | undefined): StoredVersion[] {
  return [storedVersion(record, id), overridesOf(record, id)];
}

/** Bytes that a bucket takes beyond its ids: its name, and the set around its blocks. */
export const BUCKET_OVERHEAD = 200;

/** The memory that these versions take. It is from the manifests, since asking Redis would take a command for each bucket. */
export function storedBytesOf(record: CohortRecord, ids: readonly string[]): number {
  // A bucket that versions share is counted once.
  const buckets = new Map<string, number>();
  for (const id of ids) {
    for (const { manifest, owners, isOverrides } of bucketSetsOf(record, id)) {
      for (const bucket of filledBuckets(manifest))
        buckets.set(
          [owners?.get(bucket) ?? id, bucket, isOverrides].join(),
          manifest[bucket]!.storedBytes + BUCKET_OVERHEAD,
        );
    }
  }
  return sum([...buckets.values()]);
}
