import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { bucketOf } from '../../lib/blocks/hash.js';
import { findBehind } from '../../lib/computed/behind.js';
import { watchInputs } from '../../lib/surfaces/runner/input-watch.js';
import { startServer, until } from '../../scripts/servers/index.js';
import { ids, sorted } from '../support/site.js';
import { VaultedSite } from '../vault/support.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());

const PROMO = { allOf: ['buyers'], noneOf: ['out'] };

/** `promo` is user-5 to user-29. */
async function setUp() {
  const site = new VaultedSite(server);
  const client = site.client({ vault: false });
  await client.sync('buyers', ids(0, 30));
  await client.sync('out', ids(0, 5));
  await client.sync('promo', PROMO);
  return { site, client };
}

test('a formula loads, follows through a chain, and says why', async () => {
  const { site, client } = await setUp();
  await client.sync('de', [...ids(0, 10), 'user-9']);
  await client.sync('fr', ids(8, 4));
  const eu = { allOf: ['promo'], anyOf: ['fr', 'de'], percent: 100 };
  expect(await client.sync('eu', eu, { dryRun: true })).toMatchObject({ outcome: 'planned', added: 7 });
  expect(await client.sync('eu', eu)).toMatchObject({ outcome: 'promoted', size: 7 });
  expect(await client.sync('eu')).toMatchObject({ outcome: 'unchanged' });
  expect(await client.overlap('de', 'promo')).toEqual({ both: 5, onlyFirst: 5, onlySecond: 20 });

  const { followed } = await client.add('out', ['user-6']);
  expect(followed).toMatchObject([
    { cohort: 'promo', removed: 1 },
    { cohort: 'eu', removed: 1 },
  ]);
  expect(await site.members('eu')).toEqual(sorted(['user-5', ...ids(7, 5)]));
  expect(await client.status('promo')).toMatchObject({
    state: 'live',
    formula: PROMO,
    inputs: ['buyers', 'out'],
    dependants: ['eu'],
    behind: undefined,
  });
  const why = async (cohort, id) => (await client.explain(cohort, id)).reason;
  expect(await why('promo', 'user-6')).toMatch(
    /leaves it out: it is in "out"\. It left .* by a change in its inputs/,
  );
  expect(await why('eu', 'user-20')).toMatch(/it is in none of \("de", "fr"\)/);
  expect(await why('eu', 'user-11')).toMatch(/in "promo", and in "fr", and inside the 100% sample/);
  expect(await client.verify('eu')).toMatchObject({ outcome: 'unchanged' });
});

test('following reads only the buckets that changed', async () => {
  const { site, client } = await setUp();
  await site.sync('out', [...ids(0, 5), 'user-7']);
  const monitor = await server.client.monitor();
  const scanned = new Set();
  const ended = new Promise((resolve) =>
    monitor.on('monitor', (_time, [name, key]) => {
      if (name === 'sscan' && key.includes(':bucket:buyers:')) scanned.add(Number(key.split(':').at(-1)));
      if (name === 'echo') resolve();
    }),
  );
  expect(await client.run({ cohort: 'promo', action: 'reconcile' })).toMatchObject({ removed: 1 });
  await server.client.echo('end');
  await ended.finally(() => monitor.disconnect());
  expect([...scanned]).toEqual([bucketOf('user-7')]);
});

test('what cannot be computed, deleted or pushed to is refused, and leaves nothing', async () => {
  const { client } = await setUp();
  await client.sync('phones', ['p1'], { groupType: 'Device' });
  await client.sync('gone', ['user-1']);
  await client.delete('gone');
  await client.sync('empty', []);
  const problems = {
    typo: 'is unknown',
    phones: 'has the group type "Device"',
    gone: 'is deleted',
    empty: 'has never been loaded',
  };
  for (const [input, problem] of Object.entries(problems)) {
    await expect(client.sync('new', { allOf: ['buyers'], noneOf: [input] })).rejects.toThrow(
      `its input "${input}" ${problem}`,
    );
  }
  expect((await client.statuses()).map(({ cohort }) => cohort)).not.toContain('new');
  await expect(client.sync('out', { allOf: ['promo'] })).rejects.toThrow('it uses "promo", which uses "out"');
  await expect(client.delete('out')).rejects.toThrow('it is an input of "promo"');
  await expect(client.apply('promo', { add: ['x'] })).rejects.toThrow('takes no pushes');
  await expect(client.overlap('buyers', 'phones')).rejects.toThrow('cannot be compared');
  await expect(client.overlap('buyers', 'buyer')).rejects.toThrow('Did you mean "buyers"');

  await client.delete('promo');
  expect(await client.delete('out')).toMatchObject({ removed: 5 });
});

