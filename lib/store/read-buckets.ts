import { BLOCK_BYTES } from '../blocks/block.js';
import type { PackedIds } from '../blocks/diff.js';
import type { StoredVersion } from '../core/record.js';
import { readBucket } from './buckets.js';
import type { ReadStore } from './store.js';

const MOST_SCANS_AT_ONCE = 64;

export interface WantedBucket {
  readonly version: StoredVersion;
  readonly bucket: number;
}

/** The ids of each bucket in turn. */
export function readBuckets(
  store: ReadStore,
  wanted: readonly WantedBucket[],
  scanCount: number,
): AsyncGenerator<PackedIds, void> {
  return readingAhead(wanted, scanCount, ({ version, bucket }) =>
    readBucket(store, version, bucket, scanCount),
  );
}

/**
 * Reads each bucket in turn, ahead of the caller. Small buckets share a round trip, as long as
 * together they ask no more of the server than one page of a large one.
 */
export async function* readingAhead<Ids>(
  wanted: readonly WantedBucket[],
  scanCount: number,
  readOne: (one: WantedBucket) => Promise<Ids>,
): AsyncGenerator<Ids, void> {
  const read = (group: readonly WantedBucket[] = []): Promise<PromiseSettledResult<Ids>[]> =>
    Promise.allSettled(group.map(readOne));
  const groups = groupsOf(wanted, scanCount * BLOCK_BYTES);
  let ahead = read(groups[0]);
  try {
    for (const index of groups.keys()) {
      const results = await ahead;
      ahead = read(groups[index + 1]);
      for (const result of results) {
        if (result.status === 'rejected') throw result.reason;
        yield result.value;
      }
    }
  } finally {
    await ahead;
  }
}

function groupsOf(wanted: readonly WantedBucket[], pageBytes: number): WantedBucket[][] {
  const groups: WantedBucket[][] = [];
  let room = 0;
  for (const one of wanted) {
    const bytes = one.version.manifest[one.bucket]!.storedBytes;
    const share = bytes && Math.min(Math.max(bytes, pageBytes / MOST_SCANS_AT_ONCE), pageBytes);
    if (groups.length === 0 || share > room) {
      groups.push([]);
      room = pageBytes;
    }
    groups.at(-1)!.push(one);
    room -= share;
  }
  return groups;
}
