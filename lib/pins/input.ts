// Pins as an input: each keeps one id in a cohort, or out of it, whatever the content says.

import { createHash } from 'node:crypto';
import { decodeLabels, encodeLabels } from '../blocks/bucket-lists.js';
import type { IdSieve } from '../blocks/erased-ids.js';
import { isErased } from '../blocks/erased-ids.js';
import { BUCKETS, bucketOf } from '../blocks/hash.js';
import type { CohortStatus } from '../contract/status.js';
import type { CohortRecord } from '../core/record.js';
import { heldBy, versionOf } from '../core/record.js';
import { Replan } from '../core/replan.js';
import { readErasures } from '../erasure/list.js';
import { erasurePart } from '../erasure/rules.js';
import type { Input, Revision } from '../feature/input.js';
import type { Lease } from '../feature/work.js';
import type { Change } from '../store/record-store.js';
import { updateRecord } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { lacksPins, notePins, PINS, pinsPart } from './rules.js';
import { lookUpPins, purgePins, readPinState, readPins, removePins } from './store.js';

const BYTES_A_PIN = 100;

export const pinsInput: Input = {
  name: PINS,
  label: 'pins',
  observe,
  isLackedBy: lacksPins,
  revise,
  remove: removePins,
  forget: (record) => pinsPart.set(record, undefined),
  purge,
  readStatus: async () => (status, record) => ({
    ...status,
    pins: pinsStatusOf(record),
    storedBytes: status.storedBytes! + (pinsPart.of(record)?.count ?? 0) * BYTES_A_PIN,
  }),
};

async function observe(store: Store, seen: CohortRecord): Promise<Change<void> | undefined> {
  const reading = await readPinState(store, seen);
  if (reading.revision === reading.floor && reading.count === (pinsPart.of(seen)?.count ?? 0))
    return undefined;
  return (record, now) => {
    // A delete may have removed the pins since they were read.
    if (record.lastModified === seen.lastModified) notePins(record, now, reading);
  };
}

/**
 * The revision is from before the scan, so a pin that comes meanwhile leaves the version outdated. A base that holds
 * every pin needs no scan.
 */
async function revise({ store }: Lease, record: CohortRecord, base: string | undefined): Promise<Revision> {
  const { revision = 0, count = 0 } = pinsPart.of(record) ?? {};
  const before = heldBy(record, base, PINS);
  const { erasedAt = 0, unerasedAt = 0 } = erasurePart.of(record) ?? {};
  const sieved = Math.max(erasedAt, unerasedAt) || undefined;
  // A formula replaces whole buckets, and so needs all their pins.
  const isEditedById = !versionOf(record, base)?.formula;
  if (count > 0 && isEditedById && before.revision === revision && before.sieved === sieved) {
    const ofEdited: Revision['ofEdited'] = async (ids) => {
      const pins = await lookUpPins(store, record.cohort, ids, revision);
      // A pin that the sums do not show could never be undone.
      if (!pins) throw new Replan();
      return { pins, keepsOverrides: true };
    };
    return { buckets: [], of: () => ({}), ofEdited };
  }

  const byBucket = await readPinsByBucket(store, record);
  const sums = new Map([...byBucket].map(([bucket, pins]) => [bucket, sumOf(pins)]));
  const applied = decodeLabels(before.sums);
  return {
    held: revision > 0 || before.revision > 0 ? { revision, sums: encodeLabels(sums), sieved } : undefined,
    buckets: BUCKETS.filter((bucket) => applied.get(bucket) !== sums.get(bucket)),
    of: (bucket) => ({ pins: byBucket.get(bucket) }),
  };
}

/** Of each pinned id, whether it is pinned in. The pins of erased ids do not count. */
export async function readPinsByBucket(
  store: Store,
  record: CohortRecord,
): Promise<Map<number, Map<string, boolean>>> {
  const byBucket = new Map<number, Map<string, boolean>>();
  if (!pinsPart.of(record)?.count) return byBucket;
  const { sieve } = await readErasures(store, record.groupType);
  for (const { id, pin } of (await readPins(store, record.cohort)).pins) {
    if (sieve && isErased(sieve, id)) continue;
    const bucket = bucketOf(id);
    byBucket.set(bucket, (byBucket.get(bucket) ?? new Map<string, boolean>()).set(id, pin === 'in'));
  }
  return byBucket;
}

function sumOf(pins: ReadonlyMap<string, boolean>): string {
  const lines = [...pins].map(([id, isIn]) => `${isIn ? '+' : '-'}${id}`).sort();
  return createHash('sha256').update(lines.join('\n')).digest('hex').slice(0, 16);
}

async function purge(store: Store, record: CohortRecord, erased: IdSieve): Promise<void> {
  await purgePins(store, record.cohort, erased);
  const recount = await observe(store, record);
  if (recount) await updateRecord(store, record.cohort, recount);
}

function pinsStatusOf(record: CohortRecord): CohortStatus['pins'] {
  const { count = 0 } = pinsPart.of(record) ?? {};
  const waiting = lacksPins(record, record.live);
  return count > 0 || waiting ? { count, waiting } : undefined;
}
