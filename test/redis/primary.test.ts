import { expect, onTestFinished, test } from 'vitest';
import { endpointFrom } from '../../lib/login/environment.js';
import { busySeconds, busySecondsBetween } from '../../lib/redis/busy-time.js';
import { Primary } from '../../lib/redis/primary.js';
import { availableEngines, startCluster, startServer, until } from '../../scripts/servers/index.js';

async function connect(server, variables = {}) {
  const endpoint = endpointFrom({ COHORT_SYNC_REDIS: server.url, ...variables });
  const primary = new Primary(endpoint, endpoint);
  onTestFinished(() => primary.close());
  await primary.connect(0);
  return primary;
}

test('a planned failover between a write and its WAIT is a fault that passes', async () => {
  await using cluster = await startCluster({ shards: 1, replicas: 1 });
  const [server] = await cluster.primaries();
  const primary = await connect(server);
  await primary.call('set', 'key', 'value');

  await (await cluster.replicaOf(server)).client.cluster('FAILOVER');
  await until('the primary steps down', async () => (await primary.info()).role === 'slave');

  await expect(primary.waitForReplicas()).rejects.toMatchObject({ name: 'RedisUnavailable' });
});

test('a durable server is sent no WAIT', async () => {
  await using cluster = await startCluster({ shards: 1, replicas: 1 });
  const [server] = await cluster.primaries();
  await server.client.acl('SETUSER', 'default', '-wait');

  await expect((await connect(server)).waitForReplicas()).rejects.toThrow('NOPERM');
  const durable = await connect(server, { COHORT_SYNC_REDIS_DURABLE: 'true' });
  await expect(durable.waitForReplicas()).resolves.toBeUndefined();
});

test.skipIf(!availableEngines().includes('valkey'))('beside I/O threads, spinning is not load', async () => {
  const args = ['--io-threads', '2', '--io-threads-always-active', 'yes'];
  await using server = await startServer({ engine: 'valkey', args });
  const primary = await connect(server);
  await until('a thread has read', async () => (await primary.info()).io_threaded_reads_processed !== '0');
  const info = await primary.info();
  const spun = { ...info, used_cpu_user_main_thread: `${Number(info.used_cpu_user_main_thread) + 60}` };
  const asValkey8 = (figures) => ({ ...figures, used_active_time_main_thread: undefined });

  expect(busySeconds(info)).toBe(Number(info.used_active_time_main_thread));
  expect(busySecondsBetween(info, spun)).toBe(0);
  expect(busySecondsBetween(asValkey8(info), asValkey8(spun))).toBe(0);
  const noThreads = { io_threaded_reads_processed: '0', io_threaded_writes_processed: '0' };
  expect(busySecondsBetween(info, { ...spun, ...noThreads })).toBeCloseTo(60);
});
