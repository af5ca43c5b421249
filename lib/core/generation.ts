// Rule 14: noticing a shard that has returned to an earlier state, from a snapshot, a cut AOF or a stale replica.
//
// A generation is a rising number that every shard keeps for a cohort. The record *issues* each one before it is
// written to the shards, and *confirms* it once all of them have it. So a shard below the confirmed generation
// has gone back, and a shard above the issued one shows that the record has.
import type { Damage } from '../contract/damage.js';
import type { Job } from '../contract/steps.js';
import { type IndexAddress, needsItsKeys, noteDamage, noteUnknownMembers } from './damage.js';
import { awaitForgottenWriters } from './leases.js';
import type { CohortRecord, Draft } from './record.js';

/**
 * What the shards showed, between two readings of the record. Other workers raise generations meanwhile, so the
 * lower bound comes from the record before, and the upper bound from the record after.
 */
export interface ShardReading {
  /** One for each marker: undefined where it is missing, and 0 where it has no generation yet. */
  readonly generations: readonly (number | undefined)[];
  /** The generation that all shards were known to have beforehand. */
  readonly floor: number;
  /** Whether the markers had to be there beforehand. */
  readonly expected: boolean;
  /** Read only when the record has no version that would say. */
  readonly address?: IndexAddress | undefined;
}

export function judgeShards(record: CohortRecord, reading: ShardReading): Damage | undefined {
  const found = reading.generations.filter((generation) => generation !== undefined);
  if (highest(reading) > (record.generation?.issued ?? 0)) return 'record-behind';
  const anyMissing = found.length < reading.generations.length;
  if (anyMissing && reading.expected && needsItsKeys(record)) return 'shard-wiped';
  return Math.min(...found) < reading.floor ? 'shard-behind' : undefined;
}

/** Notes what the shards have lost, if anything, and returns it. */
export function noteShardLoss(
  record: Draft,
  job: Job,
  now: number,
  reading: ShardReading,
): Damage | undefined {
  const loss = judgeShards(record, reading);
  if (loss === 'record-behind') catchUp(record, job, now, reading);
  if (loss) noteDamage(record, loss);
  return loss;
}

/** As `noteShardLoss`, and drops any snapshot, which no longer shows what the index holds. */
export function checkShards(record: Draft, job: Job, now: number, reading: ShardReading): Damage | undefined {
  const loss = noteShardLoss(record, job, now, reading);
  if (loss) record.scratch = undefined;
  return loss;
}

/**
 * The new generation hides what the shards showed, so it belongs in the write that checks them.
 * It follows the clock, so a record that was lost or went back never issues one for a second time.
 */
export function issueGeneration(record: Draft, now: number): number {
  const { issued = 0, confirmed = 0 } = record.generation ?? {};
  record.generation = { issued: Math.max(issued + 1, now), confirmed };
  return record.generation.issued;
}

export function confirmGeneration(record: Draft, generation: number): void {
  const known = record.generation!;
  known.confirmed = Math.max(known.confirmed, generation);
}

/** The cohort has members, and no generation that all shards are known to have. */
export function lacksGeneration({ live, move, generation }: CohortRecord): boolean {
  return live !== undefined && !move && !generation?.confirmed;
}

/**
 * Brings a record that has gone back in time up to the shards' generation. It may have forgotten writers, so it waits
 * out their leases: the newest generation says when the last of them was renewed.
 */
function catchUp(record: Draft, job: Job, now: number, reading: ShardReading): void {
  const issued = highest(reading);
  record.generation = { confirmed: 0, ...record.generation, issued };
  awaitForgottenWriters(record, Math.min(issued, now) + job.settings.lease * 1000, now);
  if (!record.live && reading.address) noteUnknownMembers(record, reading.address);
}

function highest({ generations }: ShardReading): number {
  return Math.max(...generations.map((generation) => generation ?? 0));
}
