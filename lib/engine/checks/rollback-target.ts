import { isError } from '../../contract/errors.js';
import type { Job } from '../../contract/steps.js';
import { noteDamagedVersion } from '../../core/damage.js';
import { anyState, type Precondition } from '../../core/preconditions.js';
import { restoredByRollback } from '../../core/targets.js';
import { stretchSince } from '../../history/stretch.js';
import { isVersionWhole } from '../../store/buckets.js';
import { readRecord, updateRecord } from '../../store/record-store.js';
import type { Store } from '../../store/store.js';

/**
 * Looks at what a rollback would restore, as it must be refused before it interrupts another request (rule 15).
 * It tells the record of an incomplete version, and gives a check that refuses one which is out of reach.
 */
export async function checkRollbackTarget(store: Store, { id, cohort, to }: Job): Promise<Precondition> {
  const { record } = await readRecord(store, cohort);
  const target = record && (to === undefined ? restoredByRollback(record) : record.live);
  if (!target) return anyState;
  if (!(await isVersionWhole(store, record, target)))
    await updateRecord(store, cohort, (current) => noteDamagedVersion(current, target));
  if (to === undefined || record.move?.request === id) return anyState;

  return stretchSince(store, record, to).then(
    () => anyState,
    (error: unknown) => {
      if (!isError(error, 'HistoryTooShort')) throw error;
      return () => {
        throw error;
      };
    },
  );
}
