// A cohort has markers, spread over all shards, for as long as the index may name it. Each says where the
// cohort's entries are, and has its shard's generation beside it. They show a loss without a scan of the index.
import type { IndexAddress } from '../core/damage.js';
import type { ShardReading } from '../core/generation.js';
import { command } from '../redis/commands.js';
import { scripts } from './scripts.js';
import type { Store } from './store.js';

type Generations = ShardReading['generations'];

export async function readGenerations(store: Store, cohort: string): Promise<Generations> {
  return (await readGenerationsOfEach(store, [cohort]))[0]!;
}

/** For each cohort, in one round trip. All cohorts have their markers in the same slots, so they are read slot by slot. */
export async function readGenerationsOfEach(
  store: Store,
  cohorts: readonly string[],
): Promise<Generations[]> {
  const markers = cohorts.map((cohort) => store.keys.markers(cohort));
  const values = await readEach(
    store,
    (markers[0] ?? []).flatMap((_, slot) =>
      markers.flatMap((own) => [own[slot]!.generation, own[slot]!.address]),
    ),
  );
  return markers.map((own, at) =>
    own.map((_, slot) => {
      const pair = 2 * (slot * cohorts.length + at);
      return values[pair + 1] ? Number(values[pair] ?? 0) : undefined;
    }),
  );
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
  const creates = new Map(
    keys.markers(cohort).map((marker, at) => [marker.generation, seen[at] === 0 ? 1 : 0]),
  );
  await redis.sendTogether([...creates.keys()], (some) =>
    scripts.commandOn('raise-generation', some, generation, ...some.map((key) => creates.get(key)!)),
  );
}

// A marker without a generation reads as generation 0, so it is planted second and removed first.

export async function plantMarkers(
  store: Store,
  cohort: string,
  groupType: string,
  generation: number,
): Promise<void> {
  const { redis, keys } = store;
  const layout = keys.hostedIndex?.layout;
  const address = layout ? `${groupType}:${JSON.stringify(layout)}` : groupType;
  const markers = keys.markers(cohort);
  await raiseGenerations(
    store,
    cohort,
    generation,
    markers.map(() => 0),
  );
  await redis.send(markers.map((marker) => command('set', marker.address, address)));
}

export async function removeMarkers({ redis, keys }: Store, cohort: string): Promise<void> {
  const markers = keys.markers(cohort);
  await redis.send(markers.map(({ address }) => command('unlink', address)));
  await redis.send(markers.map(({ generation }) => command('unlink', generation)));
}

async function readEach({ redis }: Store, keys: readonly string[]): Promise<(string | undefined)[]> {
  const replies = await redis.sendTogether(keys, (some) => command('mget', ...some));
  return (replies.flat() as (Buffer | null)[]).map((value) => value?.toString());
}
