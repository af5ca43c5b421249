// Writing the buckets of a derived version.

import { setImmediate as giveWay } from 'node:timers/promises';
import type { PackedIds } from '../blocks/diff.js';
import { BUCKETS } from '../blocks/hash.js';
import type { Manifest } from '../blocks/manifest.js';
import type { BucketRevision } from '../blocks/revise.js';
import { membersOf, packIds, reviseBucket } from '../blocks/revise.js';
import { bucketSetsOf } from '../core/content.js';
import type { CohortRecord } from '../core/record.js';
import type { Revision } from '../feature/input.js';
import type { IdSink } from '../sources/reading.js';
import { pourInto } from '../sources/reading.js';
import { readBuckets } from '../store/read-buckets.js';
import { CohortLease } from './cohort-lease.js';
import type { NewVersion } from './new-version.js';
import { writeVersion } from './new-version.js';

interface Rewriting {
  readonly base: string | undefined;
  readonly revisions: readonly Revision[];
  /** Those that may change. */
  readonly buckets: ReadonlySet<number>;
}

interface Changes {
  /** Those that did change. */
  readonly buckets: Set<number>;
  sizeGain: number;
  surplusGain: number;
  changesContent: boolean;
}

export interface Rewritten extends Readonly<Changes> {
  readonly members: Manifest;
  readonly overrides: Manifest;
}

export async function rewriteBuckets(
  lease: CohortLease,
  listed: NewVersion,
  rewriting: Rewriting,
): Promise<Rewritten> {
  const { manifest: members, value: inner } = await writeVersion(lease, listed, (memberSink) =>
    writeVersion(lease, { ...listed, isOverrides: true }, (overrideSink) =>
      rewrite(lease, listed.record, rewriting, [memberSink, overrideSink]),
    ),
  );
  return { ...inner.value, members, overrides: inner.manifest };
}

async function rewrite(
  lease: CohortLease,
  record: CohortRecord,
  { base, revisions, buckets: due }: Rewriting,
  [memberSink, overrideSink]: readonly [IdSink, IdSink],
): Promise<Changes> {
  const changes: Changes = { buckets: new Set(), sizeGain: 0, surplusGain: 0, changesContent: false };
  const buckets = BUCKETS.filter((bucket) => due.has(bucket));
  const parts = bucketSetsOf(record, base);
  const wanted = buckets.flatMap((bucket) => parts.map((version) => ({ version, bucket })));
  const reader = readBuckets(lease.store, wanted, lease.job.settings.scanCount);
  const next = async (): Promise<PackedIds> => (await reader.next()).value!;
  try {
    for (const [done, bucket] of buckets.entries()) {
      // Small buckets need no wait for Redis, and this process may have requests to answer.
      await giveWay();
      const stored = { members: await next(), overrides: await next() };
      const ofBucket: BucketRevision[] = [];
      for (const revision of revisions) ofBucket.push(await revision.of(bucket));
      for (const revision of revisions)
        if (revision.ofEdited)
          ofBucket.push(await revision.ofEdited(ofBucket.flatMap(({ edits }) => [...(edits?.keys() ?? [])])));
      const revised = reviseBucket(stored, ofBucket);
      lease.report(done + 1, buckets.length);
      if (!revised.changesBucket) continue;

      await pourInto(memberSink, membersOf(revised));
      await pourInto(overrideSink, packIds(revised.overrides));
      changes.buckets.add(bucket);
      changes.sizeGain += revised.sizeGain;
      changes.surplusGain += revised.surplusGain;
      changes.changesContent ||= revised.changesContent;
    }
  } finally {
    await reader.return();
  }
  return changes;
}
