// Damage is a reason not to trust the index. Only a rebuild, a move from a scan of the index, clears it (rule 8).
import type { Damage } from '../contract/damage.js';
import type { Layout } from '../contract/layout.js';
import type { Job } from '../contract/steps.js';
import { awaitForgottenWriters } from './leases.js';
import { type CohortRecord, type Draft, newRecord } from './record.js';

/** Where a cohort's markers say that its index entries are. */
export interface IndexAddress {
  readonly groupType: string;
  readonly layout: Layout | undefined;
}

const LOSSES: readonly Damage[] = [
  'record-lost',
  'record-behind',
  'shard-behind',
  'shard-wiped',
  'keys-evicted',
];

export function isLoss(damage: string | undefined): damage is Damage {
  return LOSSES.includes(damage as Damage);
}

/** Marks the index as damaged. Only the first cause is kept, as the later ones tend to follow from it. */
export function noteDamage(record: Draft, damage: Damage): void {
  record.damage ??= damage;
  if (!isLoss(damage)) return;
  record.hasOrphans = true;
  record.losses = (record.losses ?? 0) + 1;
}

export function noteDamagedVersion(record: Draft, id: string): void {
  const version = record.versions[id];
  if (version) version.damaged = true;
  // A move needs only its two ends, and a rebuild may be there to replace this very version.
  const needed = record.move ? [record.move.from, record.move.to] : [record.live];
  if (needed.includes(id)) noteDamage(record, 'version-incomplete');
}

/**
 * Notes damage if the record is not the one that a writer began with, since the new one does not know of its writes.
 */
export function noteIfRecordReplaced(record: Draft, knownId: string): void {
  if (record.id !== knownId) noteDamage(record, 'record-lost');
}

/**
 * Whether a shard with no markers would harm the cohort. On the way to no members it cannot, unless the index
 * has a host: a shard from before the cohort was taken over has the host's members.
 */
export function needsItsKeys({ move, live, layout }: CohortRecord): boolean {
  if (!move) return live !== undefined;
  const stillWriting = move.partitions.some(({ next, end }) => next < end);
  return move.to !== undefined || (layout !== undefined && live !== undefined && stillWriting);
}

export function hasEvicted(record: CohortRecord, evictions: number): boolean {
  return needsItsKeys(record) && evictions > 0 && evictions !== record.evictions;
}

/** Evictions up to this count no longer matter, because a scan or a full load is about to make up for them. */
export function acceptEvictions(record: Draft, evictions: number): void {
  record.evictions = evictions;
}

/** The record for a cohort whose own was lost, perhaps with writer leases out. */
export function recordOfLostCohort(
  job: Pick<Job, 'cohort' | 'settings'>,
  now: number,
  address: IndexAddress,
): Draft {
  const record = newRecord(job.cohort, address.groupType);
  noteUnknownMembers(record, address);
  noteDamage(record, 'record-lost');
  awaitForgottenWriters(record, now + job.settings.lease * 1000, now);
  return record;
}

/** Notes that the index may have entries for this cohort, although the record has no version of it. */
export function noteUnknownMembers(record: Draft, { groupType, layout }: IndexAddress): void {
  record.lost = true;
  record.groupType = groupType;
  record.layout = layout;
}

/** Clears `hasOrphans`, once a deep GC has scanned every key. */
export function forgetOrphans(record: Draft): void {
  if (!record.damage) record.hasOrphans = undefined;
}

/** An edit of an out-of-date version leaves it out of date. */
export function endReturn(record: Draft, hasWholeContent: boolean): void {
  if (hasWholeContent || record.returning === 'nothing') record.lost = undefined;
  record.returning = undefined;
}