test('the brake holds a new formula, and the old one is followed meanwhile, however far', async () => {
  const { site, client } = await setUp();
  const held = await client.sync('promo', { allOf: ['out'] });
  expect(held).toMatchObject({ outcome: 'held', size: 5 });
  await client.sync('out', ids(0, 30));
  expect(await client.status('promo')).toMatchObject({ state: 'held', size: 0, formula: PROMO });

  await client.sync('promo', undefined, { accept: held.digest });
  expect(await site.members('promo')).toEqual(sorted(ids(0, 30)));
  await client.rollback('promo');
  await client.rollback('out');
  expect(await client.status('promo')).toMatchObject({ size: 0, formula: PROMO, behind: true });
  expect(await client.resume('promo')).toMatchObject({ size: 25, behind: undefined });
});

test("a computed cohort's pins outlast following, and so does a rollback to a version until it is resumed", async () => {
  const { site, client } = await setUp();
  await client.add('promo', ['user-0']);
  await client.remove('promo', ['user-5']);
  const [{ version }] = await client.history('promo');
  await client.sync('out', ids(6, 2));
  const followed = sorted([...ids(0, 5), ...ids(8, 22)]);
  expect(await site.members('promo')).toEqual(followed);

  await client.rollback('promo', { to: version });
  await client.add('buyers', ['late']);
  expect(await site.members('promo')).toEqual(sorted(['user-0', ...ids(6, 24)]));
  expect((await client.explain('promo', 'late')).reason).toMatch(/not followed that, as it is paused/);
  await client.resume('promo');
  expect(await site.members('promo')).toEqual(sorted([...followed, 'late']));
});

test('a change that nobody followed is found by the next command, and by GC', async () => {
  const { site, client } = await setUp();
  await site.sync('out', ids(0, 6));
  expect(await client.sync('out', ids(0, 6))).toMatchObject({
    outcome: 'unchanged',
    followed: [{ size: 24 }],
  });
  await site.sync('out', ids(0, 7));
  await client.gc();
  expect(await site.members('promo')).toEqual(sorted(ids(7, 23)));
});

test('a holdout is worked out before the rest, which takes its turn under steady change', async () => {
  const { site, client } = await setUp();
  await client.sync('holdout', { allOf: ['buyers'], percent: 50 });
  await client.sync('a-rest', { allOf: ['buyers'], noneOf: ['holdout'] });
  const due = async () => (await site.withStore((store) => findBehind(store, {}))).due.sort();
  await site.sync('buyers', ids(0, 40));
  expect(await due()).toEqual(['holdout', 'promo']);
  await site.run({ cohort: 'holdout', action: 'reconcile' });
  await site.sync('buyers', ids(0, 50));
  expect(await due()).toContain('a-rest');

  await client.sync('buyers', ids(0, 50));
  expect(await client.overlap('holdout', 'a-rest')).toMatchObject({ both: 0 });
  expect((await client.history('a-rest')).map(({ removed }) => removed)).toEqual([0, 0]);
});

