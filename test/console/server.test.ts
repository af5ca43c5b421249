import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { INPUTS } from '../../lib/surfaces/console/protocol.js';
import { Reading } from '../../lib/surfaces/console/readings.js';
import { startServer, temporaryFolder, until } from '../../scripts/servers/index.js';
import { runCli, spawnCli } from '../support/cli.js';
import { ids, Site } from '../support/site.js';
import { act, loggedIn, openConsole, post } from './support.js';

const server = await startServer();
afterAll(() => server.stop());

const actionsOn = (cohort) => [
  ...['pauseAll', 'resumeAll'].map((kind) => ({ kind })),
  ...['refresh', 'preview', 'pause', 'resume'].map((kind) => ({ kind, cohort })),
  { kind: 'approve', cohort, accept: '0'.repeat(16), ifVersion: 0 },
  { kind: 'rollback', cohort, ifVersion: 0 },
  { kind: 'pin', cohort, ids: ['x'], pin: 'in' },
  { kind: 'unpin', cohort, id: 'x', isStored: false },
  { kind: 'download', cohort, forSpreadsheet: false },
];

test('nothing is answered without a session, and a key is no session', async () => {
  const { url } = await openConsole(server);
  for (const name of Object.keys(INPUTS)) {
    expect((await post(url, name, {})).code).toBe(401);
    expect((await post(url, name, {}, { Authorization: 'Bearer olga' })).code).toBe(401);
  }
  const call = await loggedIn(url, 'olga');
  expect((await call('viewer')).body).toMatchObject({ name: 'olga', mayOperate: true });
  await call('logOut');
  expect((await call('viewer')).code).toBe(401);
});

test('a key of another role does not log in, and ten wrong keys shut the door for a while', async () => {
  const { url } = await openConsole(server);
  const call = await loggedIn(url, 'vic');
  expect((await post(url, 'logIn', { key: 'app' })).code).toBe(403);
  const tries = await Promise.all(ids(0, 12).map((key) => post(url, 'logIn', { key })));
  expect(tries.filter(({ code }) => code === 401)).toHaveLength(9);
  expect((await post(url, 'logIn', { key: 'olga' })).code).toBe(429);
  expect((await call('viewer')).code).toBe(200);
});

test('other sites, other names, forms and long bodies are refused', async () => {
  const { url } = await openConsole(server, { allowedHosts: ['Cohorts.example'] });
  const call = await loggedIn(url, 'olga');
  const codeWith = async (headers) => (await call('viewer', {}, headers)).code;
  expect(await codeWith({ Origin: url })).toBe(200);
  expect(await codeWith({ Origin: 'http://127.0.0.1:1' })).toBe(403);
  expect(await codeWith({ Origin: 'null' })).toBe(403);
  expect(await codeWith({ 'Sec-Fetch-Site': 'same-site' })).toBe(403);
  expect(await codeWith({ 'Content-Type': 'text/plain' })).toBe(403);

  const codeAs = async (host) =>
    (await once(get(url, { headers: { host } }), 'response'))[0].resume().statusCode;
  const hosts = ['localhost:1', '[::1]', 'cohorts.example', 'other.example'];
  expect(await Promise.all(hosts.map(codeAs))).toEqual([200, 200, 200, 403]);
  expect((await fetch(url)).headers.get('content-security-policy')).toContain("default-src 'none'");
  expect((await call('viewer', { text: 'x'.repeat(1_000_001) })).code).toBe(413);
});

test('a view key takes no action, and nobody takes one without a reason', async () => {
  const { url, log } = await openConsole(server);
  const [viewer, operator] = [await loggedIn(url, 'vic'), await loggedIn(url, 'olga')];
  for (const action of actionsOn('a')) {
    expect((await act(viewer, action)).code).toBe(403);
    expect((await operator('act', { action, reason: ' ' })).code).toBe(400);
  }
  expect(log).toEqual([]);
});

test("a key's scope holds in every answer, and for every action", async () => {
  const { url, client } = await openConsole(server);
  await client.sync('secret', ids(0, 20), { owner: 'secret team' });
  await client.sync('growth-a', ids(10, 20));
  await client.sync('growth-b', { allOf: ['growth-a', 'secret'] });
  await client.sync('secret-too', { allOf: ['growth-a'] });
  const call = await loggedIn(url, 'growth');

  for (const name of ['status', 'samples', 'series', 'history', 'pins', 'activity'])
    expect((await call(name, { cohort: 'secret', digest: '0'.repeat(16) })).code).toBe(403);
  for (const name of ['trends', 'overlap'])
    expect((await call(name, { cohorts: ['growth-a', 'secret'] })).code).toBe(403);
  for (const action of actionsOn('secret')) expect((await act(call, action)).code).toBe(403);

  const ofCohorts = ['status', 'history', 'activity'].flatMap((name) =>
    ['growth-a', 'growth-b'].map((cohort) => call(name, { cohort })),
  );
  const answers = await Promise.all([
    call('cohorts'),
    call('person', { id: 'user-15' }),
    call('activity'),
    ...ofCohorts,
  ]);
  expect(answers.filter(({ code }) => code !== 200)).toEqual([]);
  expect(JSON.stringify(answers)).not.toContain('secret');
  expect(answers[0].body.whole).toBeUndefined();
  await expect
    .poll(async () => (await call('cohorts')).body, { timeout: 30_000 })
    .toMatchObject({ counts: { all: 2 }, members: 30 });
  expect(JSON.stringify(await call('cohorts'))).not.toContain('secret');
  expect(answers[1].body.map(({ cohort }) => cohort)).toEqual(['growth-a', 'growth-b']);
});

