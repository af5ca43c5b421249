// Taking erased ids out of what a cohort keeps beside its versions. None of it needs the cohort's lease.

import { withoutIds } from '../blocks/changes.js';
import { type IdSieve } from '../blocks/erased-ids.js';
import { DEFAULT_SETTINGS } from '../contract/settings.js';
import type { CohortRecord } from '../core/record.js';
import { sweep } from '../engine/sweep.js';
import { changeSetKeys, readChangeSets } from '../history/store.js';
import { notePins } from '../pins/rules.js';
import { purgePins, readPinState } from '../pins/store.js';
import { allPageKeys } from '../pushes/inbox/sweep.js';
import { unlinkKeys } from '../store/buckets.js';
import { updateRecord } from '../store/record-store.js';
import { scanSet } from '../store/scan.js';
import { confirmReplicated, type Store } from '../store/store.js';
import { SurveyStore } from '../survey/store.js';
import { readErasures } from './list.js';
import { bucketsChangedSince } from './list-head.js';
import { isErasing, isReadyToPurge, markPurged } from './rules.js';
import { erasureScripts } from './scripts.js';

const KEYS_AT_ONCE = 16;

/** For a replicated record. It does nothing until the cohort's versions are rid of the ids. */
export async function purge(store: Store, record: CohortRecord): Promise<CohortRecord> {
  if (!isErasing(record) || !isReadyToPurge(record)) return record;
  const { cohort, groupType, history, takeover, erasures } = record;
  const { head, sieve } = await readErasures(store, groupType);
  await sweep(store, record);
  if (sieve) {
    const buckets = new Set(bucketsChangedSince(head, erasures!.purged));
    const sets = await readChangeSets(store, cohort, history?.reach ?? 0, history?.next ?? 0);
    const keys = [...sets.values()].flatMap((set) => changeSetKeys(store, cohort, set, buckets));
    await purgeBlocks(store, keys, sieve);
    // A record that was made after a loss may not know of the inbox.
    await purgeInbox(store, cohort, sieve);
    if (record.pins) await purgePins(store, cohort, sieve);
    await new SurveyStore(store, groupType).removeAnyExtract(cohort);
    await unlinkKeys(
      store,
      (takeover?.retired ?? []).flatMap((stamp) => store.keys.hostedIndex?.blob(cohort, stamp) ?? []),
    );
  }
  await confirmReplicated(store);
  const pins = record.pins && (await readPinState(store, record));
  const update = await updateRecord(store, cohort, (current, now) => {
    if (pins) notePins(current, now, pins);
    markPurged(current, record);
  });
  return update.record;
}

export async function purgeInbox(store: Store, cohort: string, sieve: IdSieve): Promise<void> {
  for await (const pages of allPageKeys(store, cohort)) await purgeBlocks(store, pages, sieve);
}

/** For keys of change sets, and pages of pushes. */
async function purgeBlocks(store: Store, keys: readonly string[], sieve: IdSieve): Promise<void> {
  for (let at = 0; at < keys.length; at += KEYS_AT_ONCE)
    await Promise.all(keys.slice(at, at + KEYS_AT_ONCE).map((key) => purgeKey(store, key, sieve)));
}

async function purgeKey(store: Store, key: string, sieve: IdSieve): Promise<void> {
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
}
