import { describe, expect, test } from 'vitest';
import { newRecord } from '../../lib/core/record.js';
import { stillHolds, surveyedOf } from '../../lib/survey/rules.js';
import { type Server, startCluster } from '../../scripts/servers/index.js';
import { crash } from '../support/execution.js';
import { ids, Site, sorted } from '../support/site.js';
import { A, B, C } from './support/scene.js';
import { shared } from './support/servers.js';

describe('after a wiped shard', () => {
  const cluster = shared(() => startCluster());

  /** Loads `A` under names whose records are on the shard that is then wiped, or are not. */
  async function wiped(kept: number, lost = 0, registry: 'kept' | 'lost' = 'kept') {
    const site = new Site(cluster());
    const ofRegistry = await cluster().primaryFor(`${site.prefix}:cohorts`);
    const shards = await cluster().primaries();
    const shard = shards.find((one) => (one === ofRegistry) === (registry === 'lost'))!;
    const names = { kept: [] as string[], lost: [] as string[] };
    for (const name of ids(0, 60)) {
      const owner = await cluster().primaryFor(`${site.prefix}:cohort:${name}`);
      names[owner === shard ? 'lost' : 'kept'].push(name);
    }
    const cohorts = [...names.kept.slice(0, kept), ...names.lost.slice(0, lost)];
    await Promise.all(cohorts.map((cohort) => site.sync(cohort, A)));
    await shard.client.flushall();
    return { site, shard, cohorts };
  }

  /** Passes over the keyspace, counted by the cursor that starts one. */
  async function scansDuring(server: Server, work: () => Promise<unknown>): Promise<number> {
    await server.client.config('SET', 'slowlog-log-slower-than', 0, 'slowlog-max-len', 1_000_000);
    await server.client.slowlog('RESET');
    await work();
    const log = (await server.client.slowlog('GET', -1)) as [number, number, number, string[]][];
    await server.client.config('SET', 'slowlog-log-slower-than', -1);
    return log.filter(([, , , [name, cursor]]) => name!.toLowerCase() === 'scan' && cursor === '0').length;
  }

  async function expectRebuilt(site: Site, cohort: string, members: string[], lease = 60): Promise<void> {
    const result = await site.sync(cohort, members, { settings: { lease } });
    expect(result).toMatchObject({ rebuilt: true, size: members.length });
    expect(await site.members(cohort)).toEqual(sorted(members));
  }

  test('rule 8: cohorts that rebuild at once share one scan, and leave no extract', async () => {
    const { site, shard, cohorts } = await wiped(4);
    const rebuildAll = () =>
      Promise.all(cohorts.map((cohort, at) => expectRebuilt(site, cohort, at % 2 ? B : C)));

    expect(await scansDuring(shard, rebuildAll)).toBe(1);

    expect(await site.keys('survey:User:extract:')).toEqual([]);
  });

  test('rule 8: cohorts that lost their records and the registry share a scan one lease later', async () => {
    const { site, shard, cohorts } = await wiped(1, 2, 'lost');
    const rebuildEach = async () => {
      for (const cohort of cohorts) await expectRebuilt(site, cohort, B, 2);
    };

    expect(await scansDuring(shard, rebuildEach)).toBe(2);
  });

  test('rule 14: an extract is not used once a shard has lost data again', async () => {
    const { site, cohorts } = await wiped(2);
    const [first, second] = cohorts as [string, string];
    await expectRebuilt(site, first, A);
    // The survey saw these entries, and the cohort's own markers cannot show that they went.
    const key = `${site.prefix}:m:User:${(await site.members(second))[0]}`;
    const shard = await cluster().primaryFor(key);
    for (const lost of await shard.client.keys(`${site.prefix}:*`))
      if (lost.includes(':m:') || lost.includes(':token:')) await shard.client.del(lost);

    await expectRebuilt(site, second, A);
  });

  test('an extract is not used once its cohort has been written', async () => {
    const { site, shard, cohorts } = await wiped(2);
    const [first, second] = cohorts as [string, string];
    await expectRebuilt(site, first, A);
    const keys = await site.keys('survey:');
    const values = await Promise.all(keys.map((key) => cluster().client.get(key)));
    await expectRebuilt(site, second, B);
    // As if that rebuild had failed to remove its extract, and the shard had then lost only its markers.
    for (const [at, key] of keys.entries()) await cluster().client.set(key, values[at]!);
    for (const marker of await shard.client.keys(`${site.prefix}:marker:*`)) await shard.client.del(marker);

    await expectRebuilt(site, second, C);
  });

  test('an extract that has lost a page is made up for by a scan', async () => {
    const { site, cohorts } = await wiped(2);
    const [first, second] = cohorts as [string, string];
    await expectRebuilt(site, first, A);

    expect(await cluster().client.del(`${site.prefix}:survey:User:extract:${second}:0`)).toBe(1);

    await expectRebuilt(site, second, B);
  });

  test('a cohort with an unfinished move gets no extract', async () => {
    const site = new Site(cluster());
    await Promise.all([site.sync('first', A), site.sync('moving', A)]);
    const move = site.execution({ cohort: 'moving', source: site.source(B) });
    await expect(move.run(crash('before', 'Diff'))).rejects.toThrow('Crashed');
    for (const cohort of ['first', 'moving'])
      await cluster().client.del((await site.keys('marker:')).find((key) => key.endsWith(`}:${cohort}`))!);

    await expectRebuilt(site, 'first', A);

    expect(await site.keys('survey:User:token:')).toHaveLength(64);
    expect(await site.keys('survey:User:extract:')).toEqual([]);
  });
});

test('rule 8: an extract counts only if writers that the record may have forgotten had stopped', () => {
  const generations = [undefined, 1000];
  const record = newRecord('c', 'User');
  const job = { settings: { lease: 60 } } as Parameters<typeof stillHolds>[2];
  const holds = (sighting: Partial<Parameters<typeof surveyedOf>[0]>) => {
    const witness = surveyedOf({
      record: undefined,
      now: 0,
      generations,
      missingSince: undefined,
      ...sighting,
    });
    return witness !== undefined && stillHolds(witness, record, job, generations);
  };

  expect(holds({ now: 100_000 })).toBe(false);
  expect(holds({ now: 100_000, missingSince: 40_001 })).toBe(false);
  expect(holds({ now: 100_000, missingSince: 40_000 })).toBe(true);
  expect(holds({ now: 60_999, record })).toBe(false);
  expect(holds({ now: 61_000, record })).toBe(true);
  expect(holds({ now: 61_000, record: { ...record, writers: { unknown: 62_000 } } })).toBe(false);
});
