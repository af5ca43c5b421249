import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Cluster, type Server, startCluster, startServer } from '../../scripts/servers/index.js';
import { ids, Site, sorted } from '../support/site.js';

describe.each([
  ['a server', () => startServer()],
  ['a cluster', () => startCluster()],
])('a refresh on %s', (_name, start) => {
  let redis: Server | Cluster;
  beforeAll(async () => {
    redis = await start();
  });
  afterAll(() => redis.stop());

  test('loads a cohort, then applies only the difference', async () => {
    const site = new Site(redis);
    expect(await site.sync('a', ids(0, 5000))).toMatchObject({
      outcome: 'promoted',
      size: 5000,
      added: 5000,
      removed: 0,
    });

    const result = await site.sync('a', ids(100, 5200), { settings: { partitions: 7 } });

    expect(result).toMatchObject({ outcome: 'promoted', size: 5200, added: 300, removed: 100 });
    expect(await site.members('a')).toEqual(sorted(ids(100, 5200)));
  });

  test('leaves other cohorts and other group types alone', async () => {
    const site = new Site(redis);
    await site.sync('a', ids(0, 20));
    await site.sync('b', ids(10, 20));
    await site.sync('orgs', ids(0, 5), { groupType: 'org name' });

    await site.sync('a', ids(0, 10));

    expect(await site.members('a')).toEqual(sorted(ids(0, 10)));
    expect(await site.members('b')).toEqual(sorted(ids(10, 20)));
    expect(await site.members('orgs', 'org name')).toEqual(sorted(ids(0, 5)));
    expect(await site.members('orgs')).toEqual([]);
  });

  test.each([
    ['in another order', ids(0, 300).reverse(), 0],
    ['with repeats', [...ids(0, 300), ...ids(7, 2)], 2],
  ])('the same members %s are unchanged, and start no move', async (_how, members, repeated) => {
    const site = new Site(redis);
    await site.sync('a', ids(0, 300));
    const [live] = await site.storedVersions('a');

    const execution = site.execution({ cohort: 'a', source: site.source(members) });

    expect(await execution.run()).toMatchObject({
      outcome: 'unchanged',
      size: 300,
      added: 0,
      removed: 0,
      rows: { repeated },
    });
    expect(execution.calls.map(({ step }) => step)).not.toContain('Diff');
    expect(await site.storedVersions('a')).toEqual([live]);
  });

  test('a staged version has a TTL until Commit, and its predecessor stays until Promote', async () => {
    const site = new Site(redis);
    await site.sync('a', ids(0, 100));
    const oldKeys = await site.keys('bucket:');
    const ttlsOfNewKeys = async () => {
      const keys = await site.keys('bucket:');
      expect(keys).toEqual(expect.arrayContaining(oldKeys));
      return Promise.all(keys.filter((key) => !oldKeys.includes(key)).map((key) => redis.client.ttl(key)));
    };
    const before: Record<string, number[]> = {};

    await site
      .execution({ cohort: 'a', source: site.source(ids(1, 100)), settings: { keepPrevious: 0 } })
      .run({
        around: async ({ step, invoke }) => {
          before[step] = await ttlsOfNewKeys();
          return invoke();
        },
      });

    expect(Math.min(...before.Commit!)).toBeGreaterThan(86_000);
    expect(Math.max(...before.Commit!)).toBeLessThanOrEqual(86_400);
    expect(new Set(before.Promote)).toEqual(new Set([-1]));
    expect(await site.storedVersions('a')).toHaveLength(1);
    expect(await site.keys('bucket:')).not.toContain(oldKeys[0]);
  });

  test('no more partitions run at once than the concurrency allows', async () => {
    const site = new Site(redis);
    let [running, most] = [0, 0];

    await site
      .execution({
        cohort: 'a',
        source: site.source(ids(0, 500)),
        settings: { partitions: 12, concurrency: 3 },
      })
      .run({
        around: async ({ invoke }) => {
          most = Math.max(most, ++running);
          return invoke().finally(() => running--);
        },
      });

    expect(most).toBe(3);
    expect(await site.members('a')).toHaveLength(500);
  });

  test('a partition and a scan of the index continue in further invocations', async () => {
    const site = new Site(redis);
    const shortOfTime = { invocationMs: 60_000 };
    const load = site.execution({
      cohort: 'a',
      source: site.source(ids(0, 40)),
      settings: { pipelineSize: 1 },
    });
    expect(await load.run(shortOfTime)).toMatchObject({ size: 40, added: 40 });
    expect(load.calls.filter(({ step }) => step === 'Diff').length).toBeGreaterThanOrEqual(40);

    await site.sync('a', ids(0, 3000), { force: true });
    await redis.client.sadd(`${site.prefix}:m:User:stray`, 'a');
    const repair = site.execution({ cohort: 'a', action: 'repair' });
    expect(await repair.run(shortOfTime)).toMatchObject({ size: 3000, added: 0, removed: 1 });
    expect(repair.calls.filter(({ step }) => step === 'Snapshot').length).toBeGreaterThan(3);
    expect(await site.members('a')).toEqual(sorted(ids(0, 3000)));
  });

  test('names stay text in keys and patterns', async () => {
    const site = new Site(redis, 'p*[a-z]?\\é');
    const neighbour = new Site(redis, 'pXaYé');
    const [cohort, groupType] = ['{a}:b* %41 😀', 'g[1]*'];
    await neighbour.sync(cohort, ['theirs'], { groupType: 'g1' });
    await site.sync(cohort, ['{x}', '{x}y', 'a:b', '*'], { groupType });

    expect(await site.run({ cohort, action: 'verify' })).toMatchObject({ outcome: 'unchanged', size: 4 });
    expect(await site.gc({ deep: true })).toMatchObject({ keys: 0 });
    expect(await site.members(cohort, groupType)).toEqual(sorted(['{x}', '{x}y', 'a:b', '*']));
    expect(await neighbour.members(cohort, 'g1')).toEqual(['theirs']);
  });

  test('any sequence of versions leaves the index equal to the last', async () => {
    const odd = [
      '007',
      '7',
      'Ann',
      'ann',
      'é',
      'é',
      '😀',
      '{tag}',
      '{}',
      'a:b',
      'a b',
      '*',
      '$1',
      'x'.repeat(127),
      'x'.repeat(128),
      'y'.repeat(1024),
    ];
    const version = fc.array(fc.constantFrom(...odd, ...ids(0, 40)), { maxLength: 80, size: 'max' });
    const settings = fc.record({
      partitions: fc.integer({ min: 1, max: 5 }),
      pipelineSize: fc.integer({ min: 1, max: 9 }),
    });

    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.tuple(version, settings), { minLength: 2, maxLength: 5 }),
        async (versions) => {
          const site = new Site(redis);
          let model = new Set<string>();
          for (const [members, chosen] of versions) {
            const next = new Set(members);
            expect(await site.sync('a', members, { force: true, settings: chosen })).toMatchObject({
              size: next.size,
              added: [...next].filter((id) => !model.has(id)).length,
              removed: [...model].filter((id) => !next.has(id)).length,
            });
            expect(await site.members('a')).toEqual(sorted(next));
            model = next;
          }
        },
      ),
      { seed: 20_261_225, numRuns: 12 },
    );
  });
});
