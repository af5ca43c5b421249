import { afterAll, describe, expect, test } from 'vitest';
import { startCluster, startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { ids, sorted } from '../support/site.js';
import {
  DECIDED,
  decide,
  ERASED,
  expectDecided,
  filesIn,
  indexOf,
  loadFleet,
  VaultedSite,
} from './support.js';

const server = await startServer();
afterAll(() => server.stop());

describe('with a named vault', () => {
  test('an emptied Redis gets everything back before the next load, and no source is read', async () => {
    const site = new VaultedSite(server);
    const client = site.client();
    await loadFleet(client);
    await decide(client);
    await site.flush();

    expect((await client.vault()).problem).toMatch(/Redis has lost data/);
    await expect(client.memberships('tester')).rejects.toMatchObject({ name: 'CannotTell' });
    await expect(client.verifyAll()).rejects.toThrow(/Redis has lost data/);
    await client.apply('pushed', { add: ['late'] });

    expect(site.warnings).toContainEqual(expect.stringContaining(`remove ${site.vault}`));
    expect((await client.vault()).lastRestore).toMatchObject({ cohorts: 5 });
    await expectDecided(site, client);
  });

  test('a return to a snapshot undoes no decision', async () => {
    const site = new VaultedSite(server);
    const client = site.client();
    await loadFleet(client);
    const snapshot = await server.snapshot();
    await decide(client);
    await server.restart(snapshot);

    await expect(client.verifyAll()).rejects.toThrow(/Redis has lost data/);
    expect(await client.restore()).toMatchObject({ problems: [] });
    await expectDecided(site, client);
  });

  test('a return to a snapshot keeps what was undone since undone', async () => {
    const site = new VaultedSite(server);
    const client = site.client();
    await client.sync('beta', ['ann', 'bob', 'cy']);
    await client.add('beta', ['dee']);
    await client.erase(['cy']);
    await client.pause('beta');
    const snapshot = await server.snapshot();
    await client.unpin('beta', ['dee']);
    await client.unerase(['cy']);
    await client.resume('beta');
    await server.restart(snapshot);

    await client.sync('beta', ['ann', 'bob', 'cy'], { automatic: true });
    expect(await site.members('beta')).toEqual(['ann', 'bob', 'cy']);
  });

  test('refreshes are kept as changes, and the newest comes back', async () => {
    const site = new VaultedSite(server);
    const client = site.client();
    for (let round = 0; round < 4; round++) await client.sync('beta', ids(round * 10, 2000));
    expect(site.entries().filter((path) => /members\/.*_whole_/.test(path))).toHaveLength(1);
    await site.flush();

    await client.restore();
    expect(await site.members('beta')).toEqual(sorted(ids(30, 2000)));
    expect(await client.sync('beta', ids(30, 10))).toMatchObject({ outcome: 'held' });
  });

  test('an id scheme comes back, so that a load without it is not stored in clear', async () => {
    const site = new VaultedSite(server);
    const environment = { KEY: 'k'.repeat(32) };
    process.env.VAULT_TEST_KEY = environment.KEY;
    const hashing = site.client({ hashKey: 'env:VAULT_TEST_KEY' });
    await hashing.sync('mails', ['ann@example.com'], { groupType: 'Email' });
    await site.flush();
    delete process.env.VAULT_TEST_KEY;

    await expect(site.client().sync('more', ['bob@example.com'], { groupType: 'Email' })).rejects.toThrow(
      /key|KEY/,
    );
    expect(await site.members('mails', 'Email')).toEqual([expect.not.stringContaining('@')]);
    expect(site.vaultHolds('example.com')).toBe(false);
  });

  test.each(['erased', 'pins', 'cohort'])(
    'keys that start with %s come back, though no shard shows a loss',
    async (start) => {
      const site = new VaultedSite(server);
      const client = site.client({ configOf: () => ({ settings: { lease: 1 } }) });
      await client.sync('beta', ['ann', 'bob', 'cy']);
      await client.erase(['ann']);
      await client.remove('beta', ['bob']);
      await server.client.del(await site.keys(start));

      await client.sync('beta', ['ann', 'bob', 'cy']);
      expect(await site.members('beta')).toEqual(['cy']);
    },
  );

  test('a process that has kept a decision there finds it again, though it was never given the vault', async () => {
    const site = new VaultedSite(server);
    const unnamed = site.clientAt(temporaryFolder());
    await site.client().sync('beta', ['ann', 'bob']);
    await unnamed.remove('beta', ['bob']);
    await site.flush();

    await unnamed.sync('beta', ['ann', 'bob']);
    expect(await site.members('beta')).toEqual(['ann']);
  });

  test('each shard of a cluster can be wiped in turn', async () => {
    await using cluster = await startCluster();
    const site = new VaultedSite(cluster);
    // A cohort whose record is lost waits a lease for workers that it no longer knows of.
    const client = site.client({ configOf: () => ({ settings: { lease: 3 } }) });
    await loadFleet(client);
    await decide(client);

    for (const primary of await cluster.primaries()) {
      await primary.client.flushall();
      await expect(
        site.clientAt(temporaryFolder(), { vault: `${site.vault}-other` }).sync('new', [ERASED]),
      ).rejects.toThrow(site.vault);
      expect(await client.restore()).toMatchObject({ problems: [] });
      expect(await indexOf(site)).toEqual(DECIDED);
    }
    await expectDecided(site, client);
  });
});

describe('with the default vault', () => {
  test('a plain sync writes nothing to disk, and a loss then blocks nothing', async () => {
    const [site, state] = [new VaultedSite(server), temporaryFolder()];
    const client = site.clientAt(state);
    await client.sync('beta', ['ann']);
    await site.flush();
    await client.sync('beta', ['bob']);

    expect(await site.members('beta')).toEqual(['bob']);
    expect(filesIn(state)).toEqual([]);
  });

  test('a sync starts it for decisions that were made without one', async () => {
    const site = new VaultedSite(server);
    const [trusting, client] = [site.client({ vault: false }), site.clientAt(temporaryFolder())];
    await trusting.sync('beta', ['ann', 'bob']);
    await trusting.remove('beta', ['bob']);
    await client.sync('beta', ['ann', 'bob']);
    await site.flush();

    await client.sync('beta', ['ann', 'bob']);
    expect(await site.members('beta')).toEqual(['ann']);
  });

  test('gc starts it for any cohort, and a snapshot from before then is restored', async () => {
    const [site, state] = [new VaultedSite(server), temporaryFolder()];
    const [trusting, client] = [site.client({ vault: false }), site.clientAt(state)];
    await trusting.apply('pushed', { add: ['ann', 'bob'] });
    const snapshot = await server.snapshot();
    await client.gc();
    expect(filesIn(state)).not.toEqual([]);
    await client.apply('pushed', { remove: ['bob'] });
    await server.restart(snapshot);

    await client.gc();
    expect(await site.members('pushed')).toEqual(['ann']);
  });

  test('the brake still knows the size of a cohort whose members are lost', async () => {
    const site = new VaultedSite(server);
    const client = site.clientAt(temporaryFolder());
    await client.sync('beta', ids(0, 2000));
    await client.remove('beta', ['user-0']);
    await site.flush();

    expect(await client.sync('beta', ids(0, 3))).toMatchObject({ outcome: 'held' });
    expect(await client.sync('beta', ids(0, 1900))).toMatchObject({ outcome: 'promoted', size: 1899 });
  });

  test('decisions and pushed cohorts come back, and other members wait for a whole export', async () => {
    const [site, state] = [new VaultedSite(server), temporaryFolder()];
    const client = site.clientAt(state);
    await loadFleet(client);
    await decide(client);
    await site.flush();

    await client.apply('pinned', { add: ['lone'] });
    expect(await client.status('pinned')).toMatchObject({ state: 'failed' });
    expect(await site.members('pinned')).toEqual([]);
    expect(await site.members('pushed')).toEqual(DECIDED.pushed);

    await client.sync('pinned', [...ids(0, 30), ERASED]);
    expect(await site.members('pinned')).toEqual(DECIDED.pinned);
    expect(await client.sync('deleted', ids(200, 5), { automatic: true })).toMatchObject({
      outcome: 'superseded',
    });
  });

  test('after a process with no vault has loaded the emptied Redis, only erasures and out-pins apply', async () => {
    const [site, state] = [new VaultedSite(server), temporaryFolder()];
    const client = site.clientAt(state);
    await client.sync('beta', ['ann', 'bob', 'cy']);
    await client.remove('beta', ['ann']);
    await client.add('beta', ['tester']);
    await client.erase(['bob']);
    await site.flush();
    await site.clientAt(temporaryFolder()).sync('beta', ['ann', 'bob', 'cy']);

    await client.sync('other', ['bob', 'dee']);
    expect([await site.members('beta'), await site.members('other')]).toEqual([['cy'], ['dee']]);
    expect((await client.vault()).problem).toMatch(/run restore/);

    await client.restore();
    expect(await site.members('beta')).toEqual(['cy', 'tester']);
    expect((await client.vault()).problem).toBeUndefined();
  });
});
