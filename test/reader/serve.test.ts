import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { gunzipSync, inflateRawSync } from 'node:zlib';
import { LocalEvaluationClient } from '@amplitude/experiment-node-server';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { runCli } from '../support/cli.js';
import { ids, Site, sorted } from '../support/site.js';
import { BASIC, DEPLOYMENT, KEYS, startServe } from './support.js';

const MEMBERS = [...ids(0, 300), '007', 'a/b', 'x/../007', '100%41', 'Zoë +?', 'say "hi"\\'];

let cluster;
let site;
let serve;
beforeAll(async () => {
  cluster = await startCluster();
  site = new Site(cluster);
  await site.sync('beta', [...MEMBERS, 'user-1']);
  await site.sync('bond', ['007']);
  serve = await startServe(site.args);
});
afterAll(() => Promise.all([serve.stop(), cluster.stop()]));

describe('memberships', () => {
  test.each([
    ['User/007', 200, '["beta","bond"]'],
    ['User/7', 200, '[]'],
    ['org/007', 200, '[]'],
    ['User/a/b', 200, '["beta"]'],
    ['User/a%2Fb', 200, '["beta"]'],
    ['User/x/../007', 200, '["beta"]'],
    ['User/100%2541', 200, '["beta"]'],
    ['User/Zo%C3%AB%20+%3F?ignored', 200, '["beta"]'],
    ['User/%2E', 200, '[]'],
    ['User/%2E%2E', 200, '[]'],
    ['User/a\\b', 200, '[]'],
    ['User/', 400, 'Invalid group name'],
    ['/007', 400, 'Invalid group type'],
    ['User:a/b', 400, 'Invalid group type'],
    ['User/%FF', 400, expect.stringContaining('percent-encoded')],
  ])('%s is %i', async (path, status, text) => {
    expect(await serve.request(`/sdk/v2/memberships/${path}`, DEPLOYMENT)).toMatchObject({ status, text });
  });

  test.each(['', 'Api-Key', 'Api-Key secon', 'Api-Key first, second', 'Bearer second', BASIC.authorization])(
    '%j is not let in',
    async (authorization) => {
      expect(await serve.request('/sdk/v2/memberships/User/007', { authorization })).toMatchObject({
        status: 401,
      });
    },
  );
});

describe('a download', () => {
  test('has each member once, last, and is gzipped only on request', async () => {
    const plain = await serve.request('/sdk/v1/cohort/beta', BASIC);
    const body = JSON.parse(plain.text);
    expect(Object.keys(body)).toEqual(['cohortId', 'groupType', 'lastModified', 'size', 'memberIds']);
    expect(body).toMatchObject({ cohortId: 'beta', groupType: 'User', size: MEMBERS.length });
    expect(body.memberIds.sort()).toEqual(sorted(MEMBERS));

    const accepting = (value) => serve.request('/sdk/v1/cohort/beta', { ...BASIC, 'accept-encoding': value });
    const zipped = await accepting('br, gzip');
    expect(zipped.headers['content-encoding']).toBe('gzip');
    expect(String(gunzipSync(zipped.bytes))).toBe(plain.text);
    expect((await accepting('gzip;q=0')).text).toBe(plain.text);
  });

  test("answers with Amplitude's codes, in its order", async () => {
    const { lastModified } = await site.record('beta');
    const status = async (path, headers = BASIC) =>
      (await serve.request(`/sdk/v1/cohort/${path}`, headers)).status;

    expect(await status('unknown', { authorization: `Basic ${btoa('api:wrong')}` })).toBe(401);
    expect(await status('beta', DEPLOYMENT)).toBe(401);
    expect(await status('unknown?maxCohortSize=0')).toBe(404);
    expect(await status(`beta?maxCohortSize=${MEMBERS.length - 1}&lastModified=${lastModified}`)).toBe(413);
    expect(await status(`beta?maxCohortSize=${MEMBERS.length}&lastModified=${lastModified}`)).toBe(204);
    expect(await status(`beta?lastModified=${lastModified + 1}`)).toBe(200);
    expect(await status('beta?maxCohortSize=&lastModified=soon')).toBe(200);
  });

  test('is copied exactly by sync amplitude://', async () => {
    const copy = new Site(cluster);
    const sync = ['sync', 'copy', 'amplitude://beta', '--amplitude-url', serve.url, '--json', ...copy.args];
    const { stdout } = await runCli(sync, {
      env: { AMPLITUDE_API_KEY: 'api', AMPLITUDE_SECRET_KEY: 'secret' },
    });

    expect(JSON.parse(stdout)).toMatchObject({ outcome: 'promoted', size: MEMBERS.length });
    expect(await copy.members('copy')).toEqual(sorted(MEMBERS));
  });
});

