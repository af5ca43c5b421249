// Reading a cohort's record.

import { CohortSyncError, isError, quoted } from '../contract/errors.js';
import { dropExpired } from '../core/leases.js';
import type { CohortRecord } from '../core/record.js';
import type { Command } from '../redis/commands.js';
import { decodeRecord, RECORD_FIELDS, type RecordFields } from './format/format.js';
import { textNames } from './format/texts.js';
import { scripts } from './scripts.js';
import type { Store } from './store.js';

const FIELDS = [...RECORD_FIELDS, 'description', 'revision'] as const;

/** What each store last read or wrote of a record. A text never changes under its name, so it is not read again. */
const lastSeen = new WeakMap<Store, RecordFields>();

export interface RecordReading {
  readonly record: CohortRecord | undefined;
  /** By the clock of the server that holds the record. */
  readonly now: number;
  readonly fields: RecordFields;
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
  const known = lastSeen.get(store);
  const reading = readingOf(cohort, await store.redis.call(readCommand(store, cohort, known)), known);
  noteSeen(store, reading.fields);
  return reading;
}

export function noteSeen(store: Store, fields: RecordFields): void {
  lastSeen.set(store, fields);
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

export function recordsAmong(readings: readonly (Pick<RecordReading, 'record'> | Error)[]): CohortRecord[] {
  return readings.flatMap((reading) => (reading instanceof Error ? [] : (reading.record ?? [])));
}

function readCommand({ keys }: Store, cohort: string, known: RecordFields = {}): Command {
  return scripts.command('read-record', keys.record(cohort), known.texts ?? '', ...FIELDS);
}

function readingOf(cohort: string, reply: unknown, known: RecordFields = {}): RecordReading {
  const [now, values, texts] = reply as [number, (Buffer | null)[], (Buffer | null)[]];
  const fields = Object.fromEntries<string | undefined>(
    FIELDS.map((name, at) => [name, values[at]?.toString()]),
  );
  for (const name of textNames(fields)) fields[name] = known[name] ?? texts.shift()?.toString();
  if (fields.format === undefined) return { record: undefined, now, fields };

  const record = decodeRecord(cohort, fields);
  dropExpired(record, now);
  return { record, now, fields };
}
