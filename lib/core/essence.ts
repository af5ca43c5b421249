// A cohort's *essence* is the part of its record that no source can give again. It must outlast Redis.

import * as z from 'zod';
import type { CohortRecord, Draft } from './record.js';
import { recordSchema } from './record.js';

export const essenceSchema = recordSchema.pick({
  definition: true,
  groupType: true,
  idScheme: true,
  layout: true,
  holdsIdsSince: true,
  paused: true,
  rejected: true,
  lastWhole: true,
});
export type Essence = z.infer<typeof essenceSchema>;

export function essenceOf(record: CohortRecord): Essence {
  const { definition, groupType, idScheme, layout, holdsIdsSince, paused, rejected, lastWhole } = record;
  return { definition, groupType, idScheme, layout, holdsIdsSince, paused, rejected, lastWhole };
}

/** Makes a change, and raises `decidedAt` if the essence is then another. */
export function trackingEssence<T>(record: Draft, now: number, change: () => T): T {
  const before = JSON.stringify(essenceOf(record));
  const value = change();
  if (JSON.stringify(essenceOf(record)) !== before)
    record.decidedAt = Math.max((record.decidedAt ?? 0) + 1, now);
  return value;
}
