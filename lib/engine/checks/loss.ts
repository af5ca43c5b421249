// Noticing that Redis has lost something, without scanning the index (rules 8 and 14).
import type { Damage } from '../../contract/damage.js';
import { sum } from '../../contract/figures.js';
import { DEFAULT_GROUP_TYPE } from '../../contract/names.js';
import {
  type FirstRequest,
  hasEvicted,
  needsItsKeys,
  noteDamage,
  noteDamagedVersion,
  recordOfLostCohort,
  recordOfNewCohort,
} from '../../core/damage.js';
import { checkShards, judgeShards, type ShardReading } from '../../core/generation.js';
import type { CohortRecord } from '../../core/record.js';
import { isVersionWhole } from '../../store/buckets.js';
import { readGenerations, readGenerationsOfEach, readIndexPlace } from '../../store/markers.js';
import { readMemory } from '../../store/memory.js';
import { MissingRecord, readRecord, readRecords } from '../../store/record-store.js';
import { isRegistered } from '../../store/registry.js';
import type { Store } from '../../store/store.js';
import type { CohortLease } from '../cohort-lease.js';

/** The record for a cohort that has none: it is new, or its record was lost. */
export async function firstRecord(
  store: Store,
  job: FirstRequest,
  now: number,
): Promise<CohortRecord | undefined> {
  const place = await readIndexPlace(store, job.cohort);
  if (place) return recordOfLostCohort(job, now, place);
  if (!(await isRegistered(store, job.cohort))) return recordOfNewCohort(job);
  const groupType = job.groupType ?? DEFAULT_GROUP_TYPE;
  return recordOfLostCohort(job, now, { groupType, layout: store.keys.hostedIndex?.layout });
}

/** Notes in the record what Redis has lost of the index or of the chosen versions, and returns the record. */
export async function checkForLoss(
  lease: CohortLease,
  choose: (record: CohortRecord) => readonly (string | undefined)[],
): Promise<CohortRecord> {
  const { store, job } = lease;
  const { record: before, shards } = await readShards(store, job.cohort);
  const incomplete: string[] = [];
  for (const id of new Set(choose(before))) {
    if (id && !(await isVersionWhole(store, before, id))) incomplete.push(id);
  }
  const evicted = hasEvicted(before, await countEvictions(store));

  const { record } = await lease.update((current, now) => {
    checkShards(current, job, now, shards);
    if (evicted) noteDamage(current, 'keys-evicted');
    for (const id of incomplete) noteDamagedVersion(current, id);
  });
  return record;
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

  for (const reading of await readRecords(store, [...doubtful.keys()])) {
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
  const place = ahead && !record.live ? await readIndexPlace(store, record.cohort) : undefined;
  return { ...readingAfter(record, generations), place };
}

function readingAfter(record: CohortRecord, generations: ShardReading['generations']): ShardReading {
  return { generations, floor: record.generation?.confirmed ?? 0, expected: needsItsKeys(record) };
}

export async function countEvictions(store: Store): Promise<number> {
  return sum((await readMemory(store)).map(({ indexEvictions }) => indexEvictions));
}
