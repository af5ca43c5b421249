// Noticing that Redis has lost something, without scanning the index and without a lease (rules 8 and 14).

import type { Damage } from '../contract/damage.js';
import { DEFAULT_GROUP_TYPE } from '../contract/names.js';
import type { Job } from '../contract/steps.js';
import { hasEvicted, needsItsKeys, recordOfLostCohort } from '../core/damage.js';
import type { ShardReading } from '../core/generation.js';
import { judgeShards } from '../core/generation.js';
import type { CohortRecord } from '../core/record.js';
import { newRecord } from '../core/record.js';
import { glanceAtRecords } from './glance.js';
import { readGenerations, readGenerationsOfEach, readIndexAddress } from './markers.js';
import { countEvictions } from './memory.js';
import { MissingRecord, readRecord } from './record-reading.js';
import { isRegistered } from './registry.js';
import type { Store } from './store.js';

type Claimant = Pick<Job, 'cohort' | 'groupType' | 'settings'>;

/** The record for a cohort that has none, whether it is new or its record was lost. */
export async function firstRecord(store: Store, claimant: Claimant, now: number): Promise<CohortRecord> {
  const { cohort, groupType = DEFAULT_GROUP_TYPE } = claimant;
  return (await recordIfLost(store, claimant, now)) ?? newRecord(cohort, groupType);
}

/** The record to start from for a cohort whose own was lost. Undefined if the cohort has left no trace in Redis. */
export async function recordIfLost(
  store: Store,
  claimant: Claimant,
  now: number,
): Promise<CohortRecord | undefined> {
  const { cohort, groupType = DEFAULT_GROUP_TYPE } = claimant;
  const address = await readIndexAddress(store, cohort);
  if (!address && !(await isRegistered(store, cohort))) return undefined;
  return recordOfLostCohort(claimant, now, address ?? { groupType, layout: store.keys.hostedIndex?.layout });
}

/**
 * What a request would find that each cohort's index has lost, given records that were just read.
 * It changes nothing, and takes at most three round trips.
 */
export async function lookForLosses(
  store: Store,
  records: readonly CohortRecord[],
): Promise<Map<string, Damage>> {
  const losses = new Map<string, Damage>();
  if (records.length === 0) return losses;
  const generations = await readGenerationsOfEach(
    store,
    records.map(({ cohort }) => cohort),
  );
  const evictions = await countEvictions(store);
  const doubtful = new Map<string, ShardReading>();
  for (const [at, before] of records.entries()) {
    const shards = readingAfter(before, generations[at]!);
    if (judgeShards(before, shards)) doubtful.set(before.cohort, shards);
    else if (hasEvicted(before, evictions)) losses.set(before.cohort, 'keys-evicted');
  }

  for (const reading of await glanceAtRecords(store, [...doubtful.keys()])) {
    const after = reading instanceof Error ? undefined : reading.record;
    const loss = after && judgeShards(after, doubtful.get(after.cohort)!);
    if (loss) losses.set(after.cohort, loss);
  }
  return losses;
}

export async function readShards(
  store: Store,
  cohort: string,
): Promise<{ record: CohortRecord; shards: ShardReading }> {
  // Connecting comes first: a shard that goes back after the record is read then fails this invocation.
  await store.redis.primaries();
  const { record } = await readRecord(store, cohort);
  if (!record) throw new MissingRecord(cohort);
  return { record, shards: await readShardsAfter(store, record) };
}

async function readShardsAfter(store: Store, record: CohortRecord): Promise<ShardReading> {
  const generations = await readGenerations(store, record.cohort);
  const ahead = generations.some((generation = 0) => generation > (record.generation?.issued ?? 0));
  const address = ahead && !record.live ? await readIndexAddress(store, record.cohort) : undefined;
  return { ...readingAfter(record, generations), address };
}

function readingAfter(record: CohortRecord, generations: ShardReading['generations']): ShardReading {
  return { generations, floor: record.generation?.confirmed ?? 0, expected: needsItsKeys(record) };
}