test("an action's result names no dependant outside the key's scope, and its log no member", async () => {
  const { url, site, client, log } = await openConsole(server);
  for (const cohort of ['growth-a', 'lost']) await client.sync(cohort, ids(0, 5));
  for (const cohort of ['growth-b', 'secret']) await client.sync(cohort, { allOf: ['growth-a'] });
  await client.sync('secret-too', { anyOf: ['growth-a', 'lost'] });
  await server.client.unlink(await site.keys('bucket:lost:'));
  const action = { kind: 'pin', cohort: 'growth-a', ids: ['user-1'], pin: 'out' };
  const { body } = await act(await loggedIn(url, 'growth'), action, 'user-1 has asked');
  expect(body.result).toMatchObject({
    followed: [{ cohort: 'growth-b' }],
    notFollowed: [expect.any(String)],
  });
  expect(JSON.stringify(body)).not.toContain('secret');
  expect(log).toEqual(['pin "growth-a" by "growth"']);
});

test('a hashed id is unpinned from the list of pins, and a download is given once', async () => {
  process.env.CONSOLE_TEST_KEY = 'a key that is long enough for hashing ids';
  const { url, client } = await openConsole(server, { clientOptions: { hashKey: 'env:CONSOLE_TEST_KEY' } });
  await client.sync('a', ['ann']);
  await client.add('a', ['bob']);
  const call = await loggedIn(url, 'olga');
  const [{ id }] = (await call('pins', { cohort: 'a' })).body.rows;
  const unpinned = await act(call, { kind: 'unpin', cohort: 'a', id, isStored: true });
  expect(unpinned.body.result).toMatchObject({ size: 1, removed: 1 });

  const { download } = (await act(call, { kind: 'download', cohort: 'a', forSpreadsheet: false })).body;
  expect(await (await fetch(url + download)).text()).toMatch(/^hashed_id_\w+\n\S+\n$/);
  expect((await fetch(url + download)).status).toBe(404);
});

test('many pages make one reading of Redis', async () => {
  const { url, client } = await openConsole(server, { liveMs: 60_000 });
  await client.sync('a', ['ann']);
  const call = await loggedIn(url, 'vic');
  const look = () =>
    Promise.all(['cohorts', 'status', 'history', 'pins'].map((name) => call(name, { cohort: 'a' })));
  const commands = async () => Number(/total_commands_processed:(\d+)/.exec(await server.client.info())[1]);
  await look();
  const before = await commands();
  const answers = await Promise.all(Array.from({ length: 10 }, look));
  expect(answers.flat().filter(({ code }) => code !== 200)).toEqual([]);
  expect((await commands()) - before).toBe(1);
});

test('a slow reading gives way to the one before, but a failed one does not', async () => {
  const reads = [async () => 'first', () => new Promise(() => {}), () => Promise.reject(new Error('away'))];
  const reading = new Reading(() => reads.shift()(), 60_000);
  await reading.get();
  reading.expire();
  expect((await reading.getPromptly()).value).toBe('first');
  reading.expire();
  await expect(reading.getPromptly()).rejects.toThrow('away');
});

test('the command stays on loopback without keys, and shuts out a key that leaves its config', async () => {
  const { args } = new Site(server);
  const cwd = temporaryFolder();
  const refused = await runCli(['console', '--host', '0.0.0.0', ...args], { cwd });
  expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('role view or operate') });

  const configure = (keys) =>
    writeFileSync(join(cwd, 'cohort-sync.config.json'), JSON.stringify({ cohorts: [], keys }));
  configure([{ name: 'support', secret: 'env:SUPPORT_KEY', role: 'view' }]);
  const running = spawnCli(['console', ...args], { cwd, env: { SUPPORT_KEY: 'the key of support' } });
  onTestFinished(() => void running.child.kill('SIGKILL'));
  const [, url] = await running.printed(/is at (\S+)\n/);
  expect(url).not.toContain('token');
  const call = await loggedIn(url, 'the key of support');
  expect((await call('cohorts')).code).toBe(200);

  configure([]);
  await until('the session ends', async () => (await call('cohorts')).code === 401);
  running.child.kill('SIGTERM');
  expect((await running.result).exitCode).toBe(0);
});
