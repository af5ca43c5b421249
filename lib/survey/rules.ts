// A wiped shard damages every cohort, and each rebuild needs a snapshot. So the first to scan the index makes a
// *survey*: it also keeps each other cohort's entries, as an *extract*. Here is when an extract is as good as a scan.
//
// It is if nothing has written that cohort's entries since the survey began, and no shard has lost anything.
// No move starts while a marker is missing, and a rebuild plants the markers first. So a cohort that was at rest,
// and still lacks the same markers, has not been written. Losses show in the survey's own tokens.
import * as z from 'zod';
import type { Job } from '../contract/steps.js';
import { isReadOnly } from '../core/actions.js';
import type { ShardReading } from '../core/generation.js';
import { hasWriters } from '../core/leases.js';
import type { CohortRecord } from '../core/record.js';

type Generations = ShardReading['generations'];

/** How a cohort stood just before the survey's scan. */
export const surveyedSchema = z.object({
  state: z.string(),
  /** Where the record may have forgotten writers: for how long none can have renewed its lease. */
  quietMs: z.number().optional(),
});
export type Surveyed = z.infer<typeof surveyedSchema>;

/** What a survey reads of a cohort: the record, and then the generations. */
export interface Sighting {
  readonly record: CohortRecord | undefined;
  readonly now: number;
  readonly generations: Generations;
  /** When an earlier survey found the record missing, if no shard has lost anything since. */
  readonly missingSince: number | undefined;
}

/** Whether this request's snapshot makes a survey or uses one. A repair is asked for to see the index as it is now. */
export function joinsSurvey(record: CohortRecord, job: Job): boolean {
  return record.damage !== undefined && !record.layout && !isReadOnly(job) && job.action !== 'repair';
}

/** With no marker at all, a cohort could be loaded and deleted meanwhile, and look the same. */
export function showsWipedShard(generations: Generations): boolean {
  return generations.includes(undefined) && generations.some((generation) => generation !== undefined);
}

/** Undefined if the cohort needs no extract, or its entries may be changing. */
export function surveyedOf({ record, now, generations, missingSince }: Sighting): Surveyed | undefined {
  if (!showsWipedShard(generations)) return undefined;
  const state = stateOf(record, generations);
  const newest = Math.max(...generations.map((generation) => generation ?? 0));
  if (!record)
    return missingSince === undefined ? undefined : { state, quietMs: now - Math.max(missingSince, newest) };
  if (!isAtRest(record)) return undefined;
  return newest > (record.generation?.issued ?? 0) ? { state, quietMs: now - newest } : { state };
}

/**
 * Whether an extract still shows the cohort's entries. The generations are from before the markers were planted anew.
 */
export function stillHolds(
  { state, quietMs = Number.POSITIVE_INFINITY }: Surveyed,
  record: CohortRecord,
  job: Job,
  generations: Generations,
): boolean {
  return isAtRest(record) && state === stateOf(record, generations) && quietMs >= job.settings.lease * 1000;
}

function isAtRest(record: CohortRecord): boolean {
  const { move, abandoned, layout, lease } = record;
  return !move && !abandoned && !layout && !hasWriters(record) && lease?.action !== 'repair';
}

function stateOf(record: CohortRecord | undefined, generations: Generations): string {
  return JSON.stringify([record?.lastModified, generations]);
}
