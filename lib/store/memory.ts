import { sum } from '../contract/figures.js';
import type { MemoryUse } from '../contract/status.js';
import type { Store } from './store.js';

export interface ShardMemory {
  readonly address: string;
  /** The share of all keys that falls to it. */
  readonly share: number;
  readonly used: number;
  /** Infinite without a maxmemory. */
  readonly free: number;
  readonly policy: string;
  /** Evictions that may have hit the index. Under `noeviction`, they date from an earlier policy. */
  readonly indexEvictions: number;
  /** Whether a small set of text is one compact string, as from Redis 7.2 on and in Valkey, or a hash table. */
  readonly packsSets: boolean;
  /** Whether a key's name is stored inside its value, as in Valkey. */
  readonly embedsKeys: boolean;
}

export async function readMemory({ redis }: Store): Promise<ShardMemory[]> {
  return Promise.all(
    (await redis.primaries()).map(async ({ primary, share }) => {
      const info = await primary.info();
      const limit = Number(info.maxmemory) || Number.POSITIVE_INFINITY;
      const used = Number(info.used_memory ?? 0) - Number(info.mem_not_counted_for_evict ?? 0);
      const policy = info.maxmemory_policy ?? 'noeviction';
      return {
        address: primary.address,
        share,
        used,
        free: Math.max(0, limit - used),
        policy,
        indexEvictions: policy.startsWith('volatile') ? 0 : Number(info.evicted_keys ?? 0),
        packsSets: !info.redis_version?.startsWith('7.0.'),
        embedsKeys: info.valkey_version !== undefined,
      };
    }),
  );
}

export async function readMemoryUse(store: Store): Promise<MemoryUse> {
  const shards = await readMemory(store);
  const limit = sum(shards.map(({ used, free }) => used + free));
  return { used: sum(shards.map(({ used }) => used)), limit: Number.isFinite(limit) ? limit : undefined };
}

export async function countEvictions(store: Store): Promise<number> {
  return sum((await readMemory(store)).map(({ indexEvictions }) => indexEvictions));
}

/** The shard that fills first, as keys spread by slot. */
export async function tightestShard(store: Store): Promise<ShardMemory> {
  return (await readMemory(store)).reduce((a, b) => (a.free / a.share <= b.free / b.share ? a : b));
}