test("Amplitude's Node SDK evaluates a flag, and sees a refresh and a rollback", async () => {
  const inCohort = { selector: ['context', 'user', 'cohort_ids'], op: 'set contains any', values: ['pilot'] };
  const flag = {
    key: 'new-look',
    variants: { on: { key: 'on' }, off: { key: 'off' } },
    segments: [{ conditions: [[inCohort]], variant: 'on' }, { variant: 'off' }],
  };
  const flags = createServer((_request, response) => response.end(JSON.stringify([flag])));
  await once(flags.listen(0, '127.0.0.1'), 'listening');
  const serverUrl = `http://127.0.0.1:${flags.address().port}`;
  const sdk = new LocalEvaluationClient('deployment', {
    serverUrl,
    streamServerUrl: serverUrl,
    cohortSyncConfig: { apiKey: 'api', secretKey: 'secret', cohortServerUrl: serve.url },
  });
  onTestFinished(() => {
    sdk.stop();
    flags.close();
  });
  const whoIsOn = () =>
    ['ann', 'bob', '007'].filter((id) => sdk.evaluateV2({ user_id: id })['new-look'].key === 'on');
  // What its timer does, at most once a minute.
  const poll = () => sdk.cohortUpdater.update();

  await site.sync('pilot', ['ann', '007']);
  await sdk.start();
  expect(whoIsOn()).toEqual(['ann', '007']);

  await site.sync('pilot', ['bob', '007']);
  await poll();
  expect(whoIsOn()).toEqual(['bob', '007']);

  await site.run({ cohort: 'pilot', action: 'rollback' });
  await poll();
  expect(whoIsOn()).toEqual(['ann', '007']);
});

test('a download that waits for its reader keeps its version or breaks, and outlasts SIGTERM', async () => {
  await using server = await startServer();
  const big = new Site(server);
  // Far more than the sockets between the two processes hold, and more than serve keeps for sharing.
  const members = ids(0, 44_000).map((id) => id.padEnd(1000, '.'));
  await big.sync('big', members);
  const { lastModified } = await big.record('big');
  await using own = await startServe(big.args);
  const [kept, rebuilt, broken] = await Promise.all(
    [1, 2, 3].map(() => own.open('/sdk/v1/cohort/big', BASIC)),
  );

  await big.sync('big', members.slice(1));
  own.child.kill('SIGTERM');
  const body = await json(kept);
  expect(body).toMatchObject({ lastModified, size: members.length });
  expect(body.memberIds.sort().join() === sorted(members).join()).toBe(true);
  await expect(own.request('/health')).rejects.toThrow('ECONNREFUSED');

  // Once the version is unlinked, the rest of it is worked out from the changes since.
  await big.gc({ settings: { keepPrevious: 0 } });
  expect((await json(rebuilt)).memberIds.sort().join() === sorted(members).join()).toBe(true);

  await big.sync('big', members.slice(2), { settings: { keepChanges: 0 } });
  await expect(broken.toArray()).rejects.toThrow('aborted');
  expect(await own.result).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('incomplete') });
});

