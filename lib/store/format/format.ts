// How a record is laid out in the fields of its hash, so that releases of different ages can share it (rule 16).

import type { z } from 'zod';
import { damageCodeOf } from '../../contract/damage.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import { isProvisional } from '../../core/invariants.js';
import {
  type CohortRecord,
  type Draft,
  describe,
  type PublishedRecord,
  publishedSchema,
  recordSchema,
} from '../../core/record.js';
import { historyFields } from '../../history/entries.js';
import { joinRecord, splitRecord } from './from-2.js';

/** The newest format that this release can read and write. Raising it locks nobody out; a record's minimums do. */
export const FORMAT = 2;

/** The hash's fields. Any other is left alone. */
export interface RecordFields {
  /** Absent when there is no record. Otherwise one of the two values below. */
  readonly format?: string | undefined;
  readonly minReader?: string | undefined;
  readonly minWriter?: string | undefined;
  /** JSON of what format 1 had. A command of that format drops anything else from it. */
  readonly state?: string | undefined;
  /** JSON of what later formats added. A command of format 1 never touches it. */
  readonly extension?: string | undefined;
  readonly description?: string | undefined;
}

// Releases of format 1 know no minimums, and look only at `format`. Their commands refuse every value but
// '1', and their readers' `describe` skips the check when it is empty.
const OPEN_TO_FORMAT_1 = '1';
const CLOSED_TO_FORMAT_1 = '';

/** Makes commands of older formats refuse this cohort, and if need be their readers of its versions. */
export function requireFormat(
  record: Draft,
  { writer, reader = 1 }: { writer: number; reader?: number },
): void {
  record.minWriter = Math.max(record.minWriter ?? 1, writer, reader);
  if (reader > (record.minReader ?? 1)) record.minReader = reader;
}

/** For code that may change the cohort. Fields that this release does not know stay in, at any depth. */
export function decodeRecord(cohort: string, fields: RecordFields): Draft {
  assertFormat(cohort, fields, 'minWriter');
  const record = checked(cohort, recordSchema, fields);
  if (record.damage) record.damage = damageCodeOf(record.damage);
  if (fields.minReader) record.minReader = Number(fields.minReader);
  if (fields.minWriter) record.minWriter = Number(fields.minWriter);
  return record;
}

export function decodePublished(cohort: string, fields: RecordFields): PublishedRecord {
  assertFormat(cohort, fields, 'minReader');
  return checked(cohort, publishedSchema, fields);
}

/** An unknown field goes back to where it was in `read`, the fields from which the record was decoded. */
export function encodeRecord(record: CohortRecord, read: RecordFields): RecordFields {
  const { minReader, minWriter, ...rest } = record;
  const readExtension = JSON.parse(read.extension ?? '{}');
  const { state, extension } = splitRecord(rest, readExtension);
  const description = describe(record);
  return {
    ...historyFields(readExtension.history, record.history),
    // A provisional record expires, and a command of format 1 that took it over would leave it so.
    format: (minWriter ?? 1) > 1 || isProvisional(record) ? CLOSED_TO_FORMAT_1 : OPEN_TO_FORMAT_1,
    minReader: minReader?.toString(),
    minWriter: minWriter?.toString(),
    state: JSON.stringify(state),
    extension: JSON.stringify(extension),
    description: description && JSON.stringify(description),
  };
}

/** With no `minimum`, it checks only that the description can be read. */
export function assertFormat(
  cohort: string,
  fields: RecordFields,
  minimum?: 'minReader' | 'minWriter',
): void {
  const { format = OPEN_TO_FORMAT_1 } = fields;
  const known = format === OPEN_TO_FORMAT_1 || format === CLOSED_TO_FORMAT_1;
  const needed = known ? ((minimum && fields[minimum]) ?? OPEN_TO_FORMAT_1) : format;
  if (known && Number(needed) <= FORMAT) return;
  throw new CohortSyncError(
    'FormatTooNew',
    `Cohort ${quoted(cohort)} is stored in format ${needed}, in a way that this release does not know. ` +
      'Upgrade cohort-sync.',
  );
}

/** Gives the JSON itself, because the schema's output would lack the unknown fields. */
function checked<Schema extends z.ZodType>(
  cohort: string,
  schema: Schema,
  { state = '', extension = '{}' }: RecordFields,
): z.output<Schema> {
  try {
    const json = joinRecord(JSON.parse(state), JSON.parse(extension));
    schema.parse(json);
    return json as z.output<Schema>;
  } catch (cause) {
    throw new CohortSyncError(
      'DataDamaged',
      `The record of cohort ${quoted(cohort)} cannot be read. Delete that key, and the next sync will rebuild it.`,
      { cause },
    );
  }
}
