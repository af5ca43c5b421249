import type { CohortRecord } from '../core/record.js';
import type { CohortLease } from '../engine/cohort-lease.js';
import type { ListHead } from './list-head.js';
import { isUpToDate, noteErasures } from './rules.js';

/** Tells the record how the list of erased ids stands. Whoever changed that may have been killed before they did. */
export async function observeErasures(
  lease: CohortLease,
  record: CohortRecord,
  head: ListHead,
): Promise<CohortRecord> {
  return isUpToDate(record, head)
    ? record
    : (await lease.update((current) => noteErasures(current, head))).record;
}
