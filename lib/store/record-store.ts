// Reading a cohort's record, and changing it by compare-and-swap.

import { setTimeout as sleep } from 'node:timers/promises';
import { CohortSyncError, isError, quoted } from '../contract/errors.js';
import { assertInvariants, doomUnreferenced, isProvisional, isSpent } from '../core/invariants.js';
import { dropExpired } from '../core/leases.js';
import type { Draft } from '../core/record.js';
import { type CohortRecord, newId } from '../core/record.js';
import { trackingStanding } from '../core/standing.js';
import type { Command } from '../redis/commands.js';
import { decodeRecord, encodeRecord, RECORD_FIELDS, type RecordFields } from './format/format.js';
import { registration, unregister } from './registry.js';
import { scripts } from './scripts.js';
import type { Store } from './store.js';
import { swapFields } from './swap.js';
import { STAGED_TTL_SECONDS } from './version-writer.js';

const MAX_CONFLICTS = 200;
const FIELDS = ['revision', ...RECORD_FIELDS] as const;

type StoredFields = RecordFields & { readonly revision?: string | undefined };

export interface RecordReading {
  readonly record: CohortRecord | undefined;
  /** By the clock of the server that holds the record. */
  readonly now: number;
  readonly fields: StoredFields;
}

/** A named, pure function that changes a fresh copy of the record. */
export type Change<T> = (record: CohortRecord, now: number) => T;

/** Gives the record to start from when a cohort has none. */
type Create = (now: number) => Promise<CohortRecord | undefined>;

export interface Update<T> {
  readonly record: CohortRecord;
  readonly now: number;
  readonly value: T;
}

export class MissingRecord extends CohortSyncError {
  constructor(cohort: string) {
    super(
      'WrongState',
      `There is no cohort ${quoted(cohort)}. Check its name and the prefix, or sync it first.`,
    );
  }
}

/**
 * Reads a record that may not be on the replicas yet, so it is only good for showing. To act on one, use
 * `updateRecord`.
 */
export async function readRecord(store: Store, cohort: string): Promise<RecordReading> {
  return readingOf(cohort, await store.redis.call(readCommand(store, cohort)));
}

/** As `readRecord`, in one round trip. A record that this release cannot read gives its error. */
export async function readRecords(
  store: Store,
  cohorts: readonly string[],
): Promise<(RecordReading | CohortSyncError)[]> {
  const replies = await store.redis.send(cohorts.map((cohort) => readCommand(store, cohort)));
  return cohorts.map((cohort, at) => {
    try {
      return readingOf(cohort, replies[at]);
    } catch (error) {
      if (isError(error, 'FormatTooNew', 'DataDamaged')) return error;
      throw error;
    }
  });
}

export function recordsAmong(readings: readonly (RecordReading | Error)[]): CohortRecord[] {
  return readings.flatMap((reading) => (reading instanceof Error ? [] : (reading.record ?? [])));
}

function readCommand({ keys }: Store, cohort: string): Command {
  return scripts.command('read-record', keys.record(cohort), ...FIELDS);
}

function readingOf(cohort: string, reply: unknown): RecordReading {
  const [now, ...values] = reply as [number, ...(Buffer | null)[]];
  const fields: StoredFields = Object.fromEntries(FIELDS.map((name, at) => [name, values[at]?.toString()]));
  if (fields.format === undefined) return { record: undefined, now, fields };

  const record = decodeRecord(cohort, fields);
  dropExpired(record, now);
  return { record, now, fields };
}

/**
 * The only way in which a record changes. `change` runs again if someone else got in first; if it throws,
 * nothing is written. The result is on the replicas when this resolves (rule 2).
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

    const value = trackingStanding(record, now, () => change(record, now));
    doomUnreferenced(record);
    assertInvariants(record);
    // This comes first, because a registered cohort with no record is taken for one whose record was lost.
    if (isSpent(record) && (await unregister(store, cohort))) unregistered = true;
    if (await swap(store, record, fields)) {
      if (unregistered && !isProvisional(record)) await store.redis.call(registration(store, cohort));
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

function swap(store: Store, record: Draft, { revision }: StoredFields): Promise<boolean> {
  const changed = { ...encodeRecord(record), revision: newId() };
  record.attachments = undefined;
  return swapFields(store, store.keys.record(record.cohort), {
    expected: { revision },
    changed,
    keepMs: lifetimeMs(record),
  });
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
