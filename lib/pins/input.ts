import { createHash } from 'node:crypto';
import { type BucketLabels, encodeLabels } from '../blocks/bucket-lists.js';
import { type IdSieve, isErased } from '../blocks/erased-ids.js';
import { bucketOf } from '../blocks/hash.js';
import { quoted } from '../contract/errors.js';
import type { CohortRecord, Version } from '../core/record.js';
import type { CohortLease } from '../engine/cohort-lease.js';
import { notePins, type PinsReading } from './rules.js';
import { readPinState, readPins } from './store.js';

export interface CurrentPins {
  /** Of each pinned id in a bucket, whether it is pinned in. */
  readonly of: (bucket: number) => ReadonlyMap<string, boolean>;
  /** A bucket whose sum is that of a version's stamp needs no change. */
  readonly sums: BucketLabels;
  readonly stamp: Version['pins'];
}

/** Tells the record how the pins stand. It may not know, as they outlast it. */
export async function observePins(
  lease: CohortLease,
  record: CohortRecord,
): Promise<{ record: CohortRecord; reading: PinsReading }> {
  const reading = await readPinState(lease.store, record);
  if (reading.revision === reading.floor) return { record, reading };
  const { record: after, value: lost } = await lease.update((current, now) =>
    notePins(current, now, reading),
  );
  if (lost) {
    lease.context.log.warn(
      `Redis has lost pins of cohort ${quoted(record.cohort)}. Check them, and pin again.`,
    );
    lease.context.count('Damage', 1);
  }
  return { record: after, reading };
}

/** The revision is read first, so a pin that comes during the scan leaves the version outdated. */
export async function readCurrentPins(
  lease: CohortLease,
  record: CohortRecord,
  sieve: IdSieve | undefined,
): Promise<CurrentPins> {
  const { revision, count } = (await observePins(lease, record)).reading;
  const byBucket = new Map<number, Map<string, boolean>>();
  for (const { id, pin } of count > 0 ? (await readPins(lease.store, record.cohort)).pins : []) {
    if (sieve && isErased(sieve, id)) continue;
    const bucket = bucketOf(id);
    byBucket.set(bucket, (byBucket.get(bucket) ?? new Map<string, boolean>()).set(id, pin === 'in'));
  }
  const sums = new Map([...byBucket].map(([bucket, pins]) => [bucket, sumOf(pins)]));
  return {
    of: (bucket) => byBucket.get(bucket) ?? new Map(),
    sums,
    stamp: revision > 0 ? { revision, sums: encodeLabels(sums) } : undefined,
  };
}

function sumOf(pins: ReadonlyMap<string, boolean>): string {
  const lines = [...pins].map(([id, isIn]) => `${isIn ? '+' : '-'}${id}`).sort();
  return createHash('sha256').update(lines.join('\n')).digest('hex').slice(0, 16);
}
