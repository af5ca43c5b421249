// A pin keeps one id in a cohort, or out of it, whatever its exports say.

import * as z from 'zod';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { formatCount } from '../contract/figures.js';
import { idSchemeSchema } from '../contract/id-scheme.js';
import { lineSchema } from '../contract/labels.js';
import { cohortIdSchema, memberIdSchema } from '../contract/names.js';
import { spanSchema } from '../contract/spans.js';

export const MAX_PINS = 100_000;

export const pinNoteSchema = lineSchema(200);

/** A time with no zone would mean another moment on each machine. */
export const pinEndSchema = z.union(
  [z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 }), z.iso.date()],
  'must look like 2027-01-31T18:00:00Z, with a zone, or be a day, which begins in UTC',
);

export const pinChangeSchema = z.object({
  cohort: cohortIdSchema,
  /** `none` takes the pin away. */
  pin: z.enum(['in', 'out', 'none']),
  ids: z.array(memberIdSchema).min(1, 'must not be empty'),
  /** Present if the ids are hashes, as `export` prints them. */
  hashedIn: idSchemeSchema.optional(),
  note: pinNoteSchema.optional(),
  /** When the pin ends, or after how long by the server's clock. */
  until: pinEndSchema.optional(),
  for: spanSchema.optional(),
});
export type PinChange = z.infer<typeof pinChangeSchema>;

export interface Pin {
  readonly id: string;
  readonly pin: 'in' | 'out';
  /** ISO 8601. */
  readonly time: string;
  readonly note?: string | undefined;
  /** When it ends, if ever. ISO 8601. */
  readonly until?: string | undefined;
}

export interface PinPage {
  readonly pins: Pin[];
  /** Absent on the last page. */
  readonly next?: string | undefined;
}

export function tooManyPins(cohort: string): CohortSyncError {
  return new CohortSyncError(
    'WrongState',
    `Cohort ${quoted(cohort)} would have more than ${formatCount(MAX_PINS)} pins, which is the limit. ` +
      'Unpin some, or put these ids in its source.',
  );
}
