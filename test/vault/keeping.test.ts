import { readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { ids, sorted } from '../support/site.js';
import { ERASED, VaultedSite } from './support.js';

const server = await startServer();
afterAll(() => server.stop());

/** A file in the folder's place makes every access fail, for any user. */
function takeAway({ vault }) {
  renameSync(vault, `${vault}-away`);
  writeFileSync(vault, '');
  return () => {
    rmSync(vault);
    renameSync(`${vault}-away`, vault);
  };
}

function damage(site, pattern) {
  const path = site.entries().find((each) => pattern.test(each));
  writeFileSync(path, readFileSync(path).fill(0, 0, 4));
}

test('an erasure leaves the id nowhere in the vault', async () => {
  const site = new VaultedSite(server);
  const client = site.client();
  await client.sync('left', [...ids(0, 200), ERASED]);
  await client.sync('left', ids(0, 200));
  await client.sync('pinned', ['ann']);
  await client.add('pinned', [ERASED]);
  await client.apply('waiting', { add: ['bob'] });
  await client.pause('waiting');
  await client.apply('waiting', { add: [ERASED, 'cy'] });
  expect([site.vaultHolds(ERASED), site.vaultHolds('user-199')]).toEqual([true, true]);

  await client.erase([ERASED]);
  expect([site.vaultHolds(ERASED), site.vaultHolds('user-199')]).toEqual([false, true]);

  await site.flush();
  await client.resume('waiting');
  expect(await site.members('waiting')).toEqual(['bob', 'cy']);
  expect(await site.members('left')).toEqual(sorted(ids(0, 200)));
});

test('of a deleted cohort the vault keeps only the fact, and only its owner can read it', async () => {
  const site = new VaultedSite(server);
  const client = site.client();
  await client.sync('beta', ['from-export']);
  await client.add('beta', ['from-pin']);
  await client.apply('beta', { add: ['from-push'] });
  await client.delete('beta');

  expect(site.vaultHolds('from-')).toBe(false);
  expect([site.vault, ...site.entries()].map((path) => statSync(path).mode & 0o077)).toEqual([0, 0, 0, 0, 0]);
});

test('pushes do not make the vault grow for ever, and a sweep writes nothing when nothing has changed', async () => {
  const site = new VaultedSite(server);
  const client = site.client();
  for (const id of ids(0, 6)) await client.apply('beta', { add: [id] });
  await client.gc();
  const entries = site.entries();
  expect(entries.filter((path) => path.includes('/pushes/'))).toEqual([]);

  await client.sync('beta', ids(0, 6));
  await client.gc();
  expect(site.entries()).toEqual(entries);
});

test('while the vault is away, refreshes go on, and a decision applies but fails', async () => {
  const site = new VaultedSite(server);
  const client = site.client();
  await client.sync('beta', ['ann', 'bob']);
  const bringBack = takeAway(site);

  expect(await client.sync('beta', ['ann', 'bob', 'cy'])).toMatchObject({ outcome: 'promoted' });
  await expect(client.remove('beta', ['ann'])).rejects.toThrow(/applied, but not yet kept/);
  await expect(client.erase(['bob'])).rejects.toMatchObject({ name: 'NotKept' });
  expect(await site.members('beta')).toEqual(['cy']);
  expect((await client.status('beta')).vault.problem).toMatch(/cannot be used/);

  bringBack();
  await client.gc();
  await site.flush();
  await client.sync('beta', ['ann', 'bob', 'cy']);
  expect(await site.members('beta')).toEqual(['cy']);
});

test('an emptied Redis is not loaded while its named vault is away', async () => {
  const site = new VaultedSite(server);
  await site.client().sync('beta', ['ann']);
  takeAway(site);
  await site.flush();

  await expect(site.client().sync('beta', ['ann'])).rejects.toThrow(/nothing is loaded/);
});

test.each([
  ['lost', (site) => site.removeVault(), /written afresh/],
  ['damaged', (site) => damage(site, /members\//), /failed their check/],
])('a vault that is %s is written afresh from Redis', async (_how, harm, report) => {
  const site = new VaultedSite(server);
  const client = site.client();
  await client.sync('beta', ['ann', 'bob']);
  await client.remove('beta', ['ann']);
  harm(site);

  expect((await client.gc({ deep: true })).problems).toEqual([]);
  expect(site.warnings).toContainEqual(expect.stringMatching(report));
  await site.flush();
  await client.restore();
  expect(await site.members('beta')).toEqual(['bob']);
});

test('damaged pins stop a restore until the loss is accepted', async () => {
  const site = new VaultedSite(server);
  const client = site.client();
  await client.sync('beta', ['ann', 'bob']);
  await client.remove('beta', ['ann']);
  damage(site, /pins\//);
  await site.flush();

  await expect(client.sync('beta', ['ann', 'bob'])).rejects.toThrow(/--accept-loss/);
  expect(await site.members('beta')).toEqual([]);
  expect((await client.restore({ acceptLoss: true })).problems).toContainEqual(
    expect.stringMatching(/damaged/),
  );
  await client.sync('beta', ['ann', 'bob']);
  expect(await site.members('beta')).toEqual(['ann', 'bob']);
});

test('when a shard and the vault are both lost, nothing is loaded until that is accepted', async () => {
  await using cluster = await startCluster();
  const site = new VaultedSite(cluster);
  // If the record was on the wiped shard, the next sync waits a lease.
  const client = site.client({ settings: { partitions: 2, lease: 3 } });
  await client.sync('beta', ids(0, 20));
  await client.erase(['user-0']);
  site.removeVault();
  await (await cluster.primaries())[0].client.flushall();

  await expect(client.sync('beta', ids(1, 19))).rejects.toThrow(/restore --accept-loss/);
  await client.restore({ acceptLoss: true });
  await client.sync('beta', ids(1, 19));
  expect(await site.members('beta')).toEqual(sorted(ids(1, 19)));
});

test("one prefix's vault is never used for another", async () => {
  const [site, other] = [new VaultedSite(server), new VaultedSite(server)];
  await site.client().sync('beta', ['ann']);

  await expect(other.client({ vault: site.vault }).sync('beta', ['bob'])).rejects.toThrow(
    /belongs to the prefix/,
  );
});
