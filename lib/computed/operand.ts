// The members of one input of a formula, bucket by bucket.

import type { PackedIds } from '../blocks/diff.js';
import { NO_IDS } from '../blocks/diff.js';
import { membersOf, reviseBucket } from '../blocks/revise.js';
import { quoted } from '../contract/errors.js';
import type { CohortRecord } from '../core/record.js';
import { Replan } from '../core/replan.js';
import { liveVersionOf, type PublishedVersion, readLasting } from '../history/members.js';
import { readPinsByBucket } from '../pins/input.js';
import { DamagedVersion } from '../store/buckets.js';
import { readRecord } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { Obstacle } from './ancestry.js';

export interface Operand {
  /** About how many ids the bucket has. It is zero only if it has none. */
  countIn(bucket: number): number;
  /** Changes whenever the bucket's ids do. */
  markIn(bucket: number): unknown;
  /** The ids of each of these buckets in turn. */
  read(store: Store, buckets: readonly number[]): AsyncGenerator<PackedIds, void>;
}

/** The version of an input that was live when its record was read. */
export function liveOperand(input: CohortRecord, dependant: string): Operand {
  const version = liveVersionOf(input);
  return {
    countIn: (bucket) => version.manifest[bucket]!.ids,
    markIn(bucket) {
      const { ids, bytes, hashHigh, hashLow } = version.manifest[bucket]!;
      return [ids, bytes, hashHigh, hashLow];
    },
    read: (store, buckets) => readLive(store, version, buckets, dependant),
  };
}

/** A computed input as it will be once it has followed: in the `outdated` buckets, its formula with its pins. */
export function followedOperand(
  input: CohortRecord,
  { live, formula, outdated }: { live: Operand; formula: Operand; outdated: ReadonlySet<number> },
): Operand {
  return {
    countIn: (bucket) => live.countIn(bucket) + (outdated.has(bucket) ? formula.countIn(bucket) : 0),
    markIn: (bucket) =>
      outdated.has(bucket) ? [live.markIn(bucket), formula.markIn(bucket)] : live.markIn(bucket),
    async *read(store, buckets) {
      const fresh = buckets.filter((bucket) => outdated.has(bucket));
      const others = buckets.filter((bucket) => !outdated.has(bucket));
      const pins = fresh.length > 0 ? await readPinsByBucket(store, input) : undefined;
      const [contents, stored] = [formula.read(store, fresh), live.read(store, others)];
      for (const bucket of buckets) {
        const members = (await (outdated.has(bucket) ? contents : stored).next()).value!;
        const pinned = outdated.has(bucket) && pins?.get(bucket);
        yield pinned ? membersOf(reviseBucket({ members, overrides: NO_IDS }, [{ pins: pinned }])) : members;
      }
    },
  };
}

async function* readLive(
  store: Store,
  version: PublishedVersion,
  buckets: readonly number[],
  dependant: string,
): AsyncGenerator<PackedIds, void> {
  try {
    for await (const [, ids] of readLasting(store, version, buckets)) yield ids;
  } catch (error) {
    if (!(error instanceof DamagedVersion)) throw error;
    if ((await readRecord(store, version.cohort)).record?.live !== version.version) throw new Replan();
    throw new Obstacle(
      `Cohort ${quoted(dependant)} cannot be computed, as its input ${quoted(version.cohort)} has lost part ` +
        'of its live version. Sync that input.',
      'broken',
    );
  }
}
