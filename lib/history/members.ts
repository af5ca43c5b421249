import { distinctIds, type IdList, type PackedIds } from '../blocks/diff.js';
import { filledBuckets } from '../blocks/manifest.js';
import { flipIds, packIds } from '../blocks/revise.js';
import { inBatches } from '../contract/batches.js';
import { CohortSyncError, isError, quoted } from '../contract/errors.js';
import { DEFAULT_SETTINGS } from '../contract/settings.js';
import { type CohortRecord, type StoredVersion, storedVersion } from '../core/record.js';
import { DamagedVersion } from '../store/buckets.js';
import { readPublished } from '../store/published.js';
import { readBuckets } from '../store/read-buckets.js';
import { MissingRecord } from '../store/record-store.js';
import type { ReadStore } from '../store/store.js';
import { type Stretch, stretchSince } from './stretch.js';

const IDS_A_BATCH = 4096;

/** A version that is or was live. */
export interface PublishedVersion extends StoredVersion {
  readonly lastModified?: number | undefined;
}

/** It throws for a cohort that is unknown or has no live version. */
export async function readLiveRecord(store: ReadStore, cohort: string): Promise<CohortRecord> {
  const record = await readPublished(store, cohort);
  if (!record) throw new MissingRecord(cohort);
  if (record.live) return record;
  throw new CohortSyncError('WrongState', `Cohort ${quoted(cohort)} has no live version. Sync it first.`);
}

export function liveVersionOf(record: CohortRecord): PublishedVersion {
  return { ...storedVersion(record, record.live), lastModified: record.lastModified };
}

/** The distinct ids of the version that is live when it starts. It fails rather than end short. */
export async function* readMembers(store: ReadStore, cohort: string): AsyncGenerator<Buffer[]> {
  const version = liveVersionOf(await readLiveRecord(store, cohort));
  for await (const ids of readVersion(store, version)) yield ids.toBuffers();
}

/** The distinct ids of a version, in small batches. */
export async function* readVersion(
  store: ReadStore,
  version: PublishedVersion,
  buckets: readonly number[] = filledBuckets(version.manifest),
): AsyncGenerator<IdList> {
  for await (const [, packed] of readLasting(store, version, buckets)) {
    yield* inBatches(distinctIds(packed), IDS_A_BATCH);
  }
}

/**
 * Each bucket in turn, the next being read meanwhile. Readers hold no lease, so the version may be replaced and
 * unlinked under them. The rest is then worked out from the live version, by undoing the changes since.
 */
export async function* readLasting(
  store: ReadStore,
  version: PublishedVersion,
  buckets: readonly number[],
  undoing?: Stretch,
): AsyncGenerator<[bucket: number, ids: PackedIds]> {
  const since = undoing?.since ?? version.lastModified;
  let [base, stretch, done]: [StoredVersion, Stretch | undefined, number] = [version, undoing, 0];
  while (done < buckets.length) {
    const wanted = buckets.slice(done).map((bucket) => ({ version: base, bucket }));
    try {
      for await (const packed of readBuckets(store, wanted, DEFAULT_SETTINGS.scanCount)) {
        const bucket = buckets[done++]!;
        const changed = (await stretch?.netChange(bucket))?.members.keys() ?? [];
        yield [bucket, flipIds(packed, packIds(changed))];
      }
    } catch (error) {
      if (!(error instanceof DamagedVersion) || since === undefined) throw error;
      const record = await readPublished(store, version.cohort);
      if (!record?.live || record.live === base.version) throw error;
      base = storedVersion(record, record.live);
      stretch = await stretchSince(store, record, since).catch((cause: unknown) => {
        throw isError(cause, 'HistoryTooShort') ? error : cause;
      });
    }
  }
}
