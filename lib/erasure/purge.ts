// Taking erased ids out of what a cohort keeps beside its versions. None of it needs the cohort's lease.

import { withoutIds } from '../blocks/changes.js';
import { type IdSieve } from '../blocks/erased-ids.js';
import { inBatches } from '../contract/batches.js';
import { DEFAULT_SETTINGS } from '../contract/settings.js';
import type { CohortRecord } from '../core/record.js';
import type { Feature } from '../feature/feature.js';
import { unlinkKeys } from '../store/buckets.js';
import { updateRecord } from '../store/record-store.js';
import { scanSet } from '../store/scan.js';
import { confirmReplicated, type Store } from '../store/store.js';
import { readErasures } from './list.js';
import { bucketsErasedSince } from './list-head.js';
import { isErasing, isReadyToPurge, markPurged, purgedUpTo } from './rules.js';
import { erasureScripts } from './scripts.js';

const KEYS_AT_ONCE = 16;

/** Whatever keeps a cohort's ids, apart from the versions that its record names. */
export interface KeepersOfIds {
  /** Unlinks the versions that are doomed. */
  readonly sweep: (store: Store, record: CohortRecord) => Promise<void>;
  readonly features: readonly Feature[];
}

/**
 * Takes erased ids out of the features' data, once the cohort's versions are rid of them. The record must be on the
 * replicas.
 */
export async function purgeIfReady(
  store: Store,
  record: CohortRecord,
  { sweep, features }: KeepersOfIds,
): Promise<CohortRecord> {
  if (!isErasing(record) || !isReadyToPurge(record)) return record;
  const { head, sieve } = await readErasures(store, record.groupType);
  await sweep(store, record);
  if (sieve) {
    const buckets = new Set(bucketsErasedSince(head, record.groupType, purgedUpTo(record)));
    for (const feature of features) await feature.purge?.(store, record, sieve, buckets);
    await unlinkKeys(store, store.keys.hostedIndex?.retiredCopies(record) ?? []);
  }
  await confirmReplicated(store);
  return (await updateRecord(store, record.cohort, (current) => markPurged(current, record))).record;
}

/** Takes erased ids out of keys that hold blocks of changes. Says whether there were any. */
export async function purgeBlocks(store: Store, keys: readonly string[], sieve: IdSieve): Promise<boolean> {
  const found: boolean[] = [];
  for (const batch of inBatches(keys, KEYS_AT_ONCE))
    found.push(...(await Promise.all(batch.map((key) => purgeKey(store, key, sieve)))));
  return found.includes(true);
}

async function purgeKey(store: Store, key: string, sieve: IdSieve): Promise<boolean> {
  let hasSwapped = false;
  for await (const page of scanSet(store, key, DEFAULT_SETTINGS.scanCount)) {
    const swaps = page.flatMap((old) => {
      const { block, dropped } = withoutIds(old, sieve.has);
      return dropped > 0 ? [erasureScripts.command('swap-block', key, old, block)] : [];
    });
    await store.redis.send(swaps);
    hasSwapped ||= swaps.length > 0;
  }
  // Another purge may have got in first, with an older list.
  if (hasSwapped) await purgeKey(store, key, sieve);
  return hasSwapped;
}
