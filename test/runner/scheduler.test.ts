import { once } from 'node:events';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { CohortSyncError } from '../../lib/contract/errors.js';
import { Scheduler } from '../../lib/surfaces/runner/scheduler.js';
import { Ticks } from '../../lib/surfaces/runner/ticks.js';
import { startServer } from '../../scripts/servers/index.js';
import { Site } from '../support/site.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());

const NEVER = () => Number.POSITIVE_INFINITY;
const readTicks = (store) => new Ticks(store).read();
const PATIENCE = { timeout: 30_000, interval: 20 };

function startCopy(site, duties, { places = 2, leaseMs = 60_000 } = {}) {
  const [asked, forced] = [new AbortController(), new AbortController()];
  const warnings = [];
  const log = { info: () => {}, warn: (message) => warnings.push(message) };
  const scheduler = new Scheduler(site.location, { duties, places, leaseMs }, log);
  const ended = scheduler.run({ asked: asked.signal, forced: forced.signal });
  const stop = ({ force = false } = {}) => {
    asked.abort();
    if (force) forced.abort();
    return ended;
  };
  onTestFinished(() => stop({ force: true }));
  return { warnings, stop, follow: (next) => scheduler.follow({ duties: next, places, leaseMs }) };
}

/** A duty that runs only because it is new, and notes that in `runs`. */
function noting(runs, name, more = {}) {
  return { name, schedule: NEVER, definition: '1', run: async () => void runs.push(name), ...more };
}

test('three copies run each tick once, and each keeps to its places', async () => {
  const site = new Site(server);
  const names = Array.from({ length: 12 }, (_, at) => `duty ${at}`);
  const runs = [];
  let most = 0;
  const copies = [1, 2, 3].map(() => {
    let running = 0;
    const duties = names.map((name) => ({
      name,
      definition: '1',
      queued: true,
      schedule: (after) => after + 100,
      run: async () => {
        most = Math.max(most, ++running);
        const { ticks } = await site.withStore(readTicks);
        runs.push(`${name} after ${ticks.get(name).last?.at}`);
        running--;
      },
    }));
    return startCopy(site, duties);
  });

  const fewest = () =>
    Math.min(...names.map((name) => runs.filter((run) => run.startsWith(`${name} `)).length));
  await expect.poll(fewest, PATIENCE).toBeGreaterThanOrEqual(4);
  await Promise.all(copies.map(({ stop }) => stop()));
  expect(new Set(runs).size).toBe(runs.length);
  expect(most).toBe(2);
});

test('at a start, only what is new, edited, failed or overdue runs', async () => {
  const site = new Site(server);
  const runs = [];
  const failing = async () => {
    throw new CohortSyncError('SourceUnreadable', 'No file.');
  };
  const first = startCopy(site, [
    ...['same', 'edited', 'overdue'].map((name) => noting(runs, name)),
    noting(runs, 'failed', { run: failing }),
    noting(runs, 'upkeep', { definition: undefined }),
  ]);
  await expect.poll(() => runs.length + first.warnings.length, PATIENCE).toBe(4);
  await first.stop();
  expect(first.warnings).toEqual(['The failed failed. No file.']);
  expect(runs.splice(0)).not.toContain('upkeep');

  const second = startCopy(site, [
    ...['same', 'failed', 'new'].map((name) => noting(runs, name)),
    noting(runs, 'edited', { definition: '2' }),
    noting(runs, 'overdue', { schedule: (after) => (runs.includes('overdue') ? NEVER() : after + 1) }),
  ]);
  await expect.poll(() => runs.length, PATIENCE).toBeGreaterThanOrEqual(4);
  await second.stop();
  expect(new Set(runs)).toEqual(new Set(['failed', 'new', 'edited', 'overdue']));
});

test('a tick and a claim from a clock that was a day ahead hold nothing up', async () => {
  const site = new Site(server);
  const at = Date.now() + 86_400_000;
  const last = { at, definition: '1', failed: false };
  await server.client.hset(`${site.prefix}:ticks`, {
    ended: JSON.stringify({ last }),
    claimed: JSON.stringify({ last, claim: { holder: 'dead', renewed: at, until: at + 60_000 } }),
  });
  const runs = [];
  const schedule = (after) => after + 20;
  startCopy(
    site,
    ['ended', 'claimed'].map((name) => noting(runs, name, { schedule })),
  );
  for (const name of ['ended', 'claimed'])
    await expect.poll(() => runs.filter((run) => run === name).length, PATIENCE).toBeGreaterThan(2);
});

test('copies with different configs do not undo each other without end', async () => {
  const site = new Site(server);
  const runs = [];
  const beats = [];
  const beat = noting(beats, 'beat', { schedule: (after) => after + 20 });
  startCopy(site, [noting(runs, 'a'), beat]);
  await expect.poll(() => runs.length > 0 && beats.length > 2, PATIENCE).toBe(true);
  startCopy(site, [noting(runs, 'a', { definition: '2' }), beat]);
  await expect.poll(() => runs.length, PATIENCE).toBe(2);
  beats.length = 0;
  await expect.poll(() => beats.length, PATIENCE).toBeGreaterThan(10);
  expect(runs).toHaveLength(2);
});

test('a claim is renewed while its tick runs, and one that is cut short passes on', async () => {
  const site = new Site(server);
  const runs = [];
  const hanging = async (signal) => {
    runs.push('first');
    await once(signal, 'abort');
    throw signal.reason;
  };
  const first = startCopy(site, [noting(runs, 'a', { run: hanging })], { leaseMs: 1500 });
  await expect.poll(() => runs, PATIENCE).toEqual(['first']);
  startCopy(site, [noting(runs, 'a')], { leaseMs: 200 });
  const { until } = (await site.withStore(readTicks)).ticks.get('a').claim;
  await expect.poll(async () => (await site.withStore(readTicks)).now, PATIENCE).toBeGreaterThan(until + 200);
  expect(runs).toEqual(['first']);

  await first.stop({ force: true });
  await expect.poll(() => runs, PATIENCE).toEqual(['first', 'a']);
});

test('a tick that Redis failed is still owed, and after Redis has lost everything all are new', async () => {
  const site = new Site(server);
  let attempts = 0;
  const run = async () => {
    if (++attempts === 1) throw new CohortSyncError('RedisUnavailable', 'Away.');
  };
  startCopy(site, [noting([], 'a', { run })], { leaseMs: 400 });
  await expect
    .poll(async () => (await site.withStore(readTicks)).ticks.get('a')?.last, PATIENCE)
    .toBeDefined();
  expect(attempts).toBe(2);

  await server.client.flushall();
  await server.client.client('KILL', 'TYPE', 'normal');
  await expect.poll(() => attempts, PATIENCE).toBe(3);
});

test('a wave of ticks reads them all only once, and a flush is still noticed', async () => {
  await using own = await startServer();
  const runs = [];
  const duties = Array.from({ length: 100 }, (_, at) => noting(runs, `duty ${at}`, { queued: true }));
  const { stop } = startCopy(new Site(own), duties, { leaseMs: 600_000 });
  await expect.poll(() => runs.length, PATIENCE).toBe(100);
  expect(await own.client.info('commandstats')).toContain('cmdstat_hgetall:calls=1,');

  await own.client.flushall();
  await expect.poll(() => runs.length, PATIENCE).toBe(200);
  await stop();
});