test('a dependant takes an input that is behind as it will be, with its pins', async () => {
  const { site, client } = await setUp();
  await client.sync('holdout', { allOf: ['buyers'], percent: 50 });
  await client.sync('held-out', { allOf: ['holdout'] });
  await client.sync('rest', { allOf: ['buyers'], noneOf: ['held-out'] });
  await client.add('holdout', ids(30, 10));
  await client.remove('holdout', ids(40, 10));

  await site.sync('buyers', ids(0, 100));
  await site.run({ cohort: 'rest', action: 'reconcile' });
  const early = await site.members('rest');
  expect(await client.status('holdout')).toMatchObject({ behind: true });
  expect(await client.status('rest')).toMatchObject({ behind: undefined });

  await client.sync('buyers', ids(0, 100));
  const holdout = await site.members('holdout');
  expect(early).toEqual(sorted(ids(0, 100).filter((id) => !holdout.includes(id))));
  expect(await site.members('rest')).toEqual(early);
  expect((await client.statuses()).filter(({ behind }) => behind)).toEqual([]);
});

test('a dependant that has run ahead of an input goes back if that is paused', async () => {
  const { site, client } = await setUp();
  await client.sync('copy', { allOf: ['promo', 'buyers'] });
  await site.sync('buyers', ids(0, 40));
  await site.run({ cohort: 'copy', action: 'reconcile' });
  expect(await site.members('copy')).toEqual(sorted(ids(5, 35)));

  await client.pause('promo');
  await client.gc();
  expect(await site.members('copy')).toEqual(sorted(ids(5, 25)));
});

test('an input that has lost part of itself stops its dependant, until it is mended', async () => {
  const { site, client } = await setUp();
  await server.client.unlink(await site.keys('bucket:out:'));
  const { notFollowed } = await client.remove('buyers', ['user-1']);
  expect(notFollowed).toEqual([expect.stringContaining('its input "out" has lost part')]);
  expect(await client.status('promo')).toMatchObject({ state: 'failed', size: 25 });
  await client.sync('out', ids(0, 6));
  expect(await client.status('promo')).toMatchObject({ state: 'live', size: 24 });
});

test('an erased id leaves, and returns with its input even if the dependant was paused throughout', async () => {
  const { site, client } = await setUp();
  await client.pause('promo');
  await client.erase(['user-9']);
  expect(await client.memberships('user-9')).toEqual([]);
  await client.unerase(['user-9']);
  await client.sync('buyers', ids(0, 30));
  await client.resume('promo');
  expect(await site.members('promo')).toEqual(sorted(ids(5, 25)));
});

test("a cap on size holds for following, and an input's cap is not its dependant's", async () => {
  const { site, client } = await setUp();
  expect(await client.add('buyers', ['one'], { settings: { maxSize: 1 } })).toMatchObject({
    followed: [{ size: 26 }],
  });
  await site.sync('out', ids(0, 4));
  const capped = client.run({ cohort: 'promo', action: 'reconcile', settings: { maxSize: 26 } });
  await expect(capped).rejects.toThrow('Its inputs would give cohort "promo" 27 members');
  await client.add('promo', ['user-9']);
  expect(await client.status('promo')).toMatchObject({ state: 'failed', size: 26 });
  expect(await client.sync('promo')).toMatchObject({ size: 27 });
  expect(await client.status('promo')).toMatchObject({ state: 'live' });
});

test('hashed ids are computed without the key', async () => {
  const site = new VaultedSite(server);
  const keyed = site.client({ vault: false, hashKey: 'env:KEY' });
  vi.stubEnv('KEY', 'k'.repeat(32));
  await keyed.sync('buyers', ['Ann', 'Bob'], { lowercase: true });
  await keyed.sync('out', ['BOB']);
  expect(await site.client({ vault: false }).sync('promo', PROMO)).toMatchObject({ size: 1 });
  expect(await keyed.memberships('ANN')).toEqual(['buyers', 'promo']);
});

