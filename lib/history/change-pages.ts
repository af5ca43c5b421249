// A net change in pages, each of which fits in a Lambda's response.
import { sliceOf } from '../blocks/hash.js';
import type { ReadStore } from '../store/store.js';
import { type BucketChange, findChanges } from './changes.js';
import type { ChangePage, Since } from './schema.js';

/** Of JSON. In base64, this stays under Lambda's limit of 6 MB on a response. */
const PAGE_BYTES = 4_000_000;
const SLICE_COUNT = 256;

export interface PageQuery {
  readonly cohort: string;
  readonly since?: Since | undefined;
  /** The `next` of the page before. With it, `since` is not needed. */
  readonly page?: string | undefined;
}

/**
 * Pages end where the ids' hashes say, and not at a count. So no id is missed or repeated when a bucket is read
 * in another order, as it is once its version has been replaced. `pause` is awaited after each bucket.
 */
export async function readChangePage(
  store: ReadStore,
  { cohort, since: asked, page: token }: PageQuery,
  pause?: () => Promise<void>,
): Promise<ChangePage> {
  const [from = asked, until, firstBucket = 0, firstSlice = 0] = token?.split('-').map(Number) ?? [];
  const { since, version, idScheme, read } = await findChanges(store, cohort, from, until);
  const taken: Pick<BucketChange, 'joined' | 'left'>[] = [];
  const page = (next?: string): ChangePage => ({
    since,
    version,
    idScheme,
    joined: taken.flatMap(({ joined }) => joined),
    left: taken.flatMap(({ left }) => left),
    next,
  });

  let room = PAGE_BYTES;
  for await (const change of read(firstBucket)) {
    const start = change.bucket === firstBucket ? firstSlice : 0;
    const parts = start === 0 && bytesOf(change) <= room ? [change] : slicesOf(change);
    for (const [slice, part] of parts.entries()) {
      if (slice < start) continue;
      const bytes = bytesOf(part);
      if (bytes > room && room < PAGE_BYTES) return page([since, version, change.bucket, slice].join('-'));
      room -= bytes;
      taken.push(part);
    }
    await pause?.();
  }
  return page();
}

function slicesOf(change: BucketChange): BucketChange[] {
  const slices = Array.from(
    { length: SLICE_COUNT },
    (): BucketChange => ({ ...change, joined: [], left: [] }),
  );
  for (const kind of ['joined', 'left'] as const)
    for (const id of change[kind]) slices[sliceOf(id)]![kind].push(id);
  return slices;
}

function bytesOf({ joined, left }: BucketChange): number {
  return Buffer.byteLength(JSON.stringify([joined, left]));
}
