import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CohortReader } from '../../lib/index.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { ids, Site, sorted } from '../support/site.js';
import { changesOf, difference, versionsOf } from './support.js';

let server;
let cluster;
beforeAll(async () => {
  [server, cluster] = await Promise.all([startServer(), startCluster()]);
});
afterAll(() => Promise.all([server.stop(), cluster.stop()]));

function setUp(redis = server) {
  const site = new Site(redis);
  return { site, client: new CohortClient({ redis: redis.url, prefix: site.prefix, environment: {} }) };
}

/** Some ids leave and come back. */
const STAGES = [ids(0, 600), ids(100, 600), ids(50, 700), ids(200, 500)];

async function loadStages(site, settings = {}) {
  for (const members of STAGES) await site.sync('a', members, { settings });
  return versionsOf(site, 'a');
}

describe.each(['server', 'cluster'])('on a %s', (kind) => {
  test('the changes since each version turn it into the live one', async () => {
    const { site, client } = setUp(kind === 'server' ? server : cluster);
    const versions = await loadStages(site);

    for (const [at, since] of versions.entries())
      expect(await changesOf(client, 'a', since)).toEqual(difference(STAGES[at], STAGES[3]));
    expect(await changesOf(client, 'a')).toEqual(difference(STAGES[2], STAGES[3]));
    expect(await changesOf(client, 'a', 0)).toEqual(difference([], STAGES[3]));

    const history = await client.history('a');
    expect(history.map(({ size, added, removed, inReach }) => [size, added, removed, inReach])).toEqual([
      [500, 0, 200, true],
      [700, 100, 0, true],
      [600, 100, 100, true],
      [600, 600, 0, true],
    ]);
    expect(history[0]).toMatchObject({ action: 'sync', source: expect.stringMatching(/\.txt$/) });
    expect(await changesOf(client, 'a', history[2].time)).toEqual(difference(STAGES[1], STAGES[3]));
  });

  test('a request that names the version it was shown is refused once anything has changed', async () => {
    const { site, client } = setUp(kind === 'server' ? server : cluster);
    const [first, , stale, live] = await loadStages(site);
    const refusal = {
      name: 'WrongState',
      message: expect.stringContaining('has changed since it was shown'),
    };
    await expect(client.rollback('a', { to: first, ifVersion: stale })).rejects.toMatchObject(refusal);

    const replaced = await client.sync('a', ids(200, 10));
    const held = await client.sync('a', ids(200, 20));
    const accept = ({ digest }, ifVersion) => client.sync('a', undefined, { accept: digest, ifVersion });
    await expect(accept(replaced, live)).rejects.toMatchObject(refusal);
    await expect(accept(held, stale)).rejects.toMatchObject(refusal);
    expect(await client.status('a')).toMatchObject({ state: 'held', size: 500 });

    expect(await accept(held, live)).toMatchObject({ outcome: 'promoted', size: 20 });
    expect(await client.recentSizes(['a', 'unknown'])).toEqual([[600, 600, 700, 500, 20], []]);
  });

  test('rollback --to needs no previous version, and pauses and rejects as any rollback does', async () => {
    const { site, client } = setUp(kind === 'server' ? server : cluster);
    const versions = await loadStages(site, { keepPrevious: 0 });

    const options = { to: versions[0], settings: { keepPrevious: 60 } };
    expect(await client.rollback('a', options)).toMatchObject({ outcome: 'promoted', size: 600 });

    expect(await site.members('a')).toEqual(sorted(STAGES[0]));
    expect(await changesOf(client, 'a')).toEqual(difference(STAGES[3], STAGES[0]));
    expect(await changesOf(client, 'a', versions[0])).toEqual({ joined: [], left: [] });
    expect(await site.status('a')).toMatchObject({ state: 'paused' });
    expect(await client.sync('a', STAGES[3])).toMatchObject({ outcome: 'held' });
    expect(await client.verify('a')).toMatchObject({ outcome: 'unchanged' });
    await client.rollback('a');
    expect(await site.members('a')).toEqual(sorted(STAGES[3]));
  });
});

