import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { setPaused } from '../../lib/pausing/pause.js';
import { type Cluster, startCluster, until } from '../../scripts/servers/index.js';
import { crash } from '../support/execution.js';
import { ids, Site, sorted } from '../support/site.js';

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster.stop());

const settings = { lease: 1 };

async function withTwoVersions() {
  const site = new Site(cluster);
  await site.sync('a', ids(0, 100));
  await site.sync('a', ids(10, 100));
  return site;
}

async function abandon(site: Site, ...where: Parameters<typeof crash>) {
  const execution = site.execution({ cohort: 'a', source: site.source(ids(20, 100)), settings });
  await expect(execution.run(crash(...where))).rejects.toThrow('Crashed');
  await until('the lease has lapsed', async () => (await site.status('a')).state === 'failed');
}

describe('GC', () => {
  test.each([
    ['a copy', 0],
    ['a change set', 0.001],
  ])('keeps the previous version, as %s, until it has aged out', async (_what, keepChanges) => {
    const site = new Site(cluster);
    for (const first of [0, 10]) await site.sync('a', ids(first, 100), { settings: { keepChanges } });
    expect(await site.gc({ deep: true })).toMatchObject({ keys: 0, bytes: 0 });
    const before = await site.keys();

    const report = await site.gc({ settings: { keepPrevious: 0 } });

    expect(report.keys).toBe(before.length - (await site.keys()).length);
    expect(report.bytes).toBeGreaterThan(100 * 'user-0'.length);
    expect(await site.storedVersions('a')).toEqual([(await site.record('a'))!.live]);
    await expect(site.run({ cohort: 'a', action: 'rollback' })).rejects.toThrow('no previous version');
    expect(await site.status('a')).toMatchObject({ state: 'live', paused: undefined });
  });

  test('a dry run reports what a real one then reclaims, and changes nothing', async () => {
    const site = await withTwoVersions();
    await abandon(site, 'after', 'Ingest');
    await cluster.client.sadd(`${site.prefix}:bucket:gone:0123456789abcdef:7`, 'block');
    const [keys, record] = [await site.keys(), await site.record('a')];

    const planned = await site.gc({ deep: true, dryRun: true });
    expect([await site.keys(), await site.record('a')]).toEqual([keys, record]);

    expect((await site.gc({ deep: true })).keys).toBe(planned.keys);
    expect(await site.keys()).toHaveLength(keys.length - planned.keys);
    expect(await site.storedVersions('a')).toEqual([record!.live]);
  });

  test('a deep pass removes unlisted buckets and no other key', async () => {
    const site = await withTwoVersions();
    const key = (rest: string) => `${site.prefix}:${rest}`;
    const lookalikes = [
      'bucket:a:notes',
      'bucket:a:0123456789abcdef:512',
      'bucket:@changes:a:1-0123456789abcdef:256',
      'bucket:a:0123456789abcdef:07',
      'bucket:%:0123456789abcdef:1',
      'm:User:bucket:a:0123456789abcdef:1',
    ];
    for (const rest of lookalikes) await cluster.client.sadd(key(rest), 'x');
    await cluster.client.set(key('bucket:a:0123456789abcdef:2'), 'not a set');
    const kept = await site.keys();
    for (const rest of [
      'bucket:a:0123456789abcdef:1',
      'bucket:gone:0123456789abcdef:255',
      'bucket:@changes:a:1-0123456789abcdef:3',
    ])
      await cluster.client.sadd(key(rest), 'x');

    expect(await site.gc()).toMatchObject({ keys: 0 });
    expect(await site.gc({ deep: true })).toMatchObject({ keys: 3 });
    expect(await site.keys()).toEqual(kept);
  });

  test('asks for an abandoned move to be restarted three times at most, and not while paused', async () => {
    const site = await withTwoVersions();
    await abandon(site, 'before', 'Diff');
    const restart = async () => (await site.gc({ settings: { lease: 0.1 } })).restart;

    expect((await site.gc()).restart).toEqual([]);
    await until('the first restart', async () => (await restart()).length > 0);
    await site.withStore((store) => setPaused(store, 'a', true));
    const graceOver = async () => {
      const { idleSince } = (await site.record('a'))!.move!;
      await until('the grace period is over', () => Date.now() > idleSince! + 100);
    };
    await graceOver();
    expect(await restart()).toEqual([]);

    await site.withStore((store) => setPaused(store, 'a', false));
    for (const expected of [['a'], ['a'], []]) {
      await graceOver();
      expect(await restart()).toEqual(expected);
    }
    expect(await site.run({ cohort: 'a', action: 'reconcile', automatic: true })).toMatchObject({
      earlier: { action: 'sync', size: 100 },
    });
    expect(await site.members('a')).toEqual(sorted(ids(20, 100)));
  });
});

