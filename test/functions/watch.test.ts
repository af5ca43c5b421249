import { expect, test } from 'vitest';
import { watchHandler } from '../../functions/watch.js';
import { localHost, newInvocation } from '../../lib/surfaces/local/host.js';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { Site } from '../support/site.js';

async function watch({ location }) {
  const figures: Record<string, number> = {};
  const count = (name, value, cohort = '') => Object.assign(figures, { [name + cohort]: value });
  const host = { ...localHost({ location }), count };
  await watchHandler(host)(
    { cohorts: [{ cohort: 'A', source: { location: 's3://exports/a.csv' } }] },
    newInvocation({ location }),
  ).catch(() => {});
  return figures;
}

test.concurrent('reports the fullest primary and the slowest replica', async () => {
  await using cluster = await startCluster({ shards: 2, replicas: 1, args: ['--maxmemory', '40mb'] });
  const primary = await cluster.primaryFor('large');
  await primary.client.setrange('large', 20_000_000, 'x');
  await cluster.lagReplica(primary);
  await primary.client.append('large', 'x');

  const figures = await watch(new Site(cluster));
  expect(figures).toMatchObject({ RefreshedA: 0, Collected: 0, ReplicationLag: 5, EvictedKeys: 0 });
  expect(figures.MemoryUsed).toBeGreaterThan(45);
  expect(figures.EngineCpu).toBeLessThan(50);
});

test.concurrent('reports no memory without a limit, and its zeros without Redis', async () => {
  await using server = await startServer();
  const site = new Site(server);
  expect(await watch(site)).toEqual({
    RefreshedA: 0,
    Collected: 0,
    InboxAge: 0,
    ReplicationLag: 0,
    EvictedKeys: 0,
    EngineCpu: expect.any(Number),
  });
  await server.kill();
  expect(await watch(site)).toEqual({ RefreshedA: 0, Collected: 0 });
});

test.concurrent('a scheduled verify of a cohort that is not loaded succeeds, and a manual one fails', async () => {
  await using server = await startServer();
  const site = new Site(server);
  expect(await site.run({ cohort: 'a', action: 'verify', automatic: true })).toMatchObject({
    outcome: 'unchanged',
    size: 0,
  });
  await expect(site.run({ cohort: 'a', action: 'verify' })).rejects.toThrow('There is no cohort');
  expect(await site.keys()).toEqual([]);
});
