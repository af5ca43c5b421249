import { relative } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { defineCohorts } from '../../lib/store/defining.js';
import { updateRecord } from '../../lib/store/record-store.js';
import { readLocalConfig } from '../../lib/surfaces/client/local-config.js';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { keysHolding } from '../erasure/support.js';
import { changesOf, versionsOf } from '../history/support.js';
import { Desk } from '../pushes/support.js';
import { clientOf, hashesOf, KEY } from '../schemes/support.js';
import { ids, Site } from '../support/site.js';
import { Checkout, HASHED, provideKey } from './support.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());
provideKey();

const EMAILS = { id: 'a', source: 'a.txt', groupType: 'Email' };

async function settingsOf(site) {
  return (await site.status('a')).definition.settings;
}

/** As `run` does when it starts. */
function defineFrom({ site, path }) {
  return site.withStore((store) => defineCohorts(store, [...readLocalConfig(path).listed.values()], {}));
}

test('no request that leaves out the retention shortens history', async () => {
  const site = new Site(server);
  const client = clientOf(site);
  await client.sync('a', ['ann', 'eve'], {
    settings: { maxChangeBytes: 500_000_000, keepChanges: 7_000_000 },
  });
  const [first] = await versionsOf(site, 'a');
  await client.add('a', ['bob']);
  await client.apply('a', { add: ['cy'] });
  await client.erase(['eve']);
  await client.sync('a', ['ann', 'di']);
  await client.gc();
  expect(await settingsOf(site)).toEqual({ maxChangeBytes: 500_000_000, keepChanges: 7_000_000 });
  expect(await changesOf(client, 'a', first)).toEqual({ joined: ['bob', 'di'], left: [] });
});

test('a pin keeps no history for a cohort that is defined to keep none', async () => {
  const site = new Site(server);
  const client = clientOf(site);
  await client.sync('a', ['ann'], { settings: { keepChanges: 0 } });
  await client.add('a', ['bob']);
  await expect(changesOf(client, 'a')).rejects.toThrow('does not reach back');
});

test('a sync remembers retention and staleness, unless the config says otherwise, and nothing else', async () => {
  const site = new Site(server);
  const here = new Checkout(site, [{ id: 'a', source: 'a.txt', settings: { keepPrevious: 50 } }]);
  here.write('a.txt', ['ann']);
  const settings = { keepPrevious: 7, keepChanges: 900, maxSize: 1 };
  await here.client.sync('a', undefined, { settings, staleAfter: 600 });
  await clientOf(site).sync('a', ['ann'], { settings: { keepChanges: 1 }, staleAfter: 1, dryRun: true });
  await clientOf(site).add('a', ['bob'], { settings: { keepChanges: 800 } });
  expect(await here.client.sync('a', ['ann', 'cy'])).toMatchObject({ outcome: 'promoted', size: 3 });
  expect(await settingsOf(site)).toEqual({ keepPrevious: 50, keepChanges: 900 });
  expect(await site.status('a')).toMatchObject({ staleAfter: 600 });
});

test('resume holds a waiting list at the configured brake', async () => {
  using desk = new Desk(server);
  const { site, client } = desk;
  const settings = { brakeThreshold: 0.1, brakeMinimum: 1 };
  await new Checkout(site, [{ id: 'a', source: site.file(ids(0, 10)), settings }]).client.sync('a');
  await client.pause('a');
  expect(await desk.mixpanel('members', 'session', 1, 1, ids(0, 7))).toMatchObject({ status: 200 });
  expect(await client.resume('a')).toMatchObject({ state: 'held' });
  expect(await site.members('a')).toHaveLength(10);
});

test("only a sync replaces a definition with its folder's", async () => {
  const site = new Site(server);
  const source = site.file(['ann', 'eve']);
  const [current, old] = [9, 2].map(
    (maxSize) => new Checkout(site, [{ id: 'a', source, settings: { maxSize } }]),
  );
  const unlisting = new Checkout(site, [], { settings: { maxSize: 1 } });
  await current.client.sync('a');
  for (const { client } of [old, unlisting]) {
    await client.add('a', ['bob']);
    await client.apply('a', { add: ['cy'] });
    await client.verify('a', { repair: true });
    await client.rollback('a');
    await client.resume('a');
    await client.erase(['eve']);
  }
  await old.client.sync('a', ['ann'], { dryRun: true });
  await unlisting.client.sync('a', ['ann', 'di']);
  await old.client.delete('a');
  expect(await settingsOf(site)).toEqual({ maxSize: 9 });
  await old.client.sync('a', ['ann']);
  expect(await settingsOf(site)).toEqual({ maxSize: 2 });
});

