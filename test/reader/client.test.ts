import { build } from 'esbuild';
import { Cluster, Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { CohortReader } from '../../lib/index.js';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { ids, Site, sorted } from '../support/site.js';

const ODD_IDS = ['007', 'a b/c', '{tag}*', 'Zoë', 'say "hi"\\'];
const MEMBERS = [...ids(0, 1500), ...ODD_IDS];
const READ_ONLY = { username: 'reader', password: 'secret' };

async function collect(members) {
  const all = [];
  for await (const id of members) all.push(id);
  return all.sort((a, b) => (a < b ? -1 : 1));
}

describe.each([
  ['a server', startServer],
  ['a cluster', startCluster],
])('on %s', (_name, start) => {
  let redis;
  let site;
  beforeAll(async () => {
    redis = await start();
    site = new Site(redis);
    const rights = [
      '+smembers',
      '+sismember',
      '+hmget',
      '+sscan',
      '+info',
      '+cluster|slots',
      '+cluster|info',
    ];
    for (const { client } of await site.primaries())
      await client.acl('SETUSER', 'reader', 'on', '>secret', `%R~${site.prefix}:*`, ...rights);
    await site.sync('beta', [...MEMBERS, 'user-1']);
    await site.sync('a:b', ids(0, 2));
    await site.sync('firms', ['user-0'], { groupType: 'org' });
  });
  afterAll(() => redis.stop());

  function readerWith(options = {}) {
    const redisOptions = { ...READ_ONLY, ...options };
    const client = redis.nodes
      ? new Cluster([{ host: '127.0.0.1', port: redis.nodes[0].port }], { redisOptions, ...options })
      : new Redis(redis.port, '127.0.0.1', redisOptions);
    onTestFinished(() => client.disconnect());
    return new CohortReader(client, { prefix: site.prefix });
  }

  test.each([
    { protocol: 2, stringNumbers: true },
    { protocol: 3, replyMapping: 'resp3' },
    { keyPrefix: 'app:', enableAutoPipelining: true },
  ])('a read-only user reads everything with %j', async (options) => {
    const reader = readerWith(options);

    expect(await reader.cohortsOf('user-0')).toEqual(['a:b', 'beta']);
    expect(await reader.cohortsOf('user-0', 'org')).toEqual(['firms']);
    expect(await reader.cohortsOf('7')).toEqual([]);
    expect(await reader.isMember('beta', '007')).toBe(true);
    expect(await reader.isMember('a:b', '007')).toBe(false);

    const many = await reader.cohortsOfMany([...MEMBERS, 'nobody']);
    expect([...many].filter(([, cohorts]) => cohorts.includes('beta')).map(([id]) => id)).toEqual(MEMBERS);
    expect(many.get('nobody')).toEqual([]);

    expect(await reader.describe('beta')).toMatchObject({ groupType: 'User', size: MEMBERS.length });
    expect(await reader.describe('unknown')).toBeUndefined();
    expect(await collect(reader.members('beta'))).toEqual(sorted(MEMBERS));
  });

  test('an unchanged sync resets the age, and keeps the version', async () => {
    const reader = readerWith();
    const before = await reader.describe('a:b');
    const startedAt = Date.now();
    await site.sync('a:b', ids(0, 2));

    const after = await reader.describe('a:b');
    expect(after.lastModified).toBe(before.lastModified);
    expect(after.ageMs).toBeLessThanOrEqual(Date.now() - startedAt);
  });

  test('members throws when its version is dropped under it, and history does not reach it', async () => {
    // Enough for every bucket, as a reader takes many small ones in one round trip.
    await site.sync('brief', ids(0, 2000));
    const members = readerWith().members('brief');
    await members.next();
    await site.sync('brief', ids(1, 2000), { settings: { keepPrevious: 0, keepChanges: 0 } });

    await expect(collect(members)).rejects.toMatchObject({ name: 'DataDamaged' });
  });

  test('what would be misread is refused', async () => {
    const reader = readerWith();
    await redis.client.hset(`${site.prefix}:cohort:future`, 'format', '4', 'description', '{}');

    await expect(reader.cohortsOf(undefined)).rejects.toThrow('must be a string');
    await expect(reader.cohortsOfMany('user-0')).rejects.toThrow('a list of ids');
    await expect(reader.cohortsOf('c', 'a:b')).rejects.toThrow('colon');
    await expect(reader.members('unknown').next()).rejects.toThrow('no live version');
    await expect(reader.describe('future')).rejects.toMatchObject({ name: 'FormatTooNew' });
  });
});

test("the package's root loads neither CDK nor the AWS SDK until a login needs it", async () => {
  const { metafile } = await build({
    entryPoints: ['lib/index.ts'],
    bundle: true,
    packages: 'external',
    platform: 'node',
    metafile: true,
    write: false,
  });
  const imported = new Set(['lib/index.ts']);
  for (const file of imported)
    for (const { kind, path } of metafile.inputs[file]?.imports ?? [])
      if (kind !== 'dynamic-import') imported.add(path);
  expect(imported).toContain('ioredis');
  expect([...imported].filter((path) => /aws-sdk|aws-cdk|smithy|constructs/.test(path))).toEqual([]);
});
