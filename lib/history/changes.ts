// Who joined and who left between two versions of a cohort.

import { distinctIds } from '../blocks/diff.js';
import { BUCKETS } from '../blocks/hash.js';
import { filledBuckets } from '../blocks/manifest.js';
import type { CohortRecord } from '../core/record.js';
import type { ReadStore } from '../store/store.js';
import { historyPart } from './entries.js';
import { liveVersionOf, readLasting, readLiveRecord } from './members.js';
import type { ChangeBatch, ChangeSpan, Since } from './schema.js';
import { noSuchVersion, Stretch, stretchSince } from './stretch.js';

const IDS_A_BATCH = 4096;

export interface BucketChange extends ChangeBatch {
  readonly bucket: number;
}

/** A net change whose two ends are fixed. A later promotion does not alter it. */
export interface NetChanges extends ChangeSpan, Pick<ChangeBatch, 'idScheme'> {
  /** It throws rather than end short. */
  readonly read: (firstBucket?: number) => AsyncGenerator<BucketChange>;
}

/** Up to the live version, or up to an earlier one that is in reach. */
export async function findChanges(
  store: ReadStore,
  cohort: string,
  since: Since | undefined,
  until?: number,
): Promise<NetChanges> {
  const record = await readLiveRecord(store, cohort);
  const version = until ?? record.lastModified!;
  // A first load stores no change set, and all its members have joined.
  const wasFirstLoad = since === undefined && historyPart.of(record)?.firstLoad === version;
  if (since === 0 || wasFirstLoad) return everyMember(store, record, version);

  const whole = await stretchSince(store, record, since);
  // The record may have gone back to before that version since the first page.
  const passes = [whole.since, ...whole.sets.map((set) => set.version)];
  if (!passes.includes(version)) throw noSuchVersion(cohort, version, whole.since);
  const span = { since: whole.since, version, idScheme: record.idScheme };
  const sets = whole.sets.filter((set) => set.version <= version);
  const stretch = new Stretch(store, record, sets);
  return {
    ...span,
    read: async function* (firstBucket = 0) {
      const buckets = stretch.buckets.filter((bucket) => bucket >= firstBucket);
      for await (const [bucket, { members }] of stretch.netChanges(buckets)) {
        const change: BucketChange = { ...span, bucket, joined: [], left: [] };
        for (const [id, kind] of members) change[kind].push(id);
        yield change;
      }
    },
  };
}

/** In small batches, and at least one, so that the two ends are told even when nothing has changed. */
export async function* readChanges(
  store: ReadStore,
  cohort: string,
  from: Since | undefined,
): AsyncGenerator<ChangeBatch> {
  const { read, ...span } = await findChanges(store, cohort, from);
  yield { ...span, joined: [], left: [] };
  for await (const { joined, left } of read()) {
    for (
      let at = 0, end = IDS_A_BATCH;
      at < Math.max(joined.length, left.length);
      at = end, end += IDS_A_BATCH
    )
      yield { ...span, joined: joined.slice(at, end), left: left.slice(at, end) };
  }
}

async function everyMember(store: ReadStore, record: CohortRecord, version: number): Promise<NetChanges> {
  const live = liveVersionOf(record);
  const undoing = version === record.lastModified ? undefined : await stretchSince(store, record, version);
  const filled = undoing ? BUCKETS : filledBuckets(live.manifest);
  const span = { since: 0, version, idScheme: record.idScheme };
  return {
    ...span,
    read: async function* (firstBucket = 0) {
      const buckets = filled.filter((bucket) => bucket >= firstBucket);
      for await (const [bucket, ids] of readLasting(store, live, buckets, undoing))
        yield { ...span, bucket, joined: distinctIds(ids).toTexts(), left: [] };
    },
  };
}
