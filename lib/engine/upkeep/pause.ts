import type { CohortStatus } from '../../contract/status.js';
import { updateRecord } from '../../store/record-store.js';
import type { Store } from '../../store/store.js';
import { pause, resume } from './rules.js';
import { readStatus } from './status.js';

/** Stops or allows automatic refreshes. One that is already running goes on. */
export async function setPaused(store: Store, cohort: string, paused: boolean): Promise<CohortStatus> {
  await updateRecord(store, cohort, paused ? pause : resume);
  return readStatus(store, cohort);
}
