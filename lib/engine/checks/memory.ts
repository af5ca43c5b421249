// Refusing work that clearly will not fit in Redis, before the server has to.

import prettyBytes from 'pretty-bytes';
import { CohortSyncError } from '../../contract/errors.js';
import { formatCount, sum } from '../../contract/figures.js';
import type { MemberIndex } from '../../store/member-index.js';
import { readMemory, type ShardMemory, tightestShard } from '../../store/memory.js';
import type { Store } from '../../store/store.js';
import type { StepContext } from '../context.js';
import type { DiffEstimate } from './estimate.js';

/** The least bytes that a key with a one-element set takes beyond its name, and a further element beyond its text. */
const OVERHEAD = { packed: { key: 48, element: 2 }, hashTable: { key: 176, element: 32 } } as const;

export function assertMemory(shard: ShardMemory, bytes: number, purpose: string): void {
  const needed = bytes * shard.share;
  if (needed <= shard.free) return;
  throw new CohortSyncError(
    'RedisOutOfMemory',
    `Redis at ${shard.address} has ${prettyBytes(shard.free)} of memory free, and needs at least ` +
      `${prettyBytes(needed)} for ${purpose}. The index was not changed. Raise maxmemory or add shards.`,
  );
}

export async function assertMemoryForIndex(
  store: Store,
  index: MemberIndex,
  estimate: DiffEstimate,
): Promise<void> {
  const shard = await tightestShard(store);
  const sample = estimate.addedSample;
  if (shard.free === Number.POSITIVE_INFINITY || sample.length === 0) return;

  const newShare = (await index.withoutKey(sample)).length / sample.length;
  // At best, each removal frees a whole key.
  const keys = (estimate.added * newShare - estimate.removed) / estimate.coverage;
  const further = (estimate.added * (1 - newShare)) / estimate.coverage;
  // Every engine packs a set of integers, into as little as two bytes for each.
  const isInteger = /^-?\d+$/.test(index.cohort);
  const overhead = OVERHEAD[shard.packsSets || isInteger ? 'packed' : 'hashTable'];
  const elementBytes = isInteger ? 0 : Buffer.byteLength(index.cohort);
  const keyBytes = index.keyPrefix.length + sum(sample.map(({ length }) => length)) / sample.length;
  assertMemory(
    shard,
    keys * (keyBytes + overhead.key) + further * (elementBytes + overhead.element),
    keys >= further
      ? `about ${formatCount(keys)} new index keys`
      : `about ${formatCount(further)} further memberships`,
  );
}

export async function warnOfEviction({ store, log }: StepContext): Promise<void> {
  const evicting = (await readMemory(store)).find(({ policy }) => policy !== 'noeviction');
  if (!evicting) return;
  log.warn(
    `Redis at ${evicting.address} has the eviction policy ${evicting.policy}, so it drops data when it is ` +
      'full. Set maxmemory-policy to noeviction.',
  );
}
