// A cohort has markers, spread over all shards, for as long as the index may name it. Each says where the
// cohort's entries are, and has its shard's generation beside it. They show a loss without a scan of the index.
import { isError } from '../contract/errors.js';
import type { IndexAddress } from '../core/damage.js';
import type { ShardReading } from '../core/generation.js';
import { command } from '../redis/commands.js';
import { scripts } from './scripts.js';
import type { Store } from './store.js';

type Generations = ShardReading['generations'];

export async function readGenerations(store: Store, cohort: string): Promise<Generations> {
  const markers = store.keys.markers(cohort);
  const values = await readEach(
    store,
    markers.flatMap(({ generation, address }) => [generation, address]),
  );
  return markers.map((_, at) => generationAt(values, at));
}

/** For each cohort, in one round trip. All cohorts have their markers in the same slots, so one MGET reads a slot. */
export async function readGenerationsOfEach(
  store: Store,
  cohorts: readonly string[],
): Promise<Generations[]> {
  const markers = cohorts.map((cohort) => store.keys.markers(cohort));
  const slots = (markers[0] ?? []).map((_, slot) =>
    markers.flatMap((own) => [own[slot]!.generation, own[slot]!.address]),
  );
  try {
    const replies = await store.redis.send(slots.map(([first, ...rest]) => command('mget', first!, ...rest)));
    return cohorts.map((_, at) => replies.map((values) => generationAt(values as (Buffer | null)[], at)));
  } catch (error) {
    // A slot that is migrating serves only one key at a time.
    if (store.redis.closed || !isError(error, 'RedisUnavailable')) throw error;
    return Promise.all(cohorts.map((cohort) => readGenerations(store, cohort)));
  }
}

/** Of values that come in pairs: a generation, and then its marker. */
function generationAt(
  values: readonly (Buffer | string | null | undefined)[],
  at: number,
): number | undefined {
  return values[2 * at + 1] ? Number(String(values[2 * at] ?? 0)) : undefined;
}

/** Undefined when there is no marker at all. */
export async function readIndexAddress(store: Store, cohort: string): Promise<IndexAddress | undefined> {
  return (await readIndexAddresses(store, cohort))[0];
}

/** All that the markers name. There is more than one only after a shard has gone back. */
export async function readIndexAddresses(store: Store, cohort: string): Promise<IndexAddress[]> {
  const values = await readEach(
    store,
    store.keys.markers(cohort).map(({ address }) => address),
  );
  return [...new Set(values)].flatMap((value) => {
    const [, groupType, layout] = /^([^:]+):?(.*)$/s.exec(value ?? '') ?? [];
    return groupType === undefined ? [] : [{ groupType, layout: layout ? JSON.parse(layout) : undefined }];
  });
}

/**
 * Raises the generation only where a marker was `seen`, as a missing marker must go on showing that its shard was
 * wiped.
 */
export async function raiseGenerations(
  { redis, keys }: Store,
  cohort: string,
  generation: number,
  seen: Generations,
): Promise<void> {
  await redis.send(
    keys
      .markers(cohort)
      .map((marker, at) =>
        scripts.command('raise-generation', marker.generation, generation, seen[at] === 0 ? 1 : 0),
      ),
  );
}

// A marker without a generation reads as generation 0, so it is planted second and removed first.

export async function plantMarkers(
  { redis, keys }: Store,
  cohort: string,
  groupType: string,
  generation: number,
): Promise<void> {
  const layout = keys.hostedIndex?.layout;
  const address = layout ? `${groupType}:${JSON.stringify(layout)}` : groupType;
  const markers = keys.markers(cohort);
  await redis.send(
    markers.map((marker) => scripts.command('raise-generation', marker.generation, generation, 1)),
  );
  await redis.send(markers.map((marker) => command('set', marker.address, address)));
}

export async function removeMarkers({ redis, keys }: Store, cohort: string): Promise<void> {
  const markers = keys.markers(cohort);
  await redis.send(markers.map(({ address }) => command('unlink', address)));
  await redis.send(markers.map(({ generation }) => command('unlink', generation)));
}

async function readEach({ redis }: Store, keys: readonly string[]): Promise<(string | undefined)[]> {
  const values = (await redis.send(keys.map((key) => command('get', key)))) as (Buffer | null)[];
  return values.map((value) => value?.toString());
}