test('on a cluster, a push before the first sync follows the config, and so does a sync elsewhere', async () => {
  await using cluster = await startCluster({ shards: 2, replicas: 0 });
  const site = new Site(cluster);
  const here = new Checkout(site, [{ ...EMAILS, settings: { maxSize: 2 } }], HASHED);
  await here.client.apply('a', { add: ['Ann@Example.com'] });
  expect(await site.members('a', 'Email')).toEqual(hashesOf(['ann@example.com']));
  await expect(clientOf(site, KEY).sync('a', ids(0, 3))).rejects.toMatchObject({ name: 'SourceTooLarge' });
  here.write('a.txt', ['Bob@example.com']);
  await clientOf(site, KEY).sync('a');
  expect(await site.members('a', 'Email')).toEqual(hashesOf(['bob@example.com']));
  await expect(clientOf(new Site(cluster)).erase(['ann'])).rejects.toThrow(`"${site.prefix}" has "Email"`);
});

const FIRST_REQUESTS = {
  sync: (client) => client.sync('a', ['Ann@Example.com']),
  push: (client) => client.apply('a', { add: ['Ann@Example.com'] }),
  'sync of another cohort': (client) => client.sync('b', ['Ann@Example.com'], { groupType: 'Email' }),
  erasure: (client) => client.erase(['Ann@Example.com'], { groupType: 'Email' }),
};

test.each(Object.keys(FIRST_REQUESTS))(
  'the first %s from another folder follows the defined id scheme',
  async (kind) => {
    const site = new Site(server);
    const here = new Checkout(site, [EMAILS], HASHED);
    await defineFrom(here);
    await expect(FIRST_REQUESTS[kind](clientOf(site))).rejects.toMatchObject({ name: 'WrongHashKey' });
    await FIRST_REQUESTS[kind](clientOf(site, KEY));
    expect(await keysHolding(site, '@Example.com')).toEqual([]);

    const people = ['ann@example.com', 'bob@example.com'];
    await here.client.sync('a', people);
    expect(await site.members('a', 'Email')).toEqual(hashesOf(people.slice(kind === 'erasure' ? 1 : 0)));
  },
);

test("a pin in the config's folder before the first sync does not block that sync", async () => {
  const site = new Site(server);
  const here = new Checkout(site, [EMAILS], HASHED);
  await expect(here.client.add('a', ['Ann@Example.com'])).rejects.toThrow('There is no cohort');
  await here.client.sync('a', ['bob@example.com']);
  expect(await site.members('a', 'Email')).toEqual(hashesOf(['bob@example.com']));
});

test("a program's relative source is stored as the file that it meant", async () => {
  const site = new Site(server);
  const path = site.file(['ann']);
  await clientOf(site).sync('a', { location: relative(process.cwd(), path) });
  expect((await site.status('a')).definition.source).toBe(path);
});

test('a sync of a mistyped path leaves the stored source, and one of a second source does not', async () => {
  const site = new Site(server);
  const [client, location] = [clientOf(site), site.file(['ann'])];
  await client.sync('a', { location });
  await expect(client.sync('a', { location: `${location}x` })).rejects.toThrow(/x/);
  await client.sync('a', { location }, { force: true });
  expect(await client.sync('a')).toMatchObject({ outcome: 'unchanged' });
  await client.sync('a', { location: site.file(['ann', 'bob']) });
  await expect(client.sync('a')).rejects.toThrow('needs a source');
});

test('a stored source that would need a secret is not read', async () => {
  const site = new Site(server);
  const client = clientOf(site);
  await client.sync('a', { location: site.file(['ann']) });
  const readable = { location: `http://127.0.0.1:${server.port}/ids`, secret: 'env:NO_SUCH_SECRET' };
  await site.withStore((store) =>
    updateRecord(store, 'a', (record) => void Object.assign(record.definition.source, { readable })),
  );
  await expect(client.sync('a')).rejects.toThrow('Only its config can give its source');
});

test('a sync that waits for a place does not undo a definition that came after it', async () => {
  const site = new Site(server);
  const configOf = (maxSize) => [{ id: 'a', source: 'a.txt', settings: { maxSize, maxSources: 1 } }];
  const here = new Checkout(site, configOf(5));
  const [reading, released] = [Promise.withResolvers(), Promise.withResolvers()];
  const slowly = async function* () {
    reading.resolve();
    yield await released.promise;
  };
  const ahead = clientOf(site).sync('b', slowly(), { settings: { maxSources: 1 } });
  await reading.promise;
  const waiting = here.client.sync('a', ['ann']);
  await expect.poll(() => site.record('a')).toHaveProperty('definition');
  here.configure(configOf(9));
  await defineFrom(here);
  released.resolve('bob');
  await Promise.all([ahead, waiting]);
  expect(await settingsOf(site)).toMatchObject({ maxSize: 9 });
});
