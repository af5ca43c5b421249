import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { amongIds, masked } from '../../lib/activity/masking.js';
import { noteActivity } from '../../lib/activity/note.js';
import { acceptPush } from '../../lib/pushes/receiving/accept.js';
import { startServer } from '../../scripts/servers/index.js';
import { ids } from '../support/site.js';
import { VaultedSite } from '../vault/support.js';

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

const brief = (entries) => entries.map(({ cohort, action, by, reason }) => [cohort, action, by, reason]);

async function redisHolds(site, text) {
  const logs = await Promise.all((await site.keys('activity')).map((key) => server.client.hvals(key)));
  return logs.flat().some((value) => value.includes(text));
}

test('every kind of change is listed with who and why, and outlasts a delete and the loss of Redis', async () => {
  const site = new VaultedSite(server);
  const client = site.client({ environment: { COHORT_SYNC_ACTOR: 'ann' } });
  await client.sync('a', ids(0, 20), { reason: 'launch', owner: 'growth' });
  await client.sync('a', ids(0, 20), { reason: 'nothing changes' });
  await client.sync('a', ids(0, 20), { owner: 'billing', reason: 'handover' });
  const { digest } = await client.sync('a', ids(0, 1), { settings: { brakeMinimum: 1 } });
  await client.sync('a', undefined, { accept: digest, by: 'bob', reason: 'checked' });
  await client.rollback('a', { reason: 'wrong after all' });
  await client.resume('a');
  await client.add('a', ['tester'], { reason: 'Tester asked' });
  await client.verify('a');
  await client.apply('b', { add: ['x'] });
  await client.erase(['user-3'], { reason: 'request of user-3' });
  await client.delete('a', { reason: 'over' });

  const listed = await client.activity();
  expect(brief(listed)).toEqual([
    ['a', 'delete', 'ann', 'over'],
    [undefined, 'erase', 'ann', 'request of [id]'],
    ['b', 'apply', 'ann', undefined],
    ['a', 'add', 'ann', '[id] asked'],
    ['a', 'resume', 'ann', undefined],
    ['a', 'rollback', 'ann', 'wrong after all'],
    ['a', 'accept', 'bob', 'checked'],
    ['a', 'define', 'ann', 'handover'],
    ['a', 'sync', 'ann', 'launch'],
  ]);
  expect(listed.at(-2).detail).toBe('owner');
  expect(await client.activity('b')).toEqual([listed[2]]);

  await site.flush();
  await client.gc();
  expect(await client.activity()).toEqual(listed);
});

test('a change that is refused is not listed, and a misspelt cohort is refused', async () => {
  const client = new VaultedSite(server).client({ environment: {} });
  await client.sync('beta', ids(0, 3));
  await expect(client.rollback('beta')).rejects.toMatchObject({ name: 'WrongState' });
  await expect(client.pause('beta', { reason: 'two\nlines' })).rejects.toMatchObject({
    name: 'InvalidRequest',
  });
  expect(brief(await client.activity('beta'))).toEqual([['beta', 'sync', userInfo().username, undefined]]);
  await expect(client.activity('betta')).rejects.toThrow('Did you mean');
});

test('pushes and scheduled refreshes are counted in one entry, until someone decides something', async () => {
  const site = new VaultedSite(server);
  const client = site.client();
  const keptLog = () => site.entries().filter((path) => path.includes('/activity/'));
  await client.sync('a', ids(0, 5), { automatic: true });
  await client.apply('a', { add: ['x'] }, { by: 'growth' });
  const kept = keptLog();
  await client.sync('a', ids(0, 6), { automatic: true });
  await client.apply('a', { add: ['y'] }, { by: 'growth' });
  expect(keptLog()).toEqual(kept);
  await client.pause('a', { by: 'ann' });
  await client.apply('a', { add: ['z'] }, { by: 'growth' });

  await site.flush();
  await client.gc();
  expect((await client.activity()).map(({ action, by, repeated }) => [action, by, repeated?.count])).toEqual([
    ['apply', 'growth', undefined],
    ['pause', 'ann', undefined],
    ['apply', 'growth', 2],
    ['sync', 'schedule', 2],
  ]);
});

test('a log is bounded for each action, and pages meet', async () => {
  const site = new VaultedSite(server);
  const client = site.client({ vault: false });
  const cohorts = ids(0, 40);
  await server.client.sadd(`${site.prefix}:cohorts`, ...cohorts);
  await site.withStore(async (store) => {
    await noteActivity(store, { cohort: 'user-0', action: 'rollback' });
    for (let n = 0; n < 300; n++)
      await noteActivity(store, { cohort: 'user-0', action: 'add', detail: `${n}` });
    for (let n = 0; n < 25; n++)
      await Promise.all(cohorts.map((cohort) => noteActivity(store, { cohort, action: 'pause' })));
  });
  expect(await server.client.hlen(`${site.prefix}:activity:user-0`)).toBeLessThan(250);
  const own = await client.activity('user-0', { limit: 1000 });
  expect(own.slice(-2)).toMatchObject([{ action: 'add', detail: '100' }, { action: 'rollback' }]);

  const all = await client.activity(undefined, { limit: 5000 });
  expect(new Set(all.map(({ id }) => id)).size).toBe(1201);
  expect(all.map(({ time }) => time)).toEqual(
    all
      .map(({ time }) => time)
      .sort()
      .reverse(),
  );
  expect(await client.activity()).toEqual(all.slice(0, 100));
  expect(await client.activity(undefined, { before: all[99].id, limit: 7 })).toEqual(all.slice(100, 107));
});

