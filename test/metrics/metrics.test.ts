import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { takePlace } from '../../lib/store/queue.js';
import { Metrics } from '../../lib/surfaces/metrics/metrics.js';
import { findPrograms } from '../../scripts/programs.js';
import { startServer } from '../../scripts/servers/index.js';
import { untilInSync } from '../../scripts/servers/replication.js';
import { DEPLOYMENT, KEYS, startServe } from '../reader/support.js';
import { spawnCli } from '../support/cli.js';
import { skipAhead } from '../support/clock.js';
import { run } from '../support/process.js';
import { ids, Site } from '../support/site.js';

const RULES = readFileSync('monitoring/alerts.yml', 'utf8');
const ODD = 'say "hi" \\ Zoë';

let redis;
let site;
beforeAll(async () => {
  redis = await startServer();
  await redis.client.config('SET', 'maxmemory', '1gb');
  site = new Site(redis);
  await site.sync('beta', ids(0, 10));
  await site.sync('beta', ids(2, 11), { staleAfter: '3 hours' });
  await site.sync(ODD, ids(0, 1));
  await site.sync('gone', ids(0, 1));
  await site.run({ cohort: 'gone', action: 'delete' });
  await Promise.allSettled([site.run({ cohort: 'broken', source: { location: '/no/such/file' } })]);
});
afterAll(() => redis.stop());

/** From each series, as it is printed without the namespace, to its value. */
function seriesIn(text) {
  const lines = text.matchAll(/^cohort_sync_(.+) (\S+)$/gm);
  return Object.fromEntries([...lines].map(([, series, value]) => [series, Number(value)]));
}

function metricsOf({ location }, onError = (error) => expect.unreachable(error.message)) {
  return new Metrics({ location, onError });
}

/** With every family that there is. */
function fullText(vault?) {
  const metrics = metricsOf({ location: { ...site.location, vault } });
  metrics.countGcPasses()('succeeded');
  metrics.observeRequest('health', 200, 0.001);
  return metrics.text();
}

