import { writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { updateRecord } from '../../lib/store/record-store.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { type Server, startServer } from '../../scripts/servers/index.js';
import { keysHolding } from '../erasure/support.js';
import { Desk } from '../pushes/support.js';
import { runCli } from '../support/cli.js';
import { crash } from '../support/execution.js';
import { ids, Site, sorted } from '../support/site.js';

let server: Server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

const [ALL, FEW] = [ids(0, 30), ['ann@private.org', ...ids(0, 4)]];

function setUp(options = {}) {
  const site = new Site(server);
  const client = new CohortClient({ redis: server.url, prefix: site.prefix, environment: {}, ...options });
  return { site, client };
}

async function withHeld() {
  const { site, client } = setUp();
  await client.sync('a', ALL);
  const { outcome, digest } = await client.sync('a', FEW);
  expect(outcome).toBe('held');
  const accept = () => client.sync('a', undefined, { accept: digest });
  return { site, client, digest, accept };
}

function passDay(site) {
  return site.withStore((store) => updateRecord(store, 'a', ({ hold }) => (hold.keepUntil -= 86_400_000)));
}

async function keysWithAnn(site) {
  return (await keysHolding(site, 'private.org')).filter((key) => key.startsWith(site.prefix));
}

async function heldKeys(site) {
  return site.keys(`bucket:a:${(await site.record('a')).hold.version}:`);
}

describe('a held version', () => {
  test('is loaded as it is stored, whatever has become of its source', async () => {
    const { site, client, digest, accept } = await withHeld();
    await expect(client.sync('a', { location: '/no/such/file' })).rejects.toThrow('/no/such/file');
    expect(await client.sync('a', ALL)).toMatchObject({ outcome: 'unchanged' });
    await client.add('a', ['pinned']);
    await site.gc({ deep: true });
    const keys = await heldKeys(site);
    expect(await server.client.ttl(keys[0])).toBeGreaterThan(86_000);

    const accepting = { accept: digest };
    expect(await client.sync('a', ALL, { ...accepting, dryRun: true })).toMatchObject({ size: 5 });
    expect(await client.sync('a', ALL, accepting)).toMatchObject({ outcome: 'promoted', rows: { read: 5 } });

    expect(await site.members('a')).toEqual(sorted([...FEW, 'pinned']));
    expect(await server.client.ttl(keys[0])).toBe(-1);
    expect(await site.status('a')).toMatchObject({ state: 'live', heldVersion: undefined });
    expect(await accept()).toMatchObject({ outcome: 'unchanged' });
  });

  test.each([
    ['a promotion', ({ client }) => client.sync('a', ids(1, 30)), 1],
    ['a newer hold', ({ client }) => client.sync('a', ids(0, 3)), 2],
    ['a delete', ({ client }) => client.delete('a'), 0],
    ['GC after a day', ({ site }) => passDay(site).then(() => site.gc()), 1],
  ])('is removed by %s', async (_what, act, versions) => {
    const held = await withHeld();
    expect(await keysWithAnn(held.site)).toHaveLength(1);
    await act(held);
    expect(await keysWithAnn(held.site)).toEqual([]);
    expect(await held.site.storedVersions('a')).toHaveLength(versions);
    await expect(held.accept()).rejects.toThrow('has no held version');
  });

  test.each([
    ['lost', (key) => server.client.unlink(key)],
    ['altered', (key) => server.client.multi().unlink(key).sadd(key, 'other bytes').exec()],
  ])('is not loaded if a bucket is %s, and its source can stand in', async (_what, harm) => {
    const { site, client, digest, accept } = await withHeld();
    const holder = (await keysWithAnn(site))[0];
    await harm(holder);
    await expect(accept()).rejects.toThrow('has no held version');
    expect(await site.members('a')).toEqual(sorted(ALL));

    expect(await client.sync('a', FEW, { accept: digest })).toMatchObject({ outcome: 'promoted' });
    expect(await site.members('a')).toEqual(sorted(FEW));
  });

  test('is not loaded by another digest, which loads no other content either', async () => {
    const { client } = await withHeld();
    expect(await client.sync('a', ids(1, 30), { accept: '0'.repeat(16) })).toMatchObject({ outcome: 'held' });
  });

  test('loses an erased id, and can still be accepted', async () => {
    const { site, client, accept } = await withHeld();
    await client.erase(['ann@private.org']);
    expect(await keysWithAnn(site)).toEqual([]);
    expect(await accept()).toMatchObject({ size: 4, erased: 1, rows: { repeated: 0 } });
    expect(await site.members('a')).toEqual(ids(0, 4));
    for (const key of await site.keys('bucket:a:')) expect(await server.client.ttl(key)).toBe(-1);
  });

  test('rebuilds a damaged index', async () => {
    const { site, accept } = await withHeld();
    await server.client.unlink(...(await site.keys('marker:')), `${site.prefix}:m:User:user-0`);
    expect(await accept()).toMatchObject({ rebuilt: true });
    expect(await site.members('a')).toEqual(sorted(FEW));
  });

  test('gets the pushes that came after it on top', async () => {
    const { site, client, accept } = await withHeld();
    await client.apply('a', { add: ['after'], remove: ['user-0'] });
    await accept();
    expect(await site.members('a')).toEqual(sorted([...FEW.filter((id) => id !== 'user-0'), 'after']));
  });

  test.each([false, true])('may be a pushed list, which outlasts its day: %s', async (isLate) => {
    using desk = new Desk(server);
    const { site, client } = desk;
    await client.sync('a', ALL);
    await desk.mixpanel('members', 's', 1, 1, FEW);
    const { digest, pushed } = await desk.apply();
    await desk.plain({ add: ['later'] });
    if (isLate) await passDay(site);
    await client.gc();
    expect([pushed, await site.members('a')]).toEqual([true, sorted(ALL)]);

    await client.sync('a', undefined, { accept: digest });
    expect(await site.members('a')).toEqual(sorted([...FEW, 'later']));
    expect(await site.status('a')).toMatchObject({ state: 'live', inbox: { waiting: 0 } });
  });
});

describe('an export that departs from the live version', () => {
  const twelve = (idOf) => Array.from({ length: 12 }, (_, at) => idOf(at + 995));
  const uuid = (n) => `${String(n).padStart(8, 'a')}-0000-4000-8000-00000000000b`;
  const HASHED = {
    idSchemes: { User: { hashKey: 'env:HELD_TEST_KEY' } },
  };
  process.env.HELD_TEST_KEY = 'a key for this test that is long enough to be taken';

  test.each([
    ['addresses for numbers', String, (n) => `u${n}@example.com`, 'held'],
    ['UUIDs in capitals', uuid, (n) => uuid(n).toUpperCase(), 'held'],
    ['numbers without their zeros', (n) => `00${n}`, String, 'held'],
    ['ids with a suffix', (n) => `u${n}`, (n) => `u${n}:web`, 'held'],
    ['longer numbers', String, (n) => `${n}000`, 'promoted'],
    ['a new shape for half', String, (n) => (n % 2 ? uuid(n) : `${n}0`), 'promoted'],
    ['a shape that was rare', (n) => (n === 999 ? uuid(1) : String(n)), uuid, 'promoted'],
  ])('with %s', async (_what, before, after, outcome) => {
    for (const options of before === String ? [{}, HASHED] : [{}]) {
      const { client } = setUp(options);
      await client.sync('a', twelve(before));
      expect(await client.sync('a', twelve(after))).toMatchObject({ outcome });
    }
  });

  test('passes with fewer than ten ids, and once accepted sets the new shape', async () => {
    const { client } = setUp();
    await client.sync('a', twelve(String));
    expect(await client.sync('a', twelve(uuid).slice(3), { dryRun: true })).not.toHaveProperty('reason');
    const { digest, reason } = await client.sync('a', twelve(uuid));
    expect(reason).toContain('they are lower-case UUIDs, and not numbers');
    await client.sync('a', undefined, { accept: digest });
    expect(
      await client.sync(
        'a',
        twelve((n) => uuid(n * 2)),
      ),
    ).toMatchObject({ outcome: 'promoted' });
  });

  test('is held if it is read from another column, but not if the column has only moved or been renamed', async () => {
    const { site, client } = setUp();
    const sync = (header, column, first) => {
      const location = `${site.file([])}.csv`;
      const rows = ids(first, 12).map((id) => `${id},${id}`);
      writeFileSync(location, [header, ...rows].join('\n'));
      return client.sync('a', { location, column });
    };
    await sync('user_id,team', 'user_id', 0);
    expect(await sync('team,userId', 'userId', 1)).toMatchObject({ outcome: 'promoted' });
    await client.apply('a', { add: ['user-99'] });
    expect(await sync('team,userId', 'team', 2)).toMatchObject({
      reason: 'It was read from column "team", and the live version from column "userId".',
    });
    await sync('team,userId', 'userId', 2);
    expect(await sync('team,member', 'member', 2)).toMatchObject({ outcome: 'unchanged' });
    expect(await sync('team,member', 'member', 3)).toMatchObject({ outcome: 'promoted' });
    expect(await client.sync('a', ids(4, 12))).toMatchObject({ outcome: 'promoted' });
  });
});

describe('pushes past the size cap', () => {
  const settings = { maxSize: 3 };

  test('wait without holding up pins, until later ones make room', async () => {
    const { site, client } = setUp({ settings });
    await client.sync('a', ['ann', 'bob']);
    await expect(client.apply('a', { add: ['cy', 'dee'] })).rejects.toMatchObject({ name: 'SourceTooLarge' });
    await client.add('a', ['pinned']);
    await client.gc();
    expect(await site.members('a')).toEqual(['ann', 'bob', 'pinned']);
    expect(await site.status('a')).toMatchObject({ state: 'failed', inbox: { waiting: 1 } });

    await client.apply('a', { remove: ['ann'] });
    expect(await site.members('a')).toEqual(['bob', 'cy', 'dee', 'pinned']);
    expect(await site.status('a')).toMatchObject({ state: 'live' });
  });

  test('do not stop a sync that they overlap, and load under a higher cap', async () => {
    using desk = new Desk(server);
    const { site } = desk;
    await site.sync('a', ['ann']);
    const sync = site.execution({ cohort: 'a', source: site.source(['bob', 'cy']), settings });
    await expect(sync.run(crash('before', 'Commit'))).rejects.toThrow('Crashed');
    await desk.plain({ add: ['dee', 'eve'] });
    expect(await sync.run()).toMatchObject({ outcome: 'promoted', size: 2 });
    expect(await desk.settled()).toEqual(['bob', 'cy']);

    await desk.apply({ automatic: false, force: true, settings: { maxSize: 4 } });
    expect(await site.members('a')).toEqual(['bob', 'cy', 'dee', 'eve']);
    expect(await desk.client.apply('a', { remove: ['bob'] }, { settings: { maxSize: 1 } })).toMatchObject({
      size: 3,
    });
  });
});

test('allowEmpty comes from its option, its variable or the stored definition', async () => {
  const site = new Site(server);
  const dryRun = async (value, ...args) =>
    (
      await runCli([...site.args, 'sync', ...args, 'a', site.file([]), '--dry-run', '--json'], {
        env: { COHORT_SYNC_ALLOW_EMPTY: value },
      })
    ).stdout;
  expect(await dryRun('false')).toContain('It is empty.');
  expect(JSON.parse(await dryRun('false', '--allow-empty'))).not.toHaveProperty('reason');

  const configOf = () => ({ settings: { allowEmpty: true }, isCurrent: true });
  await new CohortClient({ redis: server.url, prefix: site.prefix, environment: {}, configOf }).sync(
    'a',
    ALL,
  );
  expect(await site.sync('a', [])).toMatchObject({ outcome: 'promoted', size: 0 });
});
