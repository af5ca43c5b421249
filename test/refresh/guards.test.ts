import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { VersionHeld } from '../../lib/engine/checks/brake.js';
import { readMembers } from '../../lib/history/members.js';
import { type Server, startServer } from '../../scripts/servers/index.js';
import { ids, Site, sorted } from '../support/site.js';

let server: Server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

async function loaded(members: readonly string[]) {
  const site = new Site(server);
  await site.sync('a', members);
  return site;
}

async function heldResult(sync: Promise<unknown>) {
  const error = await sync.catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(VersionHeld);
  return (error as VersionHeld).result;
}

describe('the brake', () => {
  test.each([
    ['is empty', 10, [], { size: 0, added: 0, removed: 10 }],
    ['more than halves a small cohort, by 10', 19, ids(0, 9), { size: 9, removed: 10 }],
    ['more than halves 999 members', 999, ids(0, 499), { removed: 500 }],
    ['adds 1,000 to a tiny cohort', 13, ids(0, 1013), { added: 1000 }],
    ['is over ten times the size', 200, ids(0, 2001), { added: 1801 }],
    ['removes just over half', 1000, ids(0, 499), { size: 499, added: 0, removed: 501 }],
    [
      'has the right size and the wrong ids',
      30_000,
      ids(30_000, 30_000),
      { size: 30_000, added: 30_000, removed: 30_000 },
    ],
    [
      'makes up its size with repeats',
      2000,
      [...ids(0, 500), ...ids(0, 500), ...ids(0, 500), ...ids(0, 500)],
      { size: 500, removed: 1500 },
    ],
  ])('holds a version that %s, with exact figures', async (_what, size, members, figures) => {
    const site = await loaded(ids(0, size));
    const keys = await site.keys('m:');

    expect(await heldResult(site.sync('a', members))).toMatchObject({ outcome: 'held', ...figures });

    expect(await site.keys('m:')).toEqual(keys);
    expect(await site.status('a')).toMatchObject({ state: 'held', size, held: figures });
  });

  test('holds an empty first load', async () => {
    expect(await heldResult(new Site(server).sync('a', []))).toMatchObject({ reason: 'It is empty.' });
  });

  test('holds a cut-off export of its own, whose first buckets are whole', async () => {
    const site = await loaded(ids(0, 40_000));
    const exported: string[] = [];
    await site.withStore(async (store) => {
      for await (const batch of readMembers(store, 'a')) exported.push(...batch.map(String));
    });

    const cutOff = [...exported.slice(0, 19_000), ...ids(50_000, 2000)];
    expect(await heldResult(site.sync('a', cutOff))).toMatchObject({ removed: 21_000 });
  });

  test.each([
    ['exactly half', 1000, 500, {}],
    ['half of a small cohort', 998, 499, {}],
    ['nine of ten', 10, 1, {}],
    ['everyone, if the cohort may be empty', 1000, 0, { allowEmpty: true }],
    ['most, under a higher threshold', 1000, 100, { brakeThreshold: 0.9 }],
  ])('lets a version remove %s', async (_what, size, kept, settings) => {
    const site = await loaded(ids(0, size));
    expect(await site.sync('a', ids(0, kept), { settings })).toMatchObject({
      outcome: 'promoted',
      size: kept,
    });
  });

  test.each([
    ['turn a small cohort over', 999, ids(1000, 999)],
    ['add 999 to a tiny cohort', 13, ids(0, 1012)],
    ['be ten times the size', 200, ids(0, 2000)],
  ])('lets a version %s', async (_what, size, members) => {
    const site = await loaded(ids(0, size));
    expect(await site.sync('a', members)).toMatchObject({ outcome: 'promoted', size: members.length });
  });

  test('lets an empty cohort grow, and holds a loss that allowEmpty does not cover', async () => {
    const site = new Site(server);
    const settings = { allowEmpty: true };
    expect(await site.sync('a', [], { settings })).toMatchObject({ outcome: 'promoted' });
    expect(await site.sync('a', ids(0, 1500))).toMatchObject({ outcome: 'promoted' });
    await heldResult(site.sync('a', ids(0, 1), { settings }));
  });

  test('takes no rebuild of an emptied index for growth', async () => {
    const site = await loaded(ids(0, 1500));
    await server.client.unlink(...(await site.keys('m:')).slice(5), ...(await site.keys('marker:')));
    expect(await site.sync('a', ids(0, 1500 + 1))).toMatchObject({ rebuilt: true, added: 1496 });
  });

  test('follows a lower threshold', async () => {
    const site = await loaded(ids(0, 20_000));
    const settings = { brakeThreshold: 0.01 };
    expect(await heldResult(site.sync('a', ids(201, 20_000), { settings }))).toMatchObject({ removed: 201 });
  });

  test('follows a lower minimum', async () => {
    const site = await loaded(ids(0, 800));
    const held = await heldResult(site.sync('a', ids(797, 800), { settings: { brakeMinimum: 800 } }));
    expect(held).toMatchObject({ removed: 797 });
  });

  test('holds growth past its limit, counting no repeats, and never a first load', async () => {
    const site = await loaded(ids(0, 20_000));
    const settings = { brakeGrowth: 0.1 };
    expect(await heldResult(site.sync('a', ids(0, 22_001), { settings }))).toMatchObject({ added: 2001 });
    const repeated = [...ids(0, 22_000), ...ids(0, 5000)];
    expect(await site.sync('a', repeated, { settings })).toMatchObject({ outcome: 'promoted' });
    expect(await site.sync('b', ids(0, 10), { settings })).toMatchObject({ outcome: 'promoted' });
  });

  test('a forced empty version is live, and unchanged the next time', async () => {
    const site = await loaded(ids(0, 10));
    expect(await site.sync('a', [], { force: true })).toMatchObject({ outcome: 'promoted', size: 0 });
    expect(await site.sync('a', [])).toMatchObject({ outcome: 'unchanged' });
    expect(await site.status('a')).toMatchObject({ state: 'empty' });
  });
});

