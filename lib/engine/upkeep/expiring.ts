import { mapAtOnce } from '../../contract/at-once.js';
import { isError } from '../../contract/errors.js';
import { reclaimLapsedLease } from '../../core/leases.js';
import { hasExpiredPins, removeExpiredPins } from '../../expiry/expire.js';
import { needAfterExpiry } from '../../expiry/rules.js';
import { endLook, type Line, readDueLines } from '../../expiry/timetable.js';
import { pinsInput } from '../../pins/input.js';
import { readRecord, updateRecord } from '../../store/record-store.js';
import { requireDecisions, type VaultContext } from '../../vault/gate.js';
import { noteUnkept } from '../../vault/keep.js';

const COHORTS_AT_ONCE = 8;

/** Takes away the pins that have expired, in one cohort or in all. It gives the cohorts that then need a reconcile. */
export async function expirePins(context: VaultContext, only?: string): Promise<string[]> {
  const lines = only === undefined ? await readDueLines(context.store) : [{ cohort: only, time: Date.now() }];
  const due = await mapAtOnce(lines, COHORTS_AT_ONCE, (line) =>
    look(context, line).catch((error: unknown) => {
      // `status` tells of a record that cannot be read, which must not hold up the others.
      if (only !== undefined || !isError(error, 'FormatTooNew', 'DataDamaged', 'WrongState')) throw error;
      return false;
    }),
  );
  return lines.filter((_, at) => due[at]).map(({ cohort }) => cohort);
}

async function look(context: VaultContext, line: Line): Promise<boolean> {
  const { store } = context;
  const { cohort } = line;
  if (await hasExpiredPins(store, cohort)) {
    await requireDecisions(context, cohort);
    if (await removeExpiredPins(store, cohort)) await noteUnkept(store, { kind: 'cohort', cohort });
  }
  const reading = await readRecord(store, cohort);
  const tell = reading.record && (await pinsInput.observe(store, reading.record));
  const { record, now } = tell ? await updateRecord(store, cohort, tell) : reading;
  if (record) reclaimLapsedLease(record, now);
  const need = record ? needAfterExpiry(record, line.time) : 'nothing';
  if (need === 'nothing') await endLook(store, line);
  return need === 'reconcile';
}
