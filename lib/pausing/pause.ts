import { noteActivity } from '../activity/note.js';
import { mapAtOnce } from '../contract/at-once.js';
import { isError, quoted } from '../contract/errors.js';
import type { Attribution } from '../contract/labels.js';
import { updateRecord } from '../store/record-store.js';
import { listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { pause, pauseWithAll, resume, resumeWithAll } from './rules.js';
import type { Switched } from './schema.js';

const COHORTS_AT_ONCE = 16;

export async function setPaused(store: Store, cohort: string, paused: boolean): Promise<void> {
  await updateRecord(store, cohort, paused ? pause : resume);
}

/** One cohort whose record cannot be read does not stop the others. */
export async function setAllPaused(
  store: Store,
  paused: boolean,
  { by, reason }: Attribution,
): Promise<Switched> {
  const action = paused ? 'pause' : 'resume';
  const problems: string[] = [];
  const switched = await mapAtOnce(await listCohorts(store), COHORTS_AT_ONCE, async (cohort) => {
    try {
      if (!(await updateRecord(store, cohort, paused ? pauseWithAll : resumeWithAll)).value) return [];
    } catch (error) {
      if (!isError(error, 'FormatTooNew', 'DataDamaged', 'WrongState')) throw error;
      problems.push(`Cohort ${quoted(cohort)} was not ${action}d. ${error.message}`);
      return [];
    }
    await noteActivity(store, { cohort, action, by, reason, detail: 'with all cohorts' });
    return [cohort];
  });
  return { cohorts: switched.flat(), problems };
}
