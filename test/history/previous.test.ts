// A plain rollback, where the previous version is kept only as the change set that replaced it.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { startServer } from '../../scripts/servers/index.js';
import { ids, Site, sorted } from '../support/site.js';
import { versionsOf } from './support.js';

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

const [OLD, NEW] = [ids(0, 200), ids(10, 220)];

async function refreshed(settings = {}, old = OLD) {
  const site = new Site(server);
  const client = new CohortClient({ redis: server.url, prefix: site.prefix, environment: {} });
  await site.sync('a', old);
  const before = await site.status('a');
  await site.sync('a', NEW, { settings });
  return { site, client, before };
}

test('one copy is stored, and rollbacks go back and forth between the two exports', async () => {
  const { site, client, before } = await refreshed();
  const after = await site.status('a');
  expect(await site.storedVersions('a')).toHaveLength(1);
  expect(after.previous).toMatchObject({ size: 200 });

  const result = await client.rollback('a', { rollbackToken: after.rollbackToken });

  expect(result).toMatchObject({ outcome: 'promoted', size: 200, added: 10, removed: 30 });
  expect(await site.members('a')).toEqual(sorted(OLD));
  const { digest, source } = before;
  expect(await site.status('a')).toMatchObject({ state: 'paused', digest, source, previous: { size: 220 } });
  expect(await client.sync('a', OLD)).toMatchObject({ outcome: 'unchanged' });
  expect(await client.sync('a', NEW)).toMatchObject({ outcome: 'held' });

  await client.rollback('a');
  expect(await site.members('a')).toEqual(sorted(NEW));
  expect(await site.status('a')).toMatchObject({ digest: after.digest, source: after.source });
  expect(await client.sync('a', OLD)).toMatchObject({ outcome: 'held' });
});

test.each([
  ['is not recorded', { keepChanges: 0 }, OLD],
  ['passes the cap', { maxChangeBytes: 1000 }, OLD],
  ['is larger than the copy', {}, ids(10, 3)],
])('the copy stays where the change set %s', async (_why, settings, old) => {
  const { site, client } = await refreshed(settings, old);
  expect(await site.storedVersions('a')).toHaveLength(2);

  await client.rollback('a');
  expect(await site.members('a')).toEqual(sorted(old));
});

test('the change set outlasts the limits of history, until the previous version ages out', async () => {
  const { site, client } = await refreshed();
  const [first] = await versionsOf(site, 'a');
  const inReach = async () => (await client.history('a')).find(({ version }) => version === first).inReach;

  await client.add('a', ['user-1', 'guest'], { settings: { maxChangeBytes: 2000 } });
  expect(await inReach()).toBe(true);
  await client.remove('a', ['user-50'], { settings: { keepChanges: 0 } });
  await site.gc({ deep: true });
  expect(await inReach()).toBe(false);
  expect((await site.status('a')).previous).toMatchObject({ size: 200 });

  await client.rollback('a', { settings: { keepChanges: 0 } });
  expect(await site.members('a')).toEqual(sorted([...OLD, 'guest']).filter((id) => id !== 'user-50'));
  expect(await site.keys('bucket:@changes:')).toEqual([]);
});

test('an erasure reaches a change set that has left history, and no rollback brings its ids back', async () => {
  const { site, client } = await refreshed();
  await client.add('a', ['guest'], { settings: { keepChanges: 0 } });
  const erased = ['user-3', 'user-4', 'user-100', 'user-225'];

  await client.erase(erased);
  expect((await site.status('a')).previous).toMatchObject({ size: 197 });
  await client.unerase(erased);
  await client.rollback('a');

  expect(await site.members('a')).toEqual(sorted([...OLD, 'guest']).filter((id) => !erased.includes(id)));
});

test.each([
  ['a sync', (client) => client.sync('a', NEW)],
  ['a sync that records no changes', (client) => client.sync('a', NEW, { settings: { keepChanges: 0 } })],
  ['a push', (client) => client.apply('a', { add: ['user-225'] })],
])('an unerased id that %s brings back is a change that a rollback undoes', async (_how, bringBack) => {
  const { site, client } = await refreshed();
  await client.erase(['user-225']);
  await client.unerase(['user-225']);
  expect(await bringBack(client)).toMatchObject({ outcome: 'promoted', added: 1 });
  expect((await client.history('a'))[0].source).not.toBe('an erasure');

  await client.rollback('a');

  expect(await site.members('a')).toEqual(sorted(NEW).filter((id) => id !== 'user-225'));
});

test('with the live version damaged it is refused, and works again once that is synced anew', async () => {
  const { site, client } = await refreshed();
  await server.client.del((await site.keys('bucket:a:'))[0]);

  await expect(client.rollback('a')).rejects.toThrow(/live version .* is lost or incomplete. Sync it/);
  expect(await client.sync('a', NEW)).toMatchObject({ rebuilt: true });
  await client.rollback('a');

  expect(await site.members('a')).toEqual(sorted(OLD));
});

test('a change set that is found to be damaged only as it is read leaves the index alone', async () => {
  const { site, client } = await refreshed();
  await server.client.sadd((await site.keys('bucket:@changes:'))[0], 'not a block');

  await expect(client.rollback('a')).rejects.toThrow(/previous version .* is lost or incomplete/);

  expect(await site.members('a')).toEqual(sorted(NEW));
});

test('an export that is under way finishes, however short history is', async () => {
  const { site, client } = await refreshed();
  const read = [];
  for await (const batch of client.export('a')) {
    if (read.length === 0) {
      await site.sync('a', OLD, { settings: { keepChanges: 0.001 } });
      await site.gc();
    }
    read.push(...batch);
  }
  expect(await site.storedVersions('a')).toHaveLength(1);
  expect(read.sort()).toEqual(sorted(NEW));
});
