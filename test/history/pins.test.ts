import { afterAll, beforeAll, expect, test } from 'vitest';
import { MAX_PINS } from '../../lib/pins/schema.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { startServer } from '../../scripts/servers/index.js';
import { ids, Site, sorted } from '../support/site.js';
import { changesOf, versionsOf } from './support.js';

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

async function setUp(members = ids(0, 2000)) {
  const site = new Site(server);
  const client = new CohortClient({ redis: server.url, prefix: site.prefix, environment: {} });
  const source = site.source(members);
  await client.sync('a', source);
  /** The index, the export, the size and a verify all agree. */
  const expectMembers = async (content, { plus = [], minus = [] } = {}) => {
    const expected = sorted([...content, ...plus]).filter((id) => !minus.includes(id));
    const exported = [];
    for await (const batch of client.export('a')) exported.push(...batch);
    expect(await site.members('a')).toEqual(expected);
    expect(exported.sort()).toEqual(expected);
    expect(await client.verify('a')).toMatchObject({ outcome: 'unchanged', size: expected.length });
  };
  return { site, client, source, expectMembers };
}

test('a pin outlasts a sync, a rollback and a repair', async () => {
  const { site, client, expectMembers } = await setUp();
  const pinned = { plus: ['tester'], minus: ['user-500'] };

  expect(await client.add('a', ['tester'], { note: 'QA' })).toMatchObject({ size: 2001, added: 1 });
  expect(await client.remove('a', ['user-500'])).toMatchObject({ size: 2000, removed: 1 });
  await expectMembers(ids(0, 2000), pinned);

  expect(await client.sync('a', ids(100, 2000))).toMatchObject({ size: 2000, added: 100, removed: 100 });
  await expectMembers(ids(100, 2000), pinned);

  // A pin that comes after the sync is not what a rollback undoes.
  await client.add('a', ['late']);
  await client.rollback('a');
  await expectMembers(ids(0, 2000), { ...pinned, plus: ['tester', 'late'] });

  await server.client.del(`${site.prefix}:m:User:tester`);
  expect(await client.verify('a', { repair: true })).toMatchObject({ added: 1 });
  await expectMembers(ids(0, 2000), { ...pinned, plus: ['tester', 'late'] });

  expect((await client.pins('a')).map(({ id, pin, note }) => [id, pin, note])).toEqual([
    ['late', 'in', undefined],
    ['user-500', 'out', undefined],
    ['tester', 'in', 'QA'],
  ]);
  expect((await client.explain('a', 'tester')).reason).toMatch(/pinned in .*"QA".*It joined/);
});

test('an unpinned id returns to what the content says, also after going back in history', async () => {
  const { site, client, expectMembers } = await setUp();
  await client.add('a', ['user-0', 'user-2050', 'tester']);
  await client.remove('a', ['user-1', 'user-2051']);
  await client.sync('a', ids(100, 2000));
  const [first] = await versionsOf(site, 'a');
  const all = ['user-0', 'user-2050', 'tester', 'user-1', 'user-2051'];

  await client.rollback('a', { to: first });
  await expectMembers(ids(0, 2000), { plus: ['user-2050', 'tester'], minus: ['user-1'] });
  await client.unpin('a', all);
  await expectMembers(ids(0, 2000));
  expect(await changesOf(client, 'a', first)).toEqual({ joined: [], left: [] });

  await client.rollback('a');
  await expectMembers(ids(100, 2000));
});

test('a pin rewrites one bucket, and an unchanged source is still skipped', async () => {
  const { site, client, source } = await setUp();
  const before = await site.keys('bucket:a:');

  await client.add('a', ['tester']);

  const after = await site.keys('bucket:a:');
  // Its members and its overrides take the place of one bucket.
  expect(after.filter((key) => !before.includes(key))).toHaveLength(2);
  expect(before.filter((key) => !after.includes(key)).length).toBeLessThanOrEqual(1);
  expect(await client.sync('a', source)).toMatchObject({ outcome: 'unchanged', size: 2001 });
  expect(await client.sync('a', ids(0, 2000))).toMatchObject({ outcome: 'unchanged', size: 2001 });
  expect(await client.add('a', ['tester'])).toMatchObject({ outcome: 'unchanged' });
  expect((await client.history('a'))[0]).toMatchObject({ action: 'edit', source: 'pins', added: 1 });
  expect(await client.gc({ deep: true })).toMatchObject({ problems: [] });
  expect(await site.keys('bucket:a:')).toEqual(after);
});

test('the brake judges an export before the pins', async () => {
  const { client, expectMembers } = await setUp();
  await client.add('a', ids(0, 2000));
  expect(await client.sync('a', [])).toMatchObject({ outcome: 'held' });

  await client.add('a', ids(2000, 8000));
  expect(await client.sync('a', ids(1, 2000))).toMatchObject({ outcome: 'promoted', size: 10_000 });
  await expectMembers(ids(0, 10_000));
});

test('pins apply to a paused cohort, outlast a lost record, and go with a delete', async () => {
  const { site, client, expectMembers } = await setUp();
  await client.pause('a');
  await client.add('a', ['tester']);
  await expectMembers(ids(0, 2000), { plus: ['tester'] });

  await server.client.del(`${site.prefix}:cohort:a`);
  await client.sync('a', ids(5, 2000), { settings: { lease: 1 } });
  await expectMembers(ids(5, 2000), { plus: ['tester'] });

  await client.delete('a');
  await client.gc({ deep: true });
  expect([...(await site.keys('pins:')), ...(await site.keys('bucket:'))]).toEqual([]);
  await client.sync('a', ids(0, 10));
  await expectMembers(ids(0, 10));
});

test('GC applies pins whose request never ran', async () => {
  const { site, client, expectMembers } = await setUp();
  const { changePins } = await import('../../lib/pins/change.js');
  await site.withStore((store) => changePins(store, { cohort: 'a', pin: 'in', ids: ['tester'] }));
  expect((await client.explain('a', 'tester')).reason).toContain('has not been applied yet');

  await client.gc();

  await expectMembers(ids(0, 2000), { plus: ['tester'] });
});

test('a cohort takes 100,000 pins, and no misspelt cohort or further pin', async () => {
  const { client } = await setUp(['one']);
  await expect(client.add('b', ['tester'])).rejects.toThrow('There is no cohort "b"');
  await expect(client.add('a', 'tester')).rejects.toThrow('Give a list of ids');
  await expect(client.remove('a', ids(0, MAX_PINS + 1))).rejects.toThrow('more than 100,000 pins');
  expect(await client.pins('a')).toEqual([]);

  await client.remove('a', ids(0, MAX_PINS));
  await expect(client.add('a', ['user-0', 'tester'])).rejects.toThrow('more than 100,000 pins');
  expect(await client.add('a', ['user-0'])).toMatchObject({ size: 2 });
  expect(await client.pins('a')).toHaveLength(MAX_PINS);
});
