// A cohort's standing says whether a reader may believe the index about it. It can differ from shard to shard.

import * as z from 'zod';
import type { Damage } from '../contract/damage.js';
import { idSchemeSchema } from '../contract/id-scheme.js';
import { isLoss } from './damage.js';
import { isDeleted } from './health.js';
import { isProvisional } from './invariants.js';
import type { CohortRecord } from './record.js';

/**
 * From the most doubtful down. `absent` is a cohort that was deleted before this Redis was filled: unlike `deleted`,
 * it is no sign that the prefix is whole. `proxy` is one that the host of the index still answers for.
 */
const STATES = ['lost', 'unloaded', 'proxy', 'absent', 'deleted', 'ready'] as const;

export const standingSchema = z.object({
  cohort: z.string(),
  state: z.enum(STATES),
  /** Absent when a loss has left no trace of it. */
  groupType: z.string().optional(),
  idScheme: idSchemeSchema.optional(),
  layout: z.object({ project: z.string(), prefix: z.string() }).optional(),
});
export type Standing = Readonly<z.infer<typeof standingSchema>>;
type State = Standing['state'];

/** What is known of one shard. */
export interface ShardEvidence {
  /** The state that it last told readers. */
  readonly told: State | undefined;
  /** Its marker is missing, or has an earlier generation than it should. */
  readonly isBehind: boolean;
}

/** These spare the other shards. */
const SHARD_LOSSES: readonly string[] = ['shard-wiped', 'shard-behind'] satisfies Damage[];
const HOST_DAMAGE: readonly (string | undefined)[] = [
  'taking-over',
  'host-lock-lost',
  'host-removed',
  'host-loaded',
] satisfies Damage[];

/** On a shard that has lost nothing. Undefined for a record that only a dry run has made. */
export function standingOf(record: CohortRecord): Standing | undefined {
  if (isProvisional(record)) return undefined;
  const { cohort, groupType, layout, lease } = record;
  const state = stateOf(record);
  // A deleted cohort can come back in another scheme, which readers must know before it is promoted.
  const idScheme = state === 'unloaded' ? undefined : (lease?.idScheme ?? record.idScheme);
  return { cohort, state, groupType, idScheme, layout };
}

function stateOf(record: CohortRecord): State {
  const { layout, damage, move } = record;
  if (layout && (HOST_DAMAGE.includes(damage) || (move?.rebuild && move.action !== 'repair'))) return 'proxy';
  if (record.lost || record.returning === 'decisions') return 'lost';
  if (record.live) return 'ready';
  if (!isDeleted(record)) return 'unloaded';
  return record.generation ? 'deleted' : 'absent';
}

/** The state on each of these shards. `found` are losses that the record may not know of yet. */
export function statesOn(
  record: CohortRecord,
  shards: readonly ShardEvidence[],
  found: readonly Damage[],
): State[] {
  const state = stateOf(record);
  // A cohort that has never had members has none to lose.
  if (state === 'unloaded') return shards.map(() => state);
  // A rebuild's move has cleared the damage, and the index is only right once that move is promoted.
  const awaitsRepair = ({ told }: ShardEvidence): boolean =>
    isUnsettled(record) && (told ? told === 'lost' : record.hasOrphans === true);
  const areHit = shards.map((shard) => shard.isBehind || awaitsRepair(shard));
  const losses = [record.damage, ...found].filter(isLoss);
  const isEverywhere = losses.some((loss) => !SHARD_LOSSES.includes(loss) || !areHit.includes(true));
  return areHit.map((isHit) => (isHit || isEverywhere ? 'lost' : state));
}

export function isUnsettled({ damage, move, lost }: CohortRecord): boolean {
  return Boolean(damage || move?.rebuild || lost);
}

/** Changes whenever a change to the record may change the cohort's standing on any shard. */
export function newsOf(record: CohortRecord): string | undefined {
  const standing = standingOf(record);
  return standing && JSON.stringify([standing, isUnsettled(record), isLoss(record.damage), record.losses]);
}

/** Two writers that race can leave two standings of one cohort, for a moment. */
export function mostDoubtful(standings: readonly Standing[]): Standing | undefined {
  return standings.toSorted((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state))[0];
}
