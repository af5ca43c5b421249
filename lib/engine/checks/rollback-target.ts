import { isError } from '../../contract/errors.js';
import type { Job } from '../../contract/steps.js';
import { noteDamagedVersion } from '../../core/damage.js';
import { anyState, type Precondition } from '../../core/preconditions.js';
import { neededByRollback, undoFor } from '../../core/targets.js';
import { findUndoing } from '../../history/undo.js';
import { isVersionWhole } from '../../store/buckets.js';
import { readRecord, updateRecord } from '../../store/record-store.js';
import type { Store } from '../../store/store.js';

/**
 * Looks at what a rollback would restore, as it must be refused before it interrupts another request (rule 15).
 * It tells the record of an incomplete version, and gives a check that refuses one which is out of reach.
 */
export async function checkRollbackTarget(store: Store, job: Job): Promise<Precondition> {
  const { id, cohort, to } = job;
  const { record } = await readRecord(store, cohort);
  const target = record && (to === undefined ? neededByRollback(record) : record.live);
  if (!target) return anyState;
  if (!(await isVersionWhole(store, record, target)))
    await updateRecord(store, cohort, (current) => noteDamagedVersion(current, target));
  // Such a move has its version already.
  const { move } = record;
  if (to === undefined ? move?.action === 'rollback' : move?.request === id) return anyState;

  return findUndoing(store, record, job).then(
    () => anyState,
    (error: unknown) => {
      if (!isError(error, 'HistoryTooShort') && !isError(error, 'DataDamaged')) throw error;
      return (current) => {
        // A promotion may have retired the change set since the record was read.
        if (undoFor(current, job)?.id === undoFor(record, job)?.id) throw error;
      };
    },
  );
}
