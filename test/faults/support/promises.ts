// What every test in this folder asserts, whatever went wrong on the way.
import { expect } from 'vitest';
import { readMembers } from '../../../lib/history/members.js';
import { sorted } from '../../support/site.js';
import { holdingsOf } from './holdings.js';
import type { Changes } from './index-watch.js';
import { COHORT, type Scene } from './scene.js';

/** The versions that the index has moved towards, in order. A deleted cohort's is empty. */
export type Route = readonly (readonly string[])[];

export interface Allowances {
  /** Redis lost data, so an id may have been added more than once. It still may not be removed. */
  readonly afterLoss?: boolean;
  readonly groupType?: string;
}

/** Exact at the end, no flicker meanwhile, the live version whole, and no key leaked. */
export async function expectPromisesKept(
  scene: Scene,
  route: Route | Map<string, Route>,
  { afterLoss = false, groupType }: Allowances = {},
): Promise<void> {
  const routes = route instanceof Map ? route : new Map([[COHORT, route]]);
  const owned: string[] = [];
  for (const [cohort, stops] of routes) {
    const members = sorted(stops.at(-1)!);
    expect(await scene.members(cohort, groupType), `the index of ${cohort}`).toEqual(members);
    await expectLiveVersion(scene, cohort, members);
    owned.push(
      ...(await settledKeys(scene, cohort)),
      `${scene.prefix}:activity:${encodeURIComponent(cohort)}`,
    );
  }
  await expectNoFlicker(scene, [...routes.values()], afterLoss);

  const expected = new Set([
    ...owned,
    `${scene.prefix}:cohorts`,
    `${scene.prefix}:queue`,
    `${scene.prefix}:activity`,
  ]);
  const index = `${scene.prefix}:m:${groupType ?? 'User'}:`;
  for (const key of await scene.keys('survey:'))
    if ((await scene.redis.client.ttl(key)) !== -1) expected.add(key);
  for (const key of await scene.keys('scheme:')) expected.add(key);
  for (const key of await scene.keys('directory:')) expected.add(key);
  const leaked = (await scene.keys()).filter((key) => !key.startsWith(index) && !expected.has(key));
  expect(leaked, 'leaked keys').toEqual([]);
}

/** What must hold while a move from the last version but one lies unfinished. */
export async function expectPartWay(scene: Scene, route: Route): Promise<void> {
  const [from, to] = [sorted(route.at(-2) ?? []), sorted(route.at(-1)!)];
  const members = await scene.members(COHORT);
  expect(members, 'the index').not.toEqual(from);
  expect(members, 'the index').not.toEqual(to);
  await expectNoFlicker(scene, [route], false);
  await expectLiveVersion(scene, COHORT, from);
}

async function expectLiveVersion(scene: Scene, cohort: string, members: readonly string[]): Promise<void> {
  const stored: string[] = [];
  if ((await scene.record(cohort))?.live) {
    await scene.withStore(async (store) => {
      for await (const batch of readMembers(store, cohort)) stored.push(...batch.map(String));
    });
  }
  expect(stored.sort(), `the live version of ${cohort}`).toEqual(members);
  expect((await scene.status(cohort)).size, `the size of ${cohort}`).toBe(members.length);
}

/** The keys that a cohort at rest may have. Those of a held version expire, and no others. */
async function settledKeys(scene: Scene, cohort: string): Promise<string[]> {
  const record = (await scene.record(cohort))!;
  const { live, hold, lease, move, staged, scratch, damage, doomed, parts } = record;
  expect({ lease, move, staged, scratch, damage, doomed }, `unfinished work on ${cohort}`).toEqual({
    doomed: [],
  });

  const markers = live ? (await scene.keys('marker:')).filter((key) => key.endsWith(`:${cohort}`)) : [];
  // A change set's key names its promotion's number and its move. Only those in reach may be there.
  const fields = await scene.redis.client.hgetall(`${scene.prefix}:cohort:${cohort}`);
  // A rollback derives a version, which shares buckets with the one before it.
  const named = holdingsOf(cohort, fields).buckets;
  const buckets = (await scene.keys(`bucket:${cohort}:`)).filter((key) =>
    named.has(key.slice(`${scene.prefix}:bucket:`.length)),
  );
  const inReach = Object.entries(fields)
    .filter(([name]) => name.startsWith('changes:') && Number(name.slice(8)) >= parts.history.reach)
    .map(([, value]) => JSON.parse(value).id);
  const changes = (await scene.keys(`bucket:@changes:${cohort}:`)).filter((key) =>
    inReach.includes(key.split(':').at(-2)),
  );
  const keys = [`${scene.prefix}:cohort:${cohort}`, ...buckets, ...markers, ...changes];
  const ttls = await Promise.all(keys.map((key) => scene.redis.client.ttl(key)));
  expect(
    keys.filter((_, index) => ttls[index] !== -1),
    'keys with a TTL',
  ).toEqual([]);
  const held = hold?.version ? await scene.keys(`bucket:${cohort}:${hold.version}:`) : [];
  for (const key of held) expect(await scene.redis.client.ttl(key), 'a held bucket').toBeGreaterThan(0);
  return [...keys, ...held];
}

/** No id was added or removed more often than the routes call for. */
async function expectNoFlicker(scene: Scene, routes: readonly Route[], afterLoss: boolean): Promise<void> {
  const allowed: Changes = { sadd: new Map(), srem: new Map() };
  const allow = (counts: Map<string, number>, members: Iterable<string>, except: Set<string>, times = 1) => {
    for (const id of members) if (!except.has(id)) counts.set(id, (counts.get(id) ?? 0) + times);
  };
  for (const route of routes) {
    for (const [index, stop] of route.entries()) {
      const [from, to] = [new Set(route[index - 1]), new Set(stop)];
      allow(allowed.sadd, to, from, afterLoss ? Number.POSITIVE_INFINITY : 1);
      allow(allowed.srem, from, to);
    }
  }

  const flickers = (await scene.watch.changes()).flatMap((seen) =>
    (['sadd', 'srem'] as const).flatMap((change) =>
      [...seen[change]]
        .filter(([id, times]) => times > (allowed[change].get(id) ?? 0))
        .map(([id, times]) => `${change} ${id} x${times}`),
    ),
  );
  expect(flickers, 'flickers').toEqual([]);
}