describe('verify', () => {
  test('names an unfinished move as a cause of drift', async () => {
    const site = await withTwoVersions();
    await abandon(site, 'before', 'Promote');

    expect(await site.run({ cohort: 'a', action: 'verify' })).toMatchObject({
      outcome: 'drifted',
      reason: expect.stringContaining('unfinished sync'),
    });
  });

  test('finds drift without touching it, and a repair puts it right', async () => {
    const site = await withTwoVersions();
    await cluster.client.srem(`${site.prefix}:m:User:user-50`, 'a');
    await cluster.client.sadd(`${site.prefix}:m:User:user-0`, 'a', 'other');
    const versions = await site.storedVersions('a');

    expect(await site.run({ cohort: 'a', action: 'verify' })).toMatchObject({
      outcome: 'drifted',
      samples: { added: ['user-50'], removed: ['user-0'] },
    });
    expect(await site.run({ cohort: 'a', action: 'repair' })).toMatchObject({
      size: 100,
      added: 1,
      removed: 1,
    });

    expect(await site.run({ cohort: 'a', action: 'verify' })).toMatchObject({ outcome: 'unchanged' });
    expect(await site.members('a')).toEqual(sorted(ids(10, 100)));
    expect(await site.members('other')).toEqual(['user-0']);
    expect(await site.storedVersions('a')).toEqual(versions);
  });
});

describe('status', () => {
  test('shows that a shard has lost data, before any request has noticed', async () => {
    const site = await withTwoVersions();
    const [marker] = await site.keys('marker:');
    await cluster.client.del(marker!);

    expect(await site.status('a')).toMatchObject({
      state: 'failed',
      advice: expect.stringContaining('a shard has lost data'),
    });
    await site.sync('a', ids(10, 100));
    expect(await site.status('a')).toMatchObject({ state: 'live' });
  });

  test('follows a cohort through its life', async () => {
    const site = new Site(cluster);
    expect(await site.status('a')).toMatchObject({ state: 'never loaded', size: 0 });

    let loading: unknown;
    await site
      .execution({
        cohort: 'a',
        source: site.source(ids(0, 100)),
        settings: { partitions: 4, concurrency: 1 },
      })
      .run({
        around: async ({ step, payload, invoke }) => {
          if (step === 'Diff' && (payload as { partition: number }).partition === 3)
            loading = await site.status('a');
          return invoke();
        },
      });
    expect(loading).toMatchObject({
      state: 'loading',
      running: { action: 'sync', phase: 'applying', percent: 75 },
    });

    const first = await site.status('a');
    await site.sync('a', ids(0, 100));
    const second = await site.status('a');
    expect(second).toMatchObject({ state: 'live', size: 100, lastChanged: first.lastChanged });
    expect(second.lastChecked! > first.lastChecked!).toBe(true);

    await expect(site.sync('a', ['bad\u0007id'])).rejects.toThrow('line 1');
    expect(await site.status('a')).toMatchObject({
      state: 'failed',
      size: 100,
      lastError: { name: 'SourceInvalid' },
    });

    await abandon(site, 'after', 'Diff');
    expect(await site.status('a')).toMatchObject({
      unfinished: { action: 'sync' },
      advice: expect.stringContaining('rollback'),
    });

    await site.run({ cohort: 'a', action: 'rollback' });
    expect(await site.status('a')).toMatchObject({ state: 'paused', size: 100, lastError: undefined });
  });
});

test('a pause stops automatic refreshes only, until it is lifted', async () => {
  const site = await withTwoVersions();
  await site.withStore((store) => setPaused(store, 'a', true));

  expect(await site.sync('a', ids(20, 100), { automatic: true })).toMatchObject({
    outcome: 'superseded',
    reason: expect.stringContaining('paused'),
  });
  expect(await site.run({ cohort: 'a', action: 'verify', automatic: true })).toMatchObject({
    outcome: 'unchanged',
  });
  expect(await site.sync('a', ids(30, 100))).toMatchObject({ outcome: 'promoted', paused: true });

  await site.withStore((store) => setPaused(store, 'a', false));
  expect(await site.sync('a', ids(20, 100), { automatic: true })).toMatchObject({ outcome: 'promoted' });
});
