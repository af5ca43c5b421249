import { closest, distance } from 'fastest-levenshtein';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { MissingRecord } from './record-store.js';
import { listCohorts } from './registry.js';
import type { ReadStore } from './store.js';

/** The error for a cohort that has no record. It names one that may have been meant. */
export async function unknownCohort(store: ReadStore, cohort: string): Promise<CohortSyncError> {
  const typed = cohort.toLowerCase();
  const others = (await listCohorts(store)).filter((name) => name !== cohort);
  const names = new Map(others.map((name) => [name.toLowerCase(), name]));
  const nearest = closest(typed, [...names.keys()]) as string | undefined;
  if (nearest === undefined || distance(typed, nearest) > Math.ceil(typed.length / 3))
    return new MissingRecord(cohort);
  const message = `There is no cohort ${quoted(cohort)}. Did you mean ${quoted(names.get(nearest)!)}?`;
  return new CohortSyncError('WrongState', message);
}