describe('a dry run', () => {
  test('gives exact figures and samples, and leaves every key as it was', async () => {
    const site = await loaded(ids(0, 5000));
    const [keys, status] = [await site.keys(), await site.status('a')];

    const result = await site.sync('a', ids(2, 5001), { action: 'dry-run' });

    expect(result).toMatchObject({ outcome: 'planned', size: 5001, added: 3, removed: 2 });
    expect(sorted(result.samples!.added)).toEqual(ids(5000, 3));
    expect(sorted(result.samples!.removed)).toEqual(ids(0, 2));
    expect([await site.keys(), await site.status('a')]).toEqual([keys, status]);
  });

  test("does not choose a new cohort's group type", async () => {
    const site = new Site(server);
    await site.sync('a', ['x'], { action: 'dry-run', groupType: 'Org' });

    await site.sync('a', ['x']);

    expect(await site.keys('m:')).toEqual([`${site.prefix}:m:User:x`]);
  });

  test('says when a real run would be held', async () => {
    const site = await loaded(ids(0, 10));
    expect(await site.sync('a', [], { action: 'dry-run' })).toMatchObject({
      outcome: 'planned',
      reason: 'It is empty.',
    });
    expect(await site.status('a')).toMatchObject({ state: 'live' });
  });
});

test('the size cap counts members, not rows', async () => {
  const site = new Site(server);
  const settings = { maxSize: 100 };
  expect(await site.sync('a', [...ids(0, 100), ...ids(0, 100)], { settings })).toMatchObject({ size: 100 });
  await expect(site.sync('a', ids(0, 101), { settings })).rejects.toThrow(
    /has 101 members, and --max-size is 100/,
  );
  expect(await site.members('a')).toHaveLength(100);
});