test('each cohort that is not deleted has its state, size, times, changes and failures', async () => {
  const text = await fullText();
  const series = seriesIn(text);
  const { lastChecked, source } = await site.status('beta');

  expect(series).toMatchObject({
    up: 1,
    'state{cohort="beta",state="live"}': 1,
    'state{cohort="beta",state="failed"}': 0,
    'members{cohort="beta"}': 11,
    'members_added_total{cohort="beta"}': 13,
    'members_removed_total{cohort="beta"}': 2,
    'failures_total{cohort="beta"}': 0,
    'stale{cohort="beta"}': 0,
    'stale_after_seconds{cohort="beta"}': 10_800,
    'last_checked_timestamp_seconds{cohort="beta"}': Date.parse(lastChecked) / 1000,
    'source_written_timestamp_seconds{cohort="beta"}': Date.parse(source.written) / 1000,
    'state{cohort="broken",state="failed"}': 1,
    'failures_total{cohort="broken"}': 1,
    [`members{cohort=${JSON.stringify(ODD)}}`]: 1,
    'gc_passes_total{outcome="succeeded"}': 1,
    'gc_passes_total{outcome="failed"}': 0,
  });
  expect(series['last_sync_duration_seconds{cohort="beta"}']).toBeGreaterThan(0);
  expect(text).not.toMatch(/"gone"|timestamp_seconds\{cohort="broken"/);
});

test('the queue counts who runs and who waits, and nobody who has vanished', async () => {
  const other = new Site(redis);
  await other.withStore(async (store) => {
    for (const [request, lane] of Object.entries({ a: 'refresh', b: 'refresh', c: 'refresh', d: 'source' }))
      await takePlace(store, { request, lane, places: 1, urgent: request === 'c', mostWatched: 0 }, 600_000);
  });
  await redis.client.hset(`${other.prefix}:queue`, 'vanished', '9:1:1:refresh:');

  expect(seriesIn(await metricsOf(other).text())).toMatchObject({
    'queue_requests{state="reading"}': 1,
    'queue_requests{state="running"}': 1,
    'queue_requests{state="waiting"}': 2,
  });
});

test('scrapes share one reading of Redis for ten seconds, and what the process counts is never old', async () => {
  const other = new Site(redis);
  const metrics = metricsOf(other);
  const countPass = metrics.countGcPasses();
  const connections = async () =>
    Number(/connections_received:(\d+)/.exec(await redis.client.info('stats'))[1]);
  const before = await connections();
  await Promise.all([metrics.text(), metrics.text()]);
  countPass('failed');
  expect(seriesIn(await metrics.text())).toMatchObject({ up: 1, 'gc_passes_total{outcome="failed"}': 1 });
  expect(await connections()).toBe(before + 1);

  await other.sync('new', ['ann']);
  skipAhead(10_000);
  expect(seriesIn(await metrics.text())).toMatchObject({ 'members{cohort="new"}': 1 });
});

test('a replica that stands still shows as lag, and a Redis that is down as only that', async () => {
  await using primary = await startServer();
  await using replica = await startServer();
  await replica.client.replicaof('127.0.0.1', primary.port);
  await untilInSync(primary, replica);
  const onError = vi.fn();
  const metrics = metricsOf(new Site(primary), onError);
  replica.freeze();
  await primary.client.set('key', 'value');

  const lag = `redis_replication_lag_seconds{primary="127.0.0.1:${primary.port}"}`;
  expect(seriesIn(await metrics.text())).toMatchObject({ up: 1, [lag]: 5 });

  replica.thaw();
  await primary.kill();
  skipAhead(10_000);
  expect(seriesIn(await metrics.text())).toEqual({ up: 0 });
  expect(onError.mock.calls).toMatchObject([[{ name: 'RedisUnavailable' }]]);
});

test('serve has them only when asked, behind a key if one is set, and times its routes', async () => {
  const servers = await Promise.all([
    startServe(site.args),
    startServe([...site.args, '--metrics']),
    startServe([...site.args, '--metrics'], { ...KEYS, COHORT_SYNC_METRICS_KEY: 'k' }),
  ]);
  for (const server of servers) onTestFinished(server.stop);
  const [plain, open, locked] = servers;

  expect(await plain.request('/metrics')).toMatchObject({ status: 404 });
  expect(await locked.request('/metrics', DEPLOYMENT)).toMatchObject({ status: 401 });
  expect(await locked.request('/metrics', { authorization: 'Bearer k' })).toMatchObject({ status: 200 });

  expect(await open.request('/metrics', { 'x-forwarded-for': '192.0.2.1' })).toMatchObject({ status: 401 });

  await open.request('/sdk/v2/memberships/User/user-3', DEPLOYMENT);
  await open.request('/user-3');
  const { text, headers } = await open.request('/metrics');
  expect(headers['content-type']).toContain('text/plain; version=0.0.4');
  expect(seriesIn(text)).toMatchObject({
    'members{cohort="beta"}': 11,
    'http_request_duration_seconds_count{route="memberships",code="200"}': 1,
    'http_request_duration_seconds_count{route="other",code="404"}': 1,
  });
  expect(text).not.toContain('user-3');
});

test('beyond loopback they need a key, or a port of their own', async () => {
  const start = (...args) => {
    const running = spawnCli([...args, '--port', '0', ...site.args]);
    onTestFinished(() => void running.child.kill('SIGKILL'));
    return running;
  };
  const statusAt = async (running, line, path) => {
    const [, port] = await running.printed(new RegExp(`${line} http://[\\d.]+:(\\d+)`));
    return (await fetch(`http://127.0.0.1:${port}${path}`)).status;
  };
  const wide = start('serve', '--metrics', '--host', '0.0.0.0');
  const apart = start('serve', '--metrics-port', '0');

  expect(await statusAt(wide, 'Listening on', '/metrics')).toBe(401);
  await wide.printed(/warning: Beyond loopback/);
  expect(await statusAt(apart, 'Listening on', '/metrics')).toBe(404);
  expect(await statusAt(apart, 'Metrics are at', '/metrics')).toBe(200);
  expect(await statusAt(apart, 'Metrics are at', '/health')).toBe(404);
  apart.child.kill('SIGTERM');
  expect(await apart.result).toMatchObject({ exitCode: 0 });
});

test('the rules use only metrics that exist, and the docs list them all', async () => {
  // A file in a vault's place shows as a problem, and so gives the vault's metrics.
  const vault = { location: site.file([]), isDefault: false };
  const names = [...(await fullText(vault)).matchAll(/^# TYPE cohort_sync_(\w+)/gm)].map(([, name]) => name);
  const used = [...RULES.matchAll(/cohort_sync_(\w+)/g)].map(([, name]) => name);
  const docs = readFileSync('docs/monitoring.md', 'utf8');

  expect(names).toEqual(expect.arrayContaining(used));
  expect(names.filter((name) => !docs.includes(`\`${name}\``))).toEqual([]);
});

const [promtool] = findPrograms('promtool');

describe.skipIf(!promtool && !process.env.CI)('promtool', () => {
  test('finds no fault in the metrics', async () => {
    const result = await run(promtool, ['check', 'metrics'], { input: await fullText() });
    expect(result).toMatchObject({ exitCode: 0, stderr: '' });
  });

  test.each([
    ['check', 'monitoring/alerts.yml'],
    ['test', 'test/metrics/alerts.test.yml'],
  ])('%s rules %s', async (verb, file) => {
    const result = await run(promtool, [verb, 'rules', file]);
    expect(result).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('SUCCESS') });
  });
});
