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
    const keys = await site.keys();

    expect(await heldResult(site.sync('a', members))).toMatchObject({ outcome: 'held', ...figures });

    expect(await site.keys()).toEqual(keys);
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
    ['most of a small cohort', 999, 1, {}],
    ['most, under a higher threshold', 1000, 100, { brakeThreshold: 0.9 }],
  ])('lets a version remove %s', async (_what, size, kept, settings) => {
    const site = await loaded(ids(0, size));
    expect(await site.sync('a', ids(0, kept), { settings })).toMatchObject({
      outcome: 'promoted',
      size: kept,
    });
  });

  test('follows a lower threshold', async () => {
    const site = await loaded(ids(0, 20_000));
    const settings = { brakeThreshold: 0.01 };
    expect(await heldResult(site.sync('a', ids(201, 20_000), { settings }))).toMatchObject({ removed: 201 });
  });

  test('follows a lower minimum', async () => {
    const site = await loaded(ids(0, 800));
    const held = await heldResult(site.sync('a', ids(0, 3), { settings: { brakeMinimum: 800 } }));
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

  test('an accepted digest loads that content and no other', async () => {
    const site = await loaded(ids(0, 2000));
    const { digest: accept } = await heldResult(site.sync('a', ids(0, 10)));

    await heldResult(site.sync('a', ids(0, 11), { accept }));
    await heldResult(site.sync('a', ids(1, 2000), { accept }));
    expect(await site.sync('a', ids(0, 10), { accept })).toMatchObject({
      outcome: 'promoted',
      removed: 1990,
    });

    expect(await site.members('a')).toEqual(sorted(ids(0, 10)));
    expect(await site.status('a')).toMatchObject({ state: 'live', held: undefined });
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
