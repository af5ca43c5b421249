// A pin keeps one id in a cohort, or out of it, whatever its exports say.

import * as z from 'zod';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { formatCount } from '../contract/figures.js';
import { idSchemeSchema } from '../contract/id-scheme.js';
import { lineSchema } from '../contract/labels.js';
import { cohortIdSchema, memberIdSchema } from '../contract/names.js';

export const MAX_PINS = 100_000;

export const pinNoteSchema = lineSchema(200);

export const pinChangeSchema = z.object({
  cohort: cohortIdSchema,
  /** `none` takes the pin away. */
  pin: z.enum(['in', 'out', 'none']),
  ids: z.array(memberIdSchema).min(1, 'must not be empty'),
  /** Present if the ids are hashes, as `export` prints them. */
  hashedIn: idSchemeSchema.optional(),
  note: pinNoteSchema.optional(),
});
export type PinChange = z.infer<typeof pinChangeSchema>;

export interface Pin {
  readonly id: string;
  readonly pin: 'in' | 'out';
  /** ISO 8601. */
  readonly time: string;
  readonly note?: string | undefined;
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
