// What the record knows of a cohort's pins. They have a key of their own, so that they outlast it.
// Their revision follows the clock, and rises with every change.

import * as z from 'zod';
import { holdIds } from '../core/group-type.js';
import { partOfRecord } from '../core/part.js';
import type { CohortRecord, Draft } from '../core/record.js';
import { heldBy } from '../core/record.js';

export const PINS = 'pins';

export const pinsPart = partOfRecord(PINS, z.object({ revision: z.number(), count: z.number() }));

/** The pins as they were seen, between two readings of the record. */
export interface PinsReading {
  /** 0 when there are none, and never were. */
  readonly revision: number;
  readonly count: number;
  /** The revision that the record knew beforehand. */
  readonly floor: number;
}

/** A revision below the one that the record knew beforehand is that of pins which Redis has lost in part. */
export function notePins(record: Draft, now: number, { revision, count, floor }: PinsReading): void {
  const known = pinsPart.of(record)?.revision;
  if (revision >= (known ?? 1) || known === floor) pinsPart.set(record, { revision, count });
  if (count > 0) holdIds(record, now);
}

export function lacksPins(record: CohortRecord, version: string | undefined): boolean {
  return (
    version !== undefined && heldBy(record, version, PINS).revision !== (pinsPart.of(record)?.revision ?? 0)
  );
}
