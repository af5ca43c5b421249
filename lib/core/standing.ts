// A cohort's *standing* is the part of its record that no source can give again. It must outlast Redis.

import * as z from 'zod';
import type { CohortRecord, Draft } from './record.js';
import { recordSchema } from './record.js';

export const standingSchema = recordSchema.pick({
  definition: true,
  groupType: true,
  idScheme: true,
  layout: true,
  holdsIdsSince: true,
  paused: true,
  rejected: true,
  lastWhole: true,
});
export type Standing = z.infer<typeof standingSchema>;

export function standingOf(record: CohortRecord): Standing {
  const { definition, groupType, idScheme, layout, holdsIdsSince, paused, rejected, lastWhole } = record;
  return { definition, groupType, idScheme, layout, holdsIdsSince, paused, rejected, lastWhole };
}

/** Makes a change, and raises `decidedAt` if the standing is then another. */
export function trackingStanding<T>(record: Draft, now: number, change: () => T): T {
  const before = JSON.stringify(standingOf(record));
  const value = change();
  if (JSON.stringify(standingOf(record)) !== before)
    record.decidedAt = Math.max((record.decidedAt ?? 0) + 1, now);
  return value;
}