test('a fleet shares one reading of a cohort, and each client gets all of it', async () => {
  await using server = await startServer();
  const fleet = new Site(server);
  // Several pieces, with a repeated row.
  const members = ids(0, 5000).map((id) => id.padEnd(100, '"'));
  await fleet.sync('big', [...members, members[0]]);
  await using own = await startServe(fleet.args);
  await server.client.config('RESETSTAT');

  const zipped = { ...BASIC, 'accept-encoding': 'gzip' };
  const answers = await Promise.all(ids(0, 30).map(() => own.request('/sdk/v1/cohort/big', zipped)));

  expect(await server.client.info('commandstats')).toContain('cmdstat_sscan:calls=256,');
  expect(new Set(answers.map(({ bytes }) => bytes.toString('base64'))).size).toBe(1);
  expect(JSON.parse(gunzipSync(answers[0].bytes)).memberIds.sort()).toEqual(sorted(members));
  // One gzip member: its deflate stream alone holds the whole body.
  expect(inflateRawSync(answers[0].bytes.subarray(10)).equals(gunzipSync(answers[0].bytes))).toBe(true);
});

test('while Redis is away or silent the answer is 503, and then it recovers', async () => {
  await using server = await startServer();
  await server.kill();
  await using own = await startServe(['--redis', server.url]);
  const statuses = async () => {
    const answers = await Promise.all([
      own.request('/sdk/v2/memberships/User/ann', DEPLOYMENT),
      own.request('/sdk/v1/cohort/beta', BASIC),
      own.request('/health'),
    ]);
    return answers.map(({ status }) => status);
  };

  expect(await statuses()).toEqual([503, 503, 503]);
  await server.restart();
  expect(await statuses()).toEqual([503, 503, 200]);
  await new Site(server, 'cs').sync('other', ['bob']);
  expect(await statuses()).toEqual([200, 404, 200]);
  server.freeze();
  expect(await statuses()).toEqual([503, 503, 503]);
  server.thaw();
  expect(await statuses()).toEqual([200, 404, 200]);
});

test('a read-only user is enough, and a route with half its keys lets nobody in', async () => {
  for (const { client } of cluster.nodes)
    await client.acl('SETUSER', 'reader', 'on', '>pw', '~*', '+@read', '+cluster|slots');
  const url = `redis://reader:pw@127.0.0.1:${cluster.nodes[0].port}`;
  await using own = await startServe(['--redis', url, '--prefix', site.prefix], {
    ...KEYS,
    COHORT_SYNC_SECRET_KEY: '',
  });

  expect((await own.request('/sdk/v2/memberships/User/007', DEPLOYMENT)).text).toContain('bond');
  const noSecret = { authorization: `Basic ${btoa('api:')}` };
  expect(await own.request('/sdk/v1/cohort/beta', noSecret)).toMatchObject({ status: 401 });
  await own.printed(/Nobody can download/);
});

test('a port that is taken is named', async () => {
  const { exitCode, stderr } = await runCli(['serve', '--port', new URL(serve.url).port, ...site.args]);
  expect({ exitCode, stderr }).toEqual({ exitCode: 1, stderr: expect.stringContaining('EADDRINUSE') });
});

test.each([
  ['its own index', [], /^$/],
  ['another prefix', ['--prefix', 'typo'], /No cohort .* "typo"/],
  ["the proxy's index", ['--amplitude-project', '7'], /Leave out --amplitude-project/],
])('started on %s, it warns only if no cohort is there', async (_index, args, warning) => {
  const own = await startServe([...site.args, ...args]);
  await own.stop();
  expect((await own.result).stderr).toMatch(warning);
});

// Last, as it leaves the cluster a shard short.
test("a lost shard's ids get 503, never an empty list", async () => {
  const lost = await cluster.primaryFor(`${site.prefix}:m:User:007`);
  await lost.kill();
  expect(await serve.request('/sdk/v2/memberships/User/007', DEPLOYMENT)).toMatchObject({ status: 503 });
});
