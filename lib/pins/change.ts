// Storing pins. That changes no member: a reconcile does.

import type { IdSieve } from '../blocks/erased-ids.js';
import { isErased } from '../blocks/erased-ids.js';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { NO_SCHEME } from '../contract/id-scheme.js';
import { secondsIn } from '../contract/spans.js';
import { holdIds, takesSameIds } from '../core/group-type.js';
import type { CohortRecord } from '../core/record.js';
import { keepingErasedOut } from '../erasure/list.js';
import { assertReadsIn } from '../schemes/rules.js';
import { readScheme, storedIds } from '../schemes/stored-ids.js';
import { MissingRecord, readRecord, updateRecord } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { notePins } from './rules.js';
import type { PinChange } from './schema.js';
import { assertRoom, purgePins, readPinState, writePins } from './store.js';

/**
 * Resolves once the change is on the replicas, with the number of ids that it left out as erased. A cohort is not
 * made for a pin, which would hide a misspelling.
 */
export async function changePins(store: Store, change: PinChange): Promise<number> {
  const { cohort } = change;
  const { record, now } = await readRecord(store, cohort);
  if (!record) throw new MissingRecord(cohort);
  if (!record.live && !record.lease && !record.move && !record.lost)
    throw new CohortSyncError('WrongState', `Cohort ${quoted(cohort)} has no live version. Sync it first.`);
  const until = endOf(change, now);
  const given = [...new Set(await storedIds(store, record.groupType, change))];
  if (given.length === 0) throw new CohortSyncError('InvalidRequest', 'An id is empty once it is trimmed.');
  const write = async (sieve: IdSieve | undefined): Promise<number> => {
    const ids = given.filter((id) => !sieve || !isErased(sieve, id));
    if (ids.length > 0) await storePins(store, record, now, { ...change, ids, until });
    return given.length - ids.length;
  };
  return keepingErasedOut(store, record.groupType, write, (sieve) => purgePins(store, cohort, sieve));
}

async function storePins(store: Store, found: CohortRecord, now: number, change: PinChange): Promise<void> {
  const { cohort, pin, ids } = change;
  const scheme = (await readScheme(store, found.groupType)) ?? NO_SCHEME;
  const before = await readPinState(store, found);
  if (pin !== 'none') await assertRoom(store, cohort, before.count, ids);
  const { record: begun } = await updateRecord(store, cohort, (current, at) => {
    if (current.groupType !== found.groupType || current.lease?.changesType) throw deletedMeanwhile(cohort);
    assertReadsIn(current, scheme);
    holdIds(current, at);
  });
  await writePins(store, change, now);

  const after = await readPinState(store, { cohort });
  const { record: ended } = await updateRecord(store, cohort, (current, at) => {
    if (takesSameIds(begun, current)) notePins(current, at, after);
  });
  if (takesSameIds(begun, ended)) return;
  await writePins(store, { ...change, pin: 'none' }, now);
  throw deletedMeanwhile(cohort);
}

function endOf({ until, for: span }: PinChange, now: number): string | undefined {
  if (until !== undefined && span !== undefined)
    throw new CohortSyncError('InvalidRequest', 'Say when a pin ends with "for" or with "until", not both.');
  if (until !== undefined && Date.parse(until) <= now)
    throw new CohortSyncError('InvalidRequest', `The time ${until} has passed, so nothing was pinned.`);
  return span === undefined ? until : new Date(now + secondsIn(span) * 1000).toISOString();
}

function deletedMeanwhile(cohort: string): CohortSyncError {
  return new CohortSyncError(
    'WrongState',
    `Cohort ${quoted(cohort)} was deleted meanwhile, so nothing was pinned.`,
  );
}
