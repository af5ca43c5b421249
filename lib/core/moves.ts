// A move is the only way in which the index changes. Here it is started, advanced, reversed or dropped.

import { createHash } from 'node:crypto';
import { BUCKET_COUNT, BUCKETS } from '../blocks/hash.js';
import { sameIds } from '../blocks/manifest.js';
import { sum } from '../contract/figures.js';
import type { Job } from '../contract/steps.js';
import { reportedActionOf } from '../contract/steps.js';
import { noteDamage } from './damage.js';
import { hasWriters } from './leases.js';
import { type CohortRecord, type Draft, type Move, type Partition, storedVersion } from './record.js';
import { Replan } from './replan.js';
import { hasUnfinishedChange, isEdit, keepsContent, undoneDigest } from './targets.js';

/** Each partition costs an invocation and some ten writes of the record. */
const IDS_A_PARTITION = { least: 500_000, most: 2_500_000 };

export type Ends = Pick<Move, 'from' | 'to' | 'rebuild'>;

export function startMove(record: Draft, job: Job, now: number, ends: Ends): Move {
  const count =
    job.settings.partitions ?? partitionsFor(idsToCompare(record, ends), job.settings.concurrency);
  const id = createHash('sha256')
    .update(JSON.stringify([job.id, now, ends]))
    .digest('hex')
    .slice(0, 16);

  record.staged = record.scratch = record.derived = record.split = record.damage = undefined;
  const action = reportedActionOf(job);
  // Other content is on its way, and takes the place of what was held.
  if (!isEdit(action) && action !== 'repair') record.hold = undefined;
  record.move = { id, action, request: job.id, ...ends, partitions: split(count), restarts: 0 };
  return record.move;
}

/** As few as keep every worker busy to the end. */
export function partitionsFor(ids: number, concurrency: number): number {
  const rounds = Math.ceil(ids / (concurrency * IDS_A_PARTITION.most));
  return Math.min(rounds * concurrency, Math.ceil(ids / IDS_A_PARTITION.least), BUCKET_COUNT) || 1;
}

/** Starts the move that Commit has judged, unless the record has changed under that judgement. */
export function commitMove(record: Draft, job: Job, now: number, ends: Ends): Move {
  // A second invocation of Commit may have replaced the version that this one derived.
  if (ends.to && !Object.hasOwn(record.versions, ends.to)) throw new Replan();
  if (record.move || hasWriters(record) || (record.damage && !ends.rebuild)) throw new Replan();
  return startMove(record, job, now, ends);
}

/** Turns the move around. It gets a new id, so that no progress in the first direction counts for this one (rule 6). */
export function reverseMove(record: Draft, job: Job, now: number, { from, to }: Move): Move {
  const move = startMove(record, job, now, { from: to, to: from, rebuild: false });
  // For a rollback to a named version, this is only the first leg.
  if (job.to !== undefined) move.request = `${job.id}:undo`;
  return move;
}

/** Gives up a move that cannot be finished. The index stays part way, for a rebuild to put right. */
export function dropMove(record: Draft): void {
  if (hasUnfinishedChange(record)) record.abandoned = { digest: undoneDigest(record) };
  noteDamage(record, 'rebuild-stopped');
  record.move = undefined;
}

/** Saves how far a partition has come, unless a second invocation for the same partition is already further on. */
export function saveProgress({ move }: Draft, partition: number, position: Partition): void {
  const saved = move!.partitions[partition]!;
  const ahead = position.next - saved.next || position.written - saved.written;
  if (ahead > 0) move!.partitions[partition] = position;
}

/** Whether a move undoes an abandoned one, which is all that a rollback of that one has to do. */
export function returnsToLive(record: CohortRecord, move: Move): boolean {
  return record.abandoned !== undefined && (move.to === record.live || keepsContent(record, move));
}

export function isApplied({ partitions }: Move): boolean {
  return partitions.every(({ next, end }) => next === end);
}

/** Diff skips the buckets that are the same at both ends, unless it has to count them. */
function idsToCompare(record: CohortRecord, ends: Ends): number {
  const [from, to] = [storedVersion(record, ends.from), storedVersion(record, ends.to)];
  const isRead = (bucket: number): boolean =>
    from.size === undefined || !sameIds(from.manifest[bucket]!, to.manifest[bucket]!);
  const read = BUCKETS.filter(isRead);
  return Math.max(...[from, to].map(({ manifest }) => sum(read.map((bucket) => manifest[bucket]!.ids))));
}

function split(count: number): Partition[] {
  const boundary = (index: number): number => Math.floor((index * BUCKET_COUNT) / count);
  return Array.from({ length: count }, (_, index) => ({
    next: boundary(index),
    end: boundary(index + 1),
    written: 0,
    before: 0,
    added: 0,
    removed: 0,
  }));
}

/** A request that has only finished an earlier one's move keeps the lease, for its own work. */
export function endsRequest({ request }: Move, job: Job): boolean {
  return request === job.id;
}
