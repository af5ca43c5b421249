// Writing generations to the shards (rule 14). lib/core/generation.ts says what they mean.
import { acceptEvictions } from '../../core/damage.js';
import { checkShards, confirmGeneration, issueGeneration, noteShardLoss } from '../../core/generation.js';
import type { CohortRecord } from '../../core/record.js';
import { Replan } from '../../core/replan.js';
import { readShards } from '../../store/losses.js';
import { plantMarkers, raiseGenerations } from '../../store/markers.js';
import { countEvictions } from '../../store/memory.js';
import type { Change } from '../../store/record-store.js';
import { confirmReplicated } from '../../store/store.js';
import type { CohortLease } from '../cohort-lease.js';
import { removeStrayEntries } from './strays.js';
import { withWriterLease } from './writer-lease.js';

export interface Advance {
  readonly record: CohortRecord;
  readonly generation: number;
}

interface AdvanceOptions {
  /** A generation that this invocation has written already. */
  readonly floor?: number;
  /** Joins the write that issues the generation. */
  readonly alongside?: Change<void>;
}

/**
 * Checks the shards, and raises them to a new generation. When it resolves, that generation and all that this
 * invocation wrote before it are on the replicas. If a shard has lost something, the step goes back to Plan.
 */
export async function advanceGeneration(
  lease: CohortLease,
  { floor = 0, alongside }: AdvanceOptions = {},
): Promise<Advance> {
  const { store, job } = lease;
  const { shards } = await readShards(store, job.cohort);
  const { record, value: generation } = await lease.update((current, now) => {
    if (checkShards(current, job, now, { ...shards, floor: Math.max(shards.floor, floor) })) return undefined;
    alongside?.(current, now);
    return issueGeneration(current, now);
  });
  if (generation === undefined) throw new Replan();
  await raiseGenerations(store, job.cohort, generation, shards.generations);
  await confirmReplicated(store);
  return { record, generation };
}

/** From here on, a shard that goes back to before this moment is noticed. */
export async function sealShards(lease: CohortLease): Promise<void> {
  const { generation } = await advanceGeneration(lease);
  await lease.update((record) => confirmGeneration(record, generation));
}

/**
 * Plants the markers anew, after which earlier losses no longer show. That is safe only because a full scan or a
 * full load follows.
 * What it finds lost is noted as damage first, so a load that follows cannot pass for exact.
 */
export async function resetLossDetection(lease: CohortLease): Promise<void> {
  const { store, job } = lease;
  await withWriterLease(lease, async (writer) => {
    const before = await writer.take();
    if (before.damage) await removeStrayEntries(lease, writer, before);
    const evictions = await countEvictions(store);
    const { shards } = await readShards(store, job.cohort);
    const { record, value: generation } = await lease.update((current, now) => {
      noteShardLoss(current, job, now, shards);
      return issueGeneration(current, now);
    });
    await writer.write(() => plantMarkers(store, job.cohort, record.groupType, generation));
    await confirmReplicated(store);
    await lease.update((current) => {
      confirmGeneration(current, generation);
      acceptEvictions(current, evictions);
    });
  });
}
