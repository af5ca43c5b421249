// The memory that a cohort takes in Redis, and what a load would add to it. All of it is an estimate.

import { BUCKET_COUNT } from '../blocks/hash.js';
import { totalOf } from '../blocks/manifest.js';
import { sum } from '../contract/figures.js';
import { isSameLayout } from '../contract/layout.js';
import type { Result } from '../contract/result.js';
import { BUCKET_OVERHEAD, storedBytesOf } from '../core/content.js';
import type { CohortRecord } from '../core/record.js';
import type { StatusAmendment } from '../feature/feature.js';
import { bytesAMembership, estimateIndexBytes } from '../store/index-memory.js';
import { tightestShard } from '../store/memory.js';
import type { Store } from '../store/store.js';
import type { Verdict } from './checks/verdict.js';

/** Beside its name. */
const BYTES_A_MARKER_KEY = 80;

/** What the record, the markers and the versions take. Each feature adds its own. */
export function ownBytesOf({ keys }: Store, record: CohortRecord): number {
  const markers = record.live ? keys.markers(record.cohort).flatMap(Object.values) : [];
  return (
    JSON.stringify(record).length +
    sum(markers.map((key: string) => key.length + BYTES_A_MARKER_KEY)) +
    storedBytesOf(record, Object.keys(record.versions))
  );
}

export async function readIndexShares(
  store: Store,
  records: readonly CohortRecord[],
): Promise<StatusAmendment> {
  const loaded = records.filter(
    ({ live, layout }) => live && isSameLayout(layout, store.keys.hostedIndex?.layout),
  );
  if (loaded.length === 0) return (status) => status;
  const engine = await tightestShard(store);
  const shares = await Promise.all(loaded.map((record) => estimateIndexBytes(store, engine, record)));
  const byCohort = new Map(loaded.map(({ cohort }, at) => [cohort, Math.round(shares[at]!)]));
  return (status, { cohort }) => ({ ...status, indexBytes: byCohort.get(cohort) });
}

/** For a dry run, which has compared every bucket. */
export async function estimateLoad(
  store: Store,
  record: CohortRecord,
  { versions: { to }, estimate }: Verdict,
): Promise<Result['memory']> {
  const { added, removed, addedSample, removedSample } = estimate;
  const engine = await tightestShard(store);
  const [joining, leaving] = await Promise.all([
    bytesAMembership(store, engine, record, addedSample),
    bytesAMembership(store, engine, record, removedSample),
  ]);
  const index = added * joining - removed * leaving;
  const [fresh, old] = [
    storedBytesOf(record, [to.version]),
    storedBytesOf(record, record.live ? [record.live] : []),
  ];
  const changed = record.live ? added + removed : 0;
  const idBytes = totalOf(to.manifest, 'bytes') / (totalOf(to.manifest, 'ids') || 1) + 1;
  const changeSet = changed * idBytes + Math.min(changed, BUCKET_COUNT) * BUCKET_OVERHEAD;
  const previous = changeSet > old ? old : 0;
  return {
    added: added + removed > 0 ? Math.round(index + fresh - old + changeSet + previous) : 0,
    peak: Math.round(Math.max(index, 0) + fresh + changeSet),
  };
}
