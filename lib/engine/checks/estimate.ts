import type { IdList } from '../../blocks/diff.js';
import { BUCKET_COUNT, BUCKETS } from '../../blocks/hash.js';
import { compareBuckets, type Versions } from '../../store/compare.js';
import type { CohortLease } from '../cohort-lease.js';

const SAMPLE_IDS = 100;
/**
 * An order of the buckets in which the first few already span the whole range. Our own exports are in bucket order, so
 * one that is cut off would look whole in a sample of the first buckets.
 */
export const SPREAD_BUCKETS: readonly number[] = BUCKETS.map((index) => (index * 157) % BUCKET_COUNT);

/** What a move would change, in the buckets looked at. Buckets are random samples of a cohort. */
export interface DiffEstimate {
  /** The share of buckets looked at. At 1, the figures are exact. */
  coverage: number;
  before: number;
  added: number;
  removed: number;
  readonly addedSample: Buffer[];
  readonly removedSample: Buffer[];
}

/** Diffs bucket after bucket, writing nothing, until it has seen `enough` or all of them. */
export async function estimateDiff(
  lease: CohortLease,
  versions: Versions,
  enough: (soFar: DiffEstimate) => boolean = () => false,
): Promise<DiffEstimate> {
  const seen: DiffEstimate = {
    coverage: 0,
    before: 0,
    added: 0,
    removed: 0,
    addedSample: [],
    removedSample: [],
  };
  const { size } = versions.from;
  const diffs = compareBuckets(lease.store, versions, SPREAD_BUCKETS, lease.job.settings.scanCount);
  let compared = 0;

  for await (const { before, added, removed } of diffs) {
    lease.signal.throwIfAborted();
    compared += 1;
    seen.coverage = compared / BUCKET_COUNT;
    seen.before = size === undefined ? seen.before + before : size * seen.coverage;
    seen.added += added.length;
    seen.removed += removed.length;
    fillSample(seen.addedSample, added);
    fillSample(seen.removedSample, removed);
    lease.report(compared, BUCKET_COUNT);
    if (enough(seen)) break;
  }
  return seen;
}

export function sizeAfter({ before, added, removed }: DiffEstimate): number {
  return before + added - removed;
}

/** Adds copies of ids to the sample, so that it does not keep whole buckets in memory. */
function fillSample(sample: Buffer[], ids: IdList): void {
  // Evenly spaced, as a bucket is in the order of the export, which may be by age.
  const count = Math.min(SAMPLE_IDS - sample.length, ids.length);
  for (let taken = 0; taken < count; taken++) {
    const at = Math.floor((taken * ids.length) / count);
    sample.push(Buffer.from(ids.slice(at, at + 1).toBuffers()[0]!));
  }
}
