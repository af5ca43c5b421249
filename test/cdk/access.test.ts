import { Cluster } from 'ioredis';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { accessString } from '../../lib/contract/access.js';
import { CohortReader } from '../../lib/index.js';
import { readMemberships } from '../../lib/store/member-index.js';
import { startCluster } from '../../scripts/servers/index.js';
import { testedEngines } from '../support/engines.js';
import { ids, Site, sorted } from '../support/site.js';

describe.each(testedEngines)("the cache's users on a %s cluster", (engine) => {
  let cluster;
  let site;
  beforeAll(async () => {
    cluster = await startCluster({ engine, shards: 2, replicas: 1 });
    for (const { client } of cluster.nodes) {
      for (const user of ['read', 'write'])
        await client.acl('SETUSER', user, '>pw', ...accessString(user, 'cs').split(' '));
    }
    site = new Site(cluster, 'cs');
    Object.assign(site.location.endpoint, { username: 'write', password: 'pw' });
  });
  afterAll(() => cluster.stop());

  test('the writer can do all that the product does, and is refused nothing on the way', async () => {
    await site.sync('a', ids(0, 300));
    await site.sync('a', ids(100, 300), { action: 'dry-run' });
    await site.sync('a', ids(100, 300));
    await site.run({ cohort: 'a', action: 'rollback' });
    await cluster.client.sadd('cs:bucket:gone:0123456789abcdef:7', 'an orphan');
    await cluster.client.del('cs:m:User:user-1');
    expect(await site.run({ cohort: 'a', action: 'repair' })).toMatchObject({ added: 1 });
    await site.sync('b', ids(0, 10));
    await site.run({ cohort: 'b', action: 'delete' });
    expect((await site.gc({ deep: true, settings: { keepPrevious: 0 } })).keys).toBeGreaterThan(0);
    expect(await site.status('c')).toMatchObject({ state: 'never loaded' });
    expect(await site.withStore((store) => readMemberships(store, 'User', 'user-1'))).toEqual(['a']);

    expect(await site.members('a')).toEqual(sorted(ids(0, 300)));
    for (const { client } of cluster.nodes) expect(await client.acl('LOG')).toEqual([]);
  });

  test('an ordinary client reads as the reader', async () => {
    const reader = new Cluster([{ host: '127.0.0.1', port: cluster.nodes[0].port }], {
      scaleReads: 'all',
      redisOptions: { username: 'read', password: 'pw' },
    });
    expect(await reader.smembers('cs:m:User:user-1')).toEqual(['a']);
    const cohorts = new CohortReader(reader);
    expect(await cohorts.isMember('a', 'user-1')).toBe(true);
    expect((await cohorts.members('a').next()).value).toMatch(/^user-/);
    await expect(reader.sadd('cs:m:User:user-1', 'b')).rejects.toThrow('NOPERM');
    reader.disconnect();
  });

  test.each([
    'read smembers other:key',
    'read unlink cs:m:User:user-1',
    'read keys *',
    'read eval return 0',
    'read client kill id 1',
    'write sadd other:key a',
    'write flushall',
  ])('"%s" is refused', async (line) => {
    expect(await cluster.nodes[0].client.acl('DRYRUN', ...line.split(' '))).toMatch(/no permissions/i);
  });
});