test('what is out of reach is refused by name, and interrupts nothing', async () => {
  const { site, client } = setUp();
  await site.sync('a', STAGES[0]);
  await site.sync('a', STAGES[1], { settings: { keepChanges: 0 } });
  await site.sync('a', STAGES[2], { settings: { keepChanges: 3600 } });
  const [first, second] = await versionsOf(site, 'a');
  const tooShort = { name: 'HistoryTooShort', message: expect.stringContaining(`in reach is ${second}`) };

  await expect(changesOf(client, 'a', first)).rejects.toMatchObject(tooShort);
  await expect(changesOf(client, 'a', '2001-01-01')).rejects.toMatchObject(tooShort);
  await expect(changesOf(client, 'a', second + 1)).rejects.toThrow('has no version');
  await expect(client.rollback('a', { to: first })).rejects.toMatchObject(tooShort);

  expect((await client.history('a')).map(({ inReach }) => inReach)).toEqual([true, true, false]);
  expect(await site.status('a')).toMatchObject({ state: 'live' });
  await client.rollback('a');
  expect(await site.members('a')).toEqual(sorted(STAGES[1]));
});

test('a lost key of a change set shortens history, and leaves the live version alone', async () => {
  const { site, client } = setUp();
  const versions = await loadStages(site);
  const [lost] = await site.keys('bucket:@changes:a:2-');
  await server.client.del(lost);

  await expect(changesOf(client, 'a', versions[1])).rejects.toThrow(`in reach is ${versions[2]}`);
  expect((await client.history('a')).map(({ inReach }) => inReach)).toEqual([true, true, false, false]);
  expect(await changesOf(client, 'a', versions[2])).toEqual(difference(STAGES[2], STAGES[3]));
  expect(await client.sync('a', STAGES[3])).toMatchObject({ outcome: 'unchanged' });
});

test('the oldest change sets give way to the cap on bytes, and delete removes the rest', async () => {
  const { site, client } = setUp();
  const wide = (first) => ids(first, 3000).map((id) => id.padEnd(200, '.'));
  for (const first of [0, 500, 1000, 1500])
    await site.sync('a', wide(first), { settings: { maxChangeBytes: 600_000 } });

  expect((await client.history('a')).map(({ inReach }) => inReach)).toEqual([true, true, true, false]);
  expect(await site.keys('bucket:@changes:a:1-')).toEqual([]);
  expect((await site.keys('bucket:@changes:a:2-')).length).toBeGreaterThan(200);

  await client.delete('a');
  expect(await site.keys('bucket:')).toEqual([]);
  expect(await client.history('a')).toEqual([]);
});

test('a rebuild records how the members changed, and not what it mended in the index', async () => {
  const { site, client } = setUp();
  await site.sync('a', STAGES[0]);
  await server.client.del(`${site.prefix}:m:User:user-300`, (await site.keys('marker:'))[0]);

  expect(await site.sync('a', STAGES[1])).toMatchObject({ rebuilt: true, added: 101 });

  expect(await changesOf(client, 'a')).toEqual(difference(STAGES[0], STAGES[1]));
  expect((await client.history('a'))[0]).toMatchObject({ added: 100, removed: 100 });
});

test('explain says since when, and notices slips', async () => {
  const { site, client } = setUp();
  await loadStages(site);
  await site.sync('phones', ['phone-1'], { groupType: 'Device' });
  const history = await client.history('a');
  const explain = (id) => client.explain('a', id);

  expect(await explain('user-60')).toMatchObject({ member: false, since: history[0].time });
  expect(await explain('user-650')).toMatchObject({ member: true, since: history[2].time });
  expect(await explain('user-300')).toMatchObject({ member: true, since: history[3].time });
  expect(await explain('nobody')).toMatchObject({ member: false, since: null, hint: undefined });
  expect((await explain('phone-1')).hint).toContain('"Device"');
  await expect(client.explain('Phone', 'x')).rejects.toThrow('Did you mean "phones"?');

  await server.client.del(`${site.prefix}:m:User:user-300`);
  expect(await explain('user-300')).toMatchObject({
    member: false,
    reason: expect.stringContaining('--repair'),
  });

  await site.sync('a', ids(201, 499), { settings: { keepChanges: 0 } });
  expect(await explain('user-650')).toMatchObject({ member: true, since: null });
});

test("a reader's changes stay those of their two versions while newer ones are promoted", async () => {
  const { site } = setUp();
  const settings = { keepPrevious: 0 };
  await site.sync('a', STAGES[0], { settings });
  const reader = new CohortReader(server.client, { prefix: site.prefix });
  const everyone = await reader.changes('a', 0);
  await site.sync('a', STAGES[1], { settings });
  const latest = await reader.changes('a', everyone.version);
  await site.sync('a', STAGES[2], { settings });

  const members = new Set();
  for await (const { id } of everyone) members.add(id);
  expect(sorted(members)).toEqual(sorted(STAGES[0]));
  for await (const { change, id } of latest) members[change === 'joined' ? 'add' : 'delete'](id);
  expect(sorted(members)).toEqual(sorted(STAGES[1]));
});
