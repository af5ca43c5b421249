import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { routesHandler } from '../../lib/surfaces/lambda/api.js';
import { localHost } from '../../lib/surfaces/local/host.js';
import { startCluster, temporaryFolder } from '../../scripts/servers/index.js';
import { httpApiEvent } from '../reader/support.js';
import { runCli } from '../support/cli.js';
import { ids, Site } from '../support/site.js';

const cluster = await startCluster({ shards: 2, replicas: 0 });
const site = new Site(cluster);
const options = { redis: cluster.url, prefix: site.prefix, vault: false };
const client = new CohortClient(options);
beforeAll(async () => {
  await client.sync('a', ['__proto__', '=1+1', ...ids(0, 50)]);
  await client.sync('b', ['__proto__']);
});
afterAll(() => cluster.stop());

async function post(body, key = 'all') {
  const keys = [
    { name: 'all', role: 'read', secret: 'env:ALL' },
    { name: 'few', role: 'read', secret: 'env:FEW', cohorts: ['b'] },
  ];
  vi.stubEnv('LIST', JSON.stringify(keys)).stubEnv('ALL', 'all').stubEnv('FEW', 'few');
  const event = httpApiEvent('/v1/memberships', { authorization: `Bearer ${key}` });
  event.requestContext.http.method = 'POST';
  const handler = routesHandler(localHost({ location: site.location }), { named: 'env:LIST' });
  const response = await handler({ ...event, body: typeof body === 'string' ? body : JSON.stringify(body) });
  return `${response.statusCode} ${atob(response.body)}`;
}

test('the route answers for each id, within the scope of its key', async () => {
  const body = { ids: ['__proto__', 'constructor', 'user-1', 'user-1'] };
  expect(await post(body)).toBe('200 {"__proto__":["a","b"],"constructor":[],"user-1":["a"]}');
  expect(await post(body, 'few')).toBe('200 {"__proto__":["b"],"constructor":[],"user-1":[]}');
  expect(await post(body, 'wrong')).toMatch(/^401/);
  expect(await post({ ids: [] })).toBe('200 {}');
  const most = JSON.parse((await post({ ids: ids(0, 10_000) })).slice(4));
  expect([Object.keys(most).length, Object.values(most).flat().length]).toEqual([10_000, 50]);
});

test.each([
  ['too many ids', { ids: ids(0, 10_001) }, /^413 .*10,000 ids/],
  ['too many bytes', { ids: ['x'.repeat(5_000_000)] }, /^413 .*5 MB/],
  ['no JSON', 'ann', /^400 .*must be JSON/],
  ['a number', { ids: ['ann', 7] }, /^400 .*ids\.1/],
  ['an empty id', { ids: [''] }, /^400 .*must not be empty/],
  ['a misspelt field', { ids: ['ann'], grouptype: 'Device' }, /^400 .*only ids and groupType/],
  ['a misspelt group type', { ids: ['ann'], groupType: 'user' }, /^503 .*Did you mean/],
])('the route refuses %s', async (_name, body, answer) => {
  expect(await post(body)).toMatch(answer);
});

test('the command prints JSON, lines, or cells that stay text', async () => {
  const print = async (...more) =>
    (
      await runCli([...site.args, 'memberships', '--from', '-', ...more], {
        input: 'user_id\n__proto__\n=1+1\nbob\n',
      })
    ).stdout;
  const [json, lines, cells] = await Promise.all([print('--json'), print(), print('--spreadsheet')]);
  expect(json).toBe('{"__proto__":["a","b"],"=1+1":["a"],"bob":[]}\n');
  expect(lines).toBe('__proto__\ta\tb\n=1+1\ta\nbob\n');
  expect(cells).toContain('\n="=1+1",="a"\n');
});

test('hashed ids are looked up as people give them, and as export prints them', async () => {
  vi.stubEnv('BULK_KEY', 'a-key-that-is-long-enough-to-hash-with');
  const hashing = new CohortClient({
    ...options,
    idSchemes: { Email: { lowercase: true, hashKey: 'env:BULK_KEY' } },
  });
  const groupType = 'Email';
  await hashing.sync('mail', ['ann@example.com'], { groupType });
  expect(await hashing.membershipsOfEach(['Ann@example.com'], { groupType })).toEqual(
    new Map([['Ann@example.com', ['mail']]]),
  );

  const location = join(temporaryFolder(), 'hashes.txt');
  writeFileSync(location, (await runCli([...site.args, 'export', 'mail'])).stdout);
  expect([...(await hashing.membershipsOfEach({ location }, { groupType })).values()]).toEqual([['mail']]);
  await expect(hashing.membershipsOfEach({ location })).rejects.toThrow('its heading says');
});

test('one shard that cannot vouch fails the whole look-up', async () => {
  await cluster.nodes[1].client.flushall();
  expect(await post({ ids: ids(0, 50) })).toMatch(/^503/);
  await expect(client.membershipsOfEach(ids(0, 50))).rejects.toMatchObject({ name: 'CannotTell' });
});
