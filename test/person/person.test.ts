import { afterAll, expect, test, vi } from 'vitest';
import { accessString } from '../../lib/contract/access.js';
import { command } from '../../lib/redis/commands.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { startCluster, temporaryFolder } from '../../scripts/servers/index.js';
import { runCli } from '../support/cli.js';
import { ids, Site } from '../support/site.js';
import { VaultedSite } from '../vault/support.js';

const cluster = await startCluster({ shards: 2, replicas: 0 });
afterAll(() => cluster.stop());

test('a read-only user hears of each cohort that holds, pins or has lost an id, and reads the status', async () => {
  const site = new Site(cluster);
  const options = { redis: cluster.url, prefix: site.prefix, vault: temporaryFolder() };
  const client = new CohortClient(options);
  await client.sync('in', ['ann', 'bob']);
  await client.sync('left', ['ann', 'bob']);
  await client.sync('left', ['bob'], { force: true });
  await client.sync('barred', ['bob']);
  await client.remove('barred', ['ann'], { note: 'asked' });
  await client.sync('held', ids(0, 2000));
  expect(await client.sync('held', ['ann'])).toMatchObject({ outcome: 'held' });
  await client.apply('other', { add: ['bob'] });
  await client.pause('other');
  await client.apply('other', { add: ['cy'] });
  await client.sync('mail', ['ANN'], { groupType: 'Email', lowercase: true });
  for (const node of cluster.nodes)
    await node.client.acl('SETUSER', 'reader', '>pw', ...accessString('read', site.prefix).split(' '));
  const redis = cluster.url.replace('//', '//reader:pw@');
  const reader = new CohortClient({ ...options, redis });

  const entries = await reader.explain('ann');
  expect(entries.map(({ cohort, member }) => `${cohort} ${member}`)).toEqual([
    'in true',
    'mail true',
    'barred false',
    'held false',
    'left false',
  ]);
  expect(entries).toMatchObject(
    [
      { ...(await reader.explain('in', 'ann')), hint: undefined, groupType: 'User' },
      { groupType: 'Email' },
      { pin: 'out', reason: expect.stringContaining('"asked"') },
      { reason: expect.stringContaining('that the brake holds') },
      { since: expect.any(String), reason: expect.stringContaining('It left') },
    ].map(({ hint: _hint, ...entry }) => entry),
  );
  expect(await reader.explain('ann', { groupType: 'Email' })).toMatchObject([{ cohort: 'mail' }]);
  expect(await reader.explain('nobody')).toEqual([]);
  await expect(reader.explain('ann', { groupType: 'email' })).rejects.toThrow('Did you mean "Email"');

  const withoutLag = (statuses) => statuses.map((status) => ({ ...status, vault: status.vault.location }));
  expect(withoutLag(await reader.statuses())).toEqual(withoutLag(await client.statuses()));
  expect(await reader.status('other')).toMatchObject({ inbox: { waiting: 1, ids: 1 } });
  expect(await reader.status('unknown')).toMatchObject({ state: 'never loaded' });
  const { stdout } = await runCli(['explain', 'ann', '--redis', redis, '--prefix', site.prefix]);
  expect(stdout).toContain('The Email "ann" is in mail, since');
});

test('it fails where it would leave a cohort out', async () => {
  const site = new Site(cluster);
  const options = { redis: cluster.url, prefix: site.prefix, vault: false };
  const client = new CohortClient(options);
  await expect(client.explain('ann')).rejects.toMatchObject({ name: 'CannotTell' });

  vi.stubEnv('PERSON_KEY', 'a-key-that-is-long-enough-to-hash-with');
  const hashing = new CohortClient({ ...options, idSchemes: { Email: { hashKey: 'env:PERSON_KEY' } } });
  await hashing.sync('mail', ['ann'], { groupType: 'Email' });
  await client.sync('plain', ['ann']);
  expect(await hashing.explain('ann')).toHaveLength(2);
  await expect(client.explain('ann')).rejects.toThrow('--group-type');
  expect(await client.explain('ann', { groupType: 'User' })).toHaveLength(1);

  await cluster.nodes[0].client.flushall();
  for (const id of ['ann', ...ids(0, 5)])
    await expect(hashing.explain(id)).rejects.toMatchObject({ name: 'CannotTell' });
});

test('it fails while only the vault has a pin', async () => {
  const site = new VaultedSite(cluster);
  const client = site.client();
  await client.sync('a', ['bob']);
  await client.remove('a', ['ann']);
  const lost = [...(await site.keys('pins:')), ...(await site.keys('seal:'))];
  await site.withStore(({ redis }) => redis.send(lost.map((key) => command('unlink', key))));
  await expect(client.explain('ann')).rejects.toThrow('Run restore');
});
