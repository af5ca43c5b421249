// Taking away the pins whose time is over. As after an unpin, a reconcile then changes the members.

import { noteActivity } from '../activity/note.js';
import { ACTORS } from '../activity/schema.js';
import type { Feature } from '../feature/feature.js';
import { pinsPart } from '../pins/rules.js';
import { endPins, readFirstEnd } from '../pins/store.js';
import { readRecord } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { scheduleLook } from './timetable.js';

export const expiryFeature: Feature = {
  tidy: async (store, record) => {
    if (pinsPart.of(record)?.count) await scheduleLook(store, record.cohort);
  },
};

export async function hasExpiredPins(store: Store, cohort: string): Promise<boolean> {
  const first = await readFirstEnd(store, cohort);
  return first !== undefined && first.time <= (await readRecord(store, cohort)).now;
}

/**
 * Says whether it took any away. Redis must have all its decisions: this raises the revision, and pins that a loss
 * has left would then pass for newer than the vault's.
 */
export async function removeExpiredPins(store: Store, cohort: string): Promise<boolean> {
  if (!(await hasExpiredPins(store, cohort))) return false;
  // First, so that the cohort is looked at again if this process dies before the members have changed.
  await scheduleLook(store, cohort);
  if ((await endPins(store, cohort, (await readRecord(store, cohort)).now)) === 0) return false;
  await noteActivity(store, {
    cohort,
    action: 'unpin',
    by: ACTORS.schedule,
    detail: 'expired',
    isRoutine: true,
  });
  return true;
}
