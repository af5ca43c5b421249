import { reclaimLapsedLease } from '../core/leases.js';
import { needsApply } from '../engine/upkeep/rules.js';
import { readRecord } from '../store/record-store.js';
import { inBatches, listInboxes } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { claimInbox, readInboxes } from './inbox/inbox.js';
import { noteInbox } from './rules.js';

/** The cohorts whose pushes wait with no request to apply them. The caller must start one for each. */
export async function claimAbandoned(store: Store, forMs: number): Promise<string[]> {
  const claimed: string[] = [];
  for (const cohorts of inBatches(await listInboxes(store))) {
    for (const [at, head] of (await readInboxes(store, cohorts)).entries()) {
      const cohort = cohorts[at]!;
      const { record, now = 0 } = head.oldest ? await readRecord(store, cohort) : {};
      if (!record) continue;
      noteInbox(record, head, 0);
      reclaimLapsedLease(record, now);
      if (needsApply(record) && (await claimInbox(store, cohort, forMs))) claimed.push(cohort);
    }
  }
  return claimed;
}
