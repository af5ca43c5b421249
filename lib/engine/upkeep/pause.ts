import type { CohortStatus } from '../../contract/status.js';
import { readInboxStatuses } from '../../pushes/status.js';
import { updateRecord } from '../../store/record-store.js';
import type { Store } from '../../store/store.js';
import { pause, resume } from './rules.js';
import { statusOf } from './status.js';

/** Stops or allows automatic refreshes. One that is already running goes on. */
export async function setPaused(store: Store, cohort: string, paused: boolean): Promise<CohortStatus> {
  const { record, now } = await updateRecord(store, cohort, paused ? pause : resume);
  return statusOf(record, now, (await readInboxStatuses(store, [record])).get(cohort));
}
