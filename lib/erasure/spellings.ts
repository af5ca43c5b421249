// The index cannot be asked for an id in every letter case, so the live versions are searched instead.

import { foldCase } from '../blocks/caseless.js';
import type { IdSieve } from '../blocks/erased-ids.js';
import { erasedAmong } from '../blocks/revise.js';
import { DEFAULT_SETTINGS } from '../contract/settings.js';
import type { StoredVersion } from '../core/record.js';
import { heldBy, storedVersion } from '../core/record.js';
import type { WorkContext } from '../feature/work.js';
import { DamagedVersion } from '../store/buckets.js';
import { readBuckets } from '../store/read-buckets.js';
import { readRecords, recordsAmong } from '../store/record-store.js';
import { inCohortBatches, listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { readErasures } from './list.js';
import { bucketsErasedSince } from './list-head.js';
import { ERASURE } from './rules.js';
import type { SpellingsPage } from './schema.js';

/** Even of the longest ids, this and one more bucket's stay near Lambda's limit on a response. */
const BYTES_A_PAGE = 1_000_000;

/** The erased ids with capitals that live versions still have, once for each cohort. It is only for the receipt. */
export async function findSpellings(
  { store, timeIsShort }: WorkContext,
  groupType: string,
  from: SpellingsPage['next'] = { cohort: '', bucket: 0 },
): Promise<SpellingsPage> {
  const { head, sieve } = await readErasures(store, groupType);
  const ids: string[] = [];
  let bytes = 0;
  if (!sieve) return { ids };
  for (const cohorts of inCohortBatches(
    (await listCohorts(store)).filter((cohort) => cohort >= from.cohort),
  )) {
    for (const record of recordsAmong(await readRecords(store, cohorts))) {
      const { cohort, live } = record;
      if (record.groupType !== groupType || !live) continue;
      const suspect = bucketsErasedSince(head, groupType, heldBy(record, live, ERASURE).revision);
      const buckets = suspect.filter((bucket) => cohort !== from.cohort || bucket >= from.bucket);
      for await (const [bucket, found] of erasedIn(store, storedVersion(record, live), buckets, sieve)) {
        for (const id of new Set(found.filter((id) => id !== foldCase(id)))) {
          ids.push(id);
          bytes += id.length;
        }
        if (bytes > BYTES_A_PAGE || timeIsShort()) return { ids, next: { cohort, bucket: bucket + 1 } };
      }
    }
  }
  return { ids };
}

/** It ends short if the version is replaced meanwhile. */
async function* erasedIn(
  store: Store,
  version: StoredVersion,
  buckets: readonly number[],
  sieve: IdSieve,
): AsyncGenerator<[bucket: number, ids: string[]]> {
  const wanted = buckets.map((bucket) => ({ version, bucket }));
  let at = 0;
  try {
    for await (const ids of readBuckets(store, wanted, DEFAULT_SETTINGS.scanCount))
      yield [buckets[at++]!, erasedAmong(ids, sieve)];
  } catch (error) {
    if (!(error instanceof DamagedVersion)) throw error;
  }
}
