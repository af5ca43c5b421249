// Changing a cohort's record, by compare-and-swap.

import { setTimeout as sleep } from 'node:timers/promises';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { trackingEssence } from '../core/essence.js';
import { assertInvariants, doomUnreferenced, isProvisional, isSpent } from '../core/invariants.js';
import type { Draft } from '../core/record.js';
import { type CohortRecord, newId } from '../core/record.js';
import { newsOf } from '../core/standing.js';
import { publishStanding } from './directory/publish.js';
import { encodeRecord, type RecordFields } from './format/format.js';
import { MissingRecord, noteSeen, type RecordReading, readRecord } from './record-reading.js';
import { registration, unregister } from './registry.js';
import type { Store } from './store.js';
import { swapFields } from './swap.js';
import { STAGED_TTL_SECONDS } from './version-writer.js';

export {
  MissingRecord,
  type RecordReading,
  readRecord,
  readRecords,
  recordsAmong,
} from './record-reading.js';

const MAX_CONFLICTS = 200;

/** The revision that each store last wrote, and so knows to be on the replicas. */
const lastWritten = new WeakMap<Store, string>();

/** A named, pure function that changes a fresh copy of the record. */
export type Change<T> = (record: CohortRecord, now: number) => T;

/** Gives the record to start from when a cohort has none. */
type Create = (now: number) => Promise<CohortRecord | undefined>;

export interface Update<T> {
  readonly record: CohortRecord;
  readonly now: number;
  readonly value: T;
}

/**
 * The only way in which a record changes. `change` runs again if someone else got in first; if it throws,
 * nothing is written. The result is on the replicas when this resolves (rule 2), and readers have been told of it.
 */
export async function updateRecord<T>(
  store: Store,
  cohort: string,
  change: Change<T>,
  create?: Create,
): Promise<Update<T>> {
  let unregistered = false;
  for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
    const { record, now, fields } = await readOrCreate(store, cohort, create);
    if (!record) throw new MissingRecord(cohort);

    const told = fields.format === undefined ? undefined : newsOf(record);
    const mayExpire = isProvisional(record);
    const value = trackingEssence(record, now, () => change(record, now));
    doomUnreferenced(record);
    assertInvariants(record);
    // This comes first, because a registered cohort with no record is taken for one whose record was lost.
    if (isSpent(record) && (await unregister(store, cohort))) unregistered = true;
    if (await swap(store, record, fields, mayExpire)) {
      if (unregistered && !isProvisional(record)) await store.redis.call(registration(store, cohort));
      if (newsOf(record) !== told) await publishStanding(store, cohort);
      return { record, now, value };
    }
    await sleep(Math.random() * Math.min(2 ** conflicts, 50));
  }
  throw new CohortSyncError(
    'RedisUnavailable',
    `The record of cohort ${quoted(cohort)} is too busy to change.`,
  );
}

async function readOrCreate(store: Store, cohort: string, create?: Create): Promise<RecordReading> {
  const before = await readRecord(store, cohort);
  if (before.record || !create) return before;
  const created = await create(before.now);
  // `create` would mistake a cohort that another request has just made for one whose record was lost.
  const after = await readRecord(store, cohort);
  return after.record ? after : { ...after, record: created };
}

/** Writes only the fields that differ from those that were read. */
async function swap(store: Store, record: Draft, read: RecordFields, mayExpire: boolean): Promise<boolean> {
  const { revision, ...before } = read;
  const after = encodeRecord(record);
  const differing = Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
  const changed = {
    ...Object.fromEntries(differing.map((name) => [name, after[name]])),
    ...record.attachments,
  };
  record.attachments = undefined;
  if (Object.keys(changed).length === 0 && revision === lastWritten.get(store)) return true;

  const next = newId();
  const isSwapped = await swapFields(store, store.keys.record(record.cohort), {
    expected: { revision },
    changed: { ...changed, revision: next },
    keepMs: mayExpire || isProvisional(record) ? lifetimeMs(record) : undefined,
  });
  if (isSwapped) {
    lastWritten.set(store, next);
    noteSeen(store, after);
  }
  return isSwapped;
}

/** Should a dry run of an unknown cohort be killed, its record expires along with its buckets. */
function lifetimeMs(record: CohortRecord): number {
  if (!isProvisional(record)) return Number.POSITIVE_INFINITY;
  return isSpent(record) ? 0 : STAGED_TTL_SECONDS * 1000;
}

/** Whether a change would alter a record, which a try on a copy shows without a write. */
export function wouldChange(record: CohortRecord, now: number, change: Change<unknown>): boolean {
  const copy = structuredClone(record);
  change(copy, now);
  return JSON.stringify(copy) !== JSON.stringify(record);
}
