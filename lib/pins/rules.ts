// What the record knows of a cohort's pins. They have a key of their own, so that they outlast it.
// Their revision follows the clock, and rises with every change.

import * as z from 'zod';
import { holdIds } from '../core/group-type.js';
import { partOfRecord } from '../core/part.js';
import type { CohortRecord, Draft } from '../core/record.js';
import { heldBy } from '../core/record.js';

export const PINS = 'pins';

export const pinsPart = partOfRecord(
  PINS,
  z.object({ revision: z.number(), count: z.number(), lostAt: z.number().optional() }),
);

/** The pins as they were seen, between two readings of the record. */
export interface PinsReading {
  /** 0 when there are none, and never were. */
  readonly revision: number;
  readonly count: number;
  /** The revision that the record knew beforehand. */
  readonly floor: number;
}

/** Returns whether Redis has lost changes to the pins. Nothing can bring those back, so the rest go on counting. */
export function notePins(record: Draft, now: number, { revision, count, floor }: PinsReading): boolean {
  const known = pinsPart.of(record);
  const lost = revision < floor && known?.revision === floor;
  if (lost) pinsPart.set(record, { revision, count, lostAt: now });
  else if (revision >= (known?.revision ?? 1)) pinsPart.set(record, { ...known, revision, count });
  if (count > 0) holdIds(record, now);
  return lost;
}

/**
 * Prepares the record for a write of pins. A new pin clears the warning about lost pins, because its author has been
 * shown it.
 */
export function beginPinning(record: Draft, now: number, reading: PinsReading): void {
  holdIds(record, now);
  if (!pinsPart.of(record)) pinsPart.set(record, { revision: 0, count: 0 });
  if (!notePins(record, now, reading)) pinsPart.edit(record)!.lostAt = undefined;
}

export function lacksPins(record: CohortRecord, version: string | undefined): boolean {
  return (
    version !== undefined && heldBy(record, version, PINS).revision !== (pinsPart.of(record)?.revision ?? 0)
  );
}