test('after Redis is emptied, the formula comes back and waits for every input', async () => {
  const site = new VaultedSite(server);
  const client = site.client();
  await client.sync('buyers', ids(0, 30));
  await client.sync('out', ids(0, 5));
  await client.sync('promo', PROMO);
  await site.flush();
  await client.restore();
  expect(await site.members('promo')).toEqual(sorted(ids(5, 25)));
  await client.add('out', ['user-5']);
  expect(await site.members('promo')).toEqual(sorted(ids(6, 24)));

  const state = `${site.vault}-state`;
  const other = new VaultedSite(server);
  const lone = other.clientAt(state);
  await lone.sync('buyers', ids(0, 30));
  await lone.sync('out', ids(0, 5));
  await lone.sync('promo', PROMO);
  await other.flush();
  const { notFollowed } = await lone.sync('buyers', ids(0, 30));
  expect(notFollowed).toEqual([expect.stringContaining('its input "out" has lost its members')]);
  expect(await other.members('promo')).toEqual([]);
  await lone.sync('out', ids(0, 5));
  expect(await other.members('promo')).toEqual(sorted(ids(5, 25)));
});

test('a pin that changes nothing yet still counts when an input changes', async () => {
  const { site, client } = await setUp();
  await client.add('promo', ['user-7']);
  await client.remove('promo', ['user-1']);
  await client.sync('out', ['user-0', 'user-7']);
  expect(await site.members('promo')).toEqual(sorted(ids(2, 28)));
});

test('pushes to a configured input do not stand in for its first load', async () => {
  const site = new VaultedSite(server);
  const listed = { cohort: 'out', source: { location: '/out.csv' } };
  const configOf = (cohort) => ({ settings: {}, listed: cohort === 'out' ? listed : undefined });
  const client = site.client({ vault: false, configOf });
  await client.sync('buyers', ids(0, 30));
  await client.apply('out', { add: ['user-0'] });
  await expect(client.sync('promo', PROMO)).rejects.toThrow('its input "out" has only pushes');
  await client.sync('out', ['user-0']);
  expect(await client.sync('promo', PROMO)).toMatchObject({ size: 29 });

  await client.delete('promo');
  await client.delete('out');
  await client.resume('out');
  await client.apply('out', { add: ['user-0'] });
  await expect(client.sync('promo', PROMO)).rejects.toThrow('its input "out" has only pushes');
  await client.sync('out', ids(0, 5));
  expect(await client.sync('promo', PROMO)).toMatchObject({ size: 25 });
});

test('run lists its cohorts in an emptied Redis only once the vault has restored it', async () => {
  const site = new VaultedSite(server);
  const client = site.client();
  await client.apply('out', { add: ['user-0'] });
  await site.flush();

  const stop = new AbortController();
  const [listed, define] = [vi.fn(() => [{ cohort: 'promo', source: PROMO }]), vi.fn()];
  const location = { ...site.location, vault: { location: site.vault, isDefault: false } };
  const signals = { asked: stop.signal, forced: stop.signal };
  const watching = watchInputs({ location, client, log: console }, signals, { listed, define });
  onTestFinished(() => {
    stop.abort();
    return watching;
  });
  await until('it has looked twice', () => listed.mock.calls.length > 1);
  expect(define).not.toHaveBeenCalled();
  await client.restore();
  await until('it defines them', () => define.mock.calls.length > 0);
});

test("a config's formula comes back after a rollback or another source, or is held for a person", async () => {
  const site = new VaultedSite(server);
  let source: object = { allOf: ['buyers'] };
  const configOf = (cohort) => ({
    settings: {},
    listed: cohort === 'promo' ? { cohort, source } : undefined,
  });
  const client = site.client({ vault: false, configOf });
  await client.sync('buyers', ids(0, 30));
  await client.sync('out', ['user-0']);
  await client.sync('promo');
  source = PROMO;
  await client.sync('promo');

  await client.rollback('promo');
  expect(await site.members('promo')).toContain('user-0');
  expect(await client.resume('promo')).toMatchObject({ state: 'held' });
  await client.sync('promo', undefined, { force: true });
  expect(await site.members('promo')).toEqual(sorted(ids(1, 29)));

  await client.pause('promo');
  await client.sync('promo', ids(0, 30), { force: true });
  expect(await site.members('promo')).toContain('user-0');
  await client.resume('promo');
  expect(await site.members('promo')).toEqual(sorted(ids(1, 29)));
});
