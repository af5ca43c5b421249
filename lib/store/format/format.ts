// How a record is laid out in the fields of its hash (rule 16). It is migrated as it is read, and its next
// write stores it in today's format.

import { CohortSyncError, quoted } from '../../contract/errors.js';
import type { Draft } from '../../core/record.js';
import { describe, recordSchema } from '../../core/record.js';
import { fromFormat1 } from './from-1.js';
import { fromFormat2 } from './from-2.js';
import type { Migration, StoredRecord } from './migration.js';

/** Each brings a record up from the format of its number. Add one whenever what is stored changes. */
const MIGRATIONS: readonly Migration[] = [fromFormat1, fromFormat2];

export const FORMAT = MIGRATIONS.length + 1;

/** Those that a record is read from. Only format 2 has `extension`. */
export const RECORD_FIELDS = ['format', 'state', 'extension'] as const;

/** `format` is absent when there is no record. */
export type RecordFields = Readonly<
  Partial<Record<(typeof RECORD_FIELDS)[number] | 'description', string | undefined>>
>;

export function decodeRecord(cohort: string, fields: RecordFields): Draft {
  assertKnownFormat(cohort, fields);
  try {
    let stored: StoredRecord = {
      state: JSON.parse(fields.state ?? ''),
      extension: JSON.parse(fields.extension ?? '{}'),
    };
    for (const migrate of MIGRATIONS.slice(formatOf(fields) - 1)) stored = migrate(stored);
    return { ...recordSchema.parse(stored.state), attachments: stored.attachments };
  } catch (cause) {
    throw new CohortSyncError(
      'DataDamaged',
      `The record of cohort ${quoted(cohort)} cannot be read. Delete that key, and the next sync will rebuild it.`,
      { cause },
    );
  }
}

/** The fields to set, and with no value, to remove. */
export function encodeRecord({ attachments, ...record }: Draft): Record<string, string | undefined> {
  const description = describe(record);
  return {
    ...attachments,
    format: String(FORMAT),
    state: JSON.stringify(record),
    description: description && JSON.stringify(description),
  };
}

/** Format 2 wrote 1 or nothing as its number, and is told by its extension. */
function formatOf({ format, extension }: RecordFields): number {
  return Number(format) > 1 ? Number(format) : extension === undefined ? 1 : 2;
}

export function assertKnownFormat(cohort: string, { format = '' }: RecordFields): void {
  if (Number(format) <= FORMAT) return;
  throw new CohortSyncError(
    'FormatTooNew',
    `Cohort ${quoted(cohort)} is stored in format ${format}, and this release knows formats up to ${FORMAT}. ` +
      'Upgrade cohort-sync.',
  );
}