test('an erased id leaves earlier and later reasons, in Redis and in the vault, also when it is hashed', async () => {
  process.env.ACTIVITY_TEST_KEY = 'a key that is long enough for this test';
  const site = new VaultedSite(server);
  const client = site.client({ idSchemes: { User: { lowercase: true, hashKey: 'env:ACTIVITY_TEST_KEY' } } });
  await client.sync('people', ['ann@example.com', 'bob@example.com']);
  await client.sync('devices', ['d1'], { groupType: 'Device', reason: 'for Ann@example.com, and Bob' });
  expect(site.vaultHolds('Ann@example.com')).toBe(true);

  await client.erase(['ann@example.com']);
  await client.pause('people', { reason: '(Ann@example.com) complained' });
  expect([await redisHolds(site, 'nn@example'), site.vaultHolds('nn@example')]).toEqual([false, false]);
  expect((await client.activity()).flatMap(({ reason }) => reason ?? [])).toEqual([
    '([id]) complained',
    'for [id], and Bob',
  ]);
});

test('a log that only Redis has lost comes back, and a damaged copy stops no restore', async () => {
  const site = new VaultedSite(server);
  const client = site.client();
  await client.sync('a', ids(0, 3));
  await server.client.del(`${site.prefix}:activity:a`);
  await client.pause('a');
  expect((await client.activity('a')).map(({ action }) => action)).toEqual(['pause', 'sync']);

  writeFileSync(
    site.entries().find((path) => path.includes('/activity/')),
    'damaged',
  );
  await site.flush();
  await client.gc();
  expect(await site.members('a')).toEqual(ids(0, 3));
});

test.each([
  ['ticket 2027 for 7.', 'ticket 2027 for [id].'],
  ['A B, and a b c', '[id], and [id]'],
  ['[id] is no id', '[id] is no [id]'],
])('the reason %j is stored as %j', (reason, stored) => {
  expect(masked(reason, amongIds(['7', 'a b', 'a b c', 'id']))).toBe(stored);
});

describe('a definition', () => {
  test('has an owner and a description, which results, events and status show until they are removed', async () => {
    const site = new VaultedSite(server);
    const client = site.client();
    const labels = { owner: 'growth', description: 'Testers of <b>beta</b>' };
    await client.sync('a', ids(0, 3), labels);
    const subscriber = server.client.duplicate();
    await subscriber.subscribe(`${site.prefix}:promotions`);
    const event = new Promise((resolve) =>
      subscriber.once('message', (_, text) => resolve(JSON.parse(text))),
    );
    expect(await client.sync('a', ids(0, 4))).toMatchObject(labels);
    expect(await event.finally(() => subscriber.disconnect())).toMatchObject(labels);

    await site.flush();
    await client.gc();
    expect(await client.status('a')).toMatchObject(labels);
    await client.sync('a', ids(0, 4), { owner: '' });
    expect(await client.status('a')).toMatchObject({ ...labels, owner: undefined });
  });

  test("takes a config's owner over a sync's, and an unchanged sync then writes nothing to the vault", async () => {
    const site = new VaultedSite(server);
    const listed = { cohort: 'a', source: site.source(ids(0, 3)), owner: 'platform' };
    const client = site.client({ configOf: () => ({ settings: {}, listed }) });
    await client.sync('a', undefined, { owner: 'someone', description: 'given by hand' });
    expect(await client.status('a')).toMatchObject({ owner: 'platform', description: 'given by hand' });

    const kept = site.entries();
    await client.sync('a', undefined, { automatic: true });
    expect(site.entries()).toEqual(kept);
  });
});

test('resuming all lifts only the pauses that pausing all made, also after a loss', async () => {
  const site = new VaultedSite(server);
  const client = site.client();
  for (const cohort of ['before', 'during', 'plain']) await client.sync(cohort, ids(0, 3));
  await client.pause('before');
  expect(await client.pauseAll({ reason: 'incident' })).toEqual({
    cohorts: ['during', 'plain'],
    problems: [],
  });
  await client.pause('during');
  expect(await client.sync('plain', ids(0, 9), { automatic: true })).toMatchObject({ outcome: 'superseded' });
  await site.withStore((store) => acceptPush(store, { cohort: 'plain', add: ['waited'], remove: [] }, {}));
  await client.gc();

  await site.flush();
  await client.gc();
  expect(await client.resumeAll()).toEqual({ cohorts: ['plain'], problems: [] });
  expect(await site.members('plain')).toContain('waited');
  expect((await client.statuses()).map(({ state }) => state)).toEqual(['paused', 'paused', 'live']);
  expect(await client.activity('plain')).toMatchObject([
    { action: 'resume' },
    { action: 'pause', reason: 'incident' },
    { action: 'sync' },
  ]);
});
