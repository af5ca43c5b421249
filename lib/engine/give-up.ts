import type { Job } from '../contract/steps.js';
import { leavePlace } from '../store/queue.js';
import { updateRecord } from '../store/record-store.js';
import { type Store, type StoreLocation, withStore } from '../store/store.js';
import { sweep } from './sweep.js';
import { noteFailure } from './upkeep/rules.js';

const GIVE_UP_MS = 1000;

type Holder = Pick<Job, 'id' | 'cohort'>;

/**
 * Hands back what a failed request holds and says why, so that nobody waits for its lease to run out.
 * A move stays in the record, and a redrive picks up from Plan.
 */
export async function giveUp(location: StoreLocation, job: Holder, error: Error): Promise<void> {
  // If this fails too, the leases run out by themselves.
  await withStore(location, (store) => handBack(store, job, error), AbortSignal.timeout(GIVE_UP_MS)).catch(
    () => {},
  );
}

async function handBack(store: Store, job: Holder, error: Error): Promise<void> {
  // The queue is left first, because the next write fails if the record is gone.
  await leavePlace(store, job.id);
  const { record } = await updateRecord(store, job.cohort, (current, now) =>
    noteFailure(current, job.id, now, error),
  );
  await sweep(store, record);
}
