import { reclaimLapsedLease } from '../core/leases.js';
import { readRecord } from '../store/record-store.js';
import { inCohortBatches } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { claimInbox, listInboxes, readInboxes } from './inbox/inbox.js';
import { needsRequest, noteInbox } from './rules.js';

/** The cohorts whose pushes wait with no request to apply them. The caller must start one for each. */
export async function claimAbandoned(store: Store, forMs: number): Promise<string[]> {
  const claimed: string[] = [];
  for (const cohorts of inCohortBatches(await listInboxes(store))) {
    for (const [at, head] of (await readInboxes(store, cohorts)).entries()) {
      const cohort = cohorts[at]!;
      const { record, now = 0 } = head.oldest ? await readRecord(store, cohort) : {};
      if (!record) continue;
      noteInbox(record, now, head, 0);
      reclaimLapsedLease(record, now);
      if (needsRequest(record) && (await claimInbox(store, cohort, forMs))) claimed.push(cohort);
    }
  }
  return claimed;
}
