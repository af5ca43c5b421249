import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { endPins } from '../../lib/pins/store.js';
import { storeLocationOf } from '../../lib/surfaces/client/target.js';
import { watchExpiries } from '../../lib/surfaces/runner/expiry-watch.js';
import { startServer } from '../../scripts/servers/index.js';
import { ids } from '../support/site.js';
import { VaultedSite } from '../vault/support.js';

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

const EXPORT = ids(0, 3);

async function loaded(options) {
  const site = new VaultedSite(server);
  const client = site.client(options);
  await client.sync('a', EXPORT);
  return { site, client };
}

/** Resolves once the server's clock has passed the end of this id's pin. */
async function outlast(client, id) {
  const { until } = (await client.pins('a')).find((pin) => pin.id === id);
  await vi.waitUntil(() => Date.now() > Date.parse(until), { timeout: 5000 });
}

test('a gc ends the pins whose time is over, also in a paused cohort, and leaves the others', async () => {
  const { site, client } = await loaded();
  await client.pause('a');
  await client.add('a', ['long'], { for: '14 days', note: 'trial' });
  await client.add('a', ['brief', 'renewed'], { for: 1 });
  await client.add('a', ['renewed']);
  await client.remove('a', ['user-0'], { for: 1 });
  expect(await site.members('a')).toEqual(['brief', 'long', 'renewed', 'user-1', 'user-2']);
  expect((await client.status('a')).pins).toEqual({ count: 4, waiting: false });

  await outlast(client, 'user-0');
  await client.gc({ dryRun: true });
  expect(await client.pins('a')).toHaveLength(4);
  expect((await client.gc()).problems).toEqual([]);
  expect(await site.members('a')).toEqual(['long', 'renewed', ...EXPORT]);
  const [renewed, long] = await client.pins('a');
  expect([renewed.until, long.note]).toEqual([undefined, 'trial']);
  expect(Date.parse(long.until) - Date.parse(long.time)).toBe(14 * 86_400_000);
  expect((await client.activity('a'))[0]).toMatchObject({
    action: 'unpin',
    by: 'schedule',
    detail: 'expired',
  });

  await client.gc();
  expect(await server.client.hgetall(`${site.prefix}:expiries`)).toEqual({ a: `${Date.parse(long.until)}` });
});

test('a sync ends them, even if its source is unchanged and the timetable is lost', async () => {
  const { site, client } = await loaded({ vault: false });
  await client.add('a', ['brief'], { for: 1 });
  await server.client.del(`${site.prefix}:expiries`);
  await outlast(client, 'brief');
  expect(await client.sync('a', EXPORT)).toMatchObject({ outcome: 'unchanged', size: 3 });
  expect(await site.members('a')).toEqual(EXPORT);
});

test('a restore gives back when each pin ends, and none that has ended', async () => {
  const { site, client } = await loaded();
  await client.add('a', ['long'], { until: '2999-01-01' });
  await client.add('a', ['brief'], { for: 1 });
  await outlast(client, 'brief');
  await site.flush();
  await client.restore();
  expect(await site.members('a')).toEqual(['long', ...EXPORT]);
  expect(await client.pins('a')).toMatchObject([{ id: 'long', until: '2999-01-01T00:00:00.000Z' }]);
  expect(await client.history('a')).toMatchObject([{ size: 4 }]);
});

test('run ends them by itself', async () => {
  const { site, client } = await loaded({ vault: false });
  await client.add('a', ['brief'], { for: 1 });
  const location = storeLocationOf({ redis: server.url, prefix: site.prefix, vault: false });
  const stop = new AbortController();
  const [warnings, results] = [[], []];
  const watching = watchExpiries(
    {
      location,
      client,
      log: { info: () => {}, warn: (line) => warnings.push(line) },
      onResult: (r) => results.push(r),
    },
    { asked: stop.signal, forced: new AbortController().signal },
  );
  await vi.waitUntil(async () => (await site.keys('expiries')).length === 0, { timeout: 20_000 });
  stop.abort();
  await watching;
  expect([warnings, results]).toMatchObject([[], [{ outcome: 'promoted', removed: 1 }]]);
  expect(await site.members('a')).toEqual(EXPORT);
});

test('a pin that is replaced while the ended ones are being read stays', async () => {
  const { site, client } = await loaded({ vault: false });
  await client.add('a', ['x'], { for: '1 hour' });
  await site.withStore(async (store) => {
    const callReplicated = store.redis.callReplicated.bind(store.redis);
    vi.spyOn(store.redis, 'callReplicated').mockImplementationOnce(async (...call) => {
      await client.add('a', ['x'], { for: '3 hours' });
      return callReplicated(...call);
    });
    await endPins(store, 'a', Date.now() + 7_200_000);
    expect(await client.pins('a')).toHaveLength(1);
    expect(await endPins(store, 'a', Date.now() + 4 * 3_600_000)).toBe(1);
  });
  expect(await client.pins('a')).toEqual([]);
});

test('an end that has passed, has no zone or is given twice pins nothing', async () => {
  const { client } = await loaded({ vault: false });
  const ends = [{ until: '2020-01-01' }, { until: '2999-01-01T10:00:00' }, { until: new Date(Number.NaN) }];
  for (const end of [...ends, { for: 'soon' }, { for: 0 }, { for: 5, until: '2999-01-01' }])
    await expect(client.add('a', ['x'], end)).rejects.toMatchObject({ name: 'InvalidRequest' });
  expect(await client.pins('a')).toEqual([]);
});
