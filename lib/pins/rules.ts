// What the record knows of a cohort's pins. Their revision follows the clock, and rises with every change.
import type { CohortRecord, Draft } from '../core/record.js';
import { requireFormat } from '../store/format/format.js';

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
  const lost = revision < floor && record.pins?.revision === floor;
  if (lost) record.pins = { revision, count, lostAt: now };
  else if (revision >= (record.pins?.revision ?? 1)) record.pins = { ...record.pins, revision, count };
  if (record.pins) requireFormat(record, { writer: 2 });
  return lost;
}

/** Comes before the write, so that no command of format 1 can overlook a pin. Whoever pins has seen to any loss. */
export function beginPinning(record: Draft, now: number, reading: PinsReading): void {
  record.pins ??= { revision: 0, count: 0 };
  if (!notePins(record, now, reading)) record.pins.lostAt = undefined;
}

export function lacksPins({ pins, versions }: CohortRecord, version: string | undefined): boolean {
  return version !== undefined && (versions[version]!.pins?.revision ?? 0) !== (pins?.revision ?? 0);
}
