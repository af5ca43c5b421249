import { existsSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { builtCommand } from '../../scripts/programs.js';
import { type Server, startCluster, startServer, until } from '../../scripts/servers/index.js';
import { runCli, spawnCli } from '../support/cli.js';
import { start } from '../support/process.js';
import { ids, Site, sorted } from '../support/site.js';

let server: Server;
beforeAll(async () => {
  server = await startServer({ password: 'hunter2' });
});
afterAll(() => server.stop());

function commandOn(site: Site) {
  const run = (...args: string[]) => runCli([...args, ...site.args]);
  const json = async (...args: string[]) => JSON.parse((await run(...args, '--json')).stdout);
  return { run, json };
}

test('sync, memberships, status and export', async () => {
  const site = new Site(server);
  const { run, json } = commandOn(site);

  expect(await run('sync', 'beta', site.file(ids(0, 1500)))).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/^beta: promoted, 1,500 members, 1,500 added, 0 removed \(\d+\.\d s\)\n/),
    stderr: expect.stringContaining('Applying'),
  });
  expect(await json('sync', 'beta', site.file(ids(2, 1501)))).toMatchObject({
    outcome: 'promoted',
    size: 1501,
    added: 3,
    removed: 2,
  });

  expect((await run('memberships', 'user-2')).stdout).toBe('beta\n');
  expect(await json('memberships', 'user-1')).toEqual([]);
  expect(await json('status')).toMatchObject([{ cohort: 'beta', state: 'live', size: 1501 }]);
  expect((await run('export', 'beta')).stdout.trimEnd().split('\n').sort()).toEqual(sorted(ids(2, 1501)));
  expect((await json('export', 'beta')).sort()).toEqual(sorted(ids(2, 1501)));
});

test.runIf(existsSync('/dev/full'))('an export to a full disk fails with one line', async () => {
  const site = new Site(server);
  await site.sync('a', ids(0, 10));
  const command = [process.execPath, builtCommand, 'export', 'a', ...site.args];

  expect(await start('sh', ['-c', '"$@" >/dev/full', 'sh', ...command]).result).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/^error: The output is incomplete.*ENOSPC.*\n$/),
  });
});

test('a held version exits with 3 and names the way on, and drift exits with 1', async () => {
  const site = new Site(server);
  const { run, json } = commandOn(site);
  await site.sync('beta', ids(0, 1000));
  const shrunk = site.file(ids(0, 10));

  const held = await run('sync', 'beta', shrunk, '--json');
  expect(held.exitCode).toBe(3);
  expect(JSON.parse(held.stdout)).toMatchObject({ outcome: 'held', size: 10, added: 0, removed: 990 });
  const [, digest] = /remove 990\. .*--accept (\w+), which/.exec(held.stderr)!;
  expect(await json('sync', 'beta', `${shrunk}.gone`, '--accept', digest!)).toMatchObject({
    outcome: 'promoted',
  });

  await server.client.del(`${site.prefix}:m:User:user-3`);
  expect(await run('verify', 'beta')).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining('1 missing'),
  });
  expect(await run('verify', 'beta', '--repair')).toMatchObject({ exitCode: 0 });
  expect(await site.members('beta')).toEqual(sorted(ids(0, 10)));
});

test('rollback and delete ask first, pause the cohort and say so', async () => {
  const site = new Site(server);
  const { run, json } = commandOn(site);
  await site.sync('beta', ids(0, 10));
  await site.sync('beta', ids(5, 10));

  expect(await run('delete', 'beta')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('--yes'),
  });
  expect((await run('rollback', 'beta', '--yes')).stdout).toMatch(/rolled back.*\n.*paused/);
  expect(await site.members('beta')).toEqual(sorted(ids(0, 10)));
  expect(await json('resume', 'beta')).toMatchObject({ state: 'live' });

  expect((await run('delete', 'beta', '--yes')).stdout).toMatch(/deleted, 10 removed.*\n.*paused/);
  expect(await json('gc', '--deep')).toMatchObject({ problems: [] });
  expect((await site.keys()).map((key) => key.split(':')[1])).toEqual([
    'activity',
    'cohort',
    'cohorts',
    'directory',
    ...Array(3).fill('scheme'),
  ]);
});

test('after a held refresh, rollback says that it is the live version that would go', async () => {
  const site = new Site(server);
  await site.sync('beta', ids(0, 10));
  await site.sync('beta', ids(0, 12));
  await expect(site.sync('beta', [])).rejects.toMatchObject({ name: 'VersionHeld' });

  expect(await commandOn(site).run('rollback', 'beta')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/Replace the live version .*12 members.* previous one \(10 members\)/),
  });
});

describe('a mistake gets one line, and changes nothing', () => {
  const at = (credentials: string, port: number) => ['--redis', `redis://${credentials}127.0.0.1:${port}`];

  test.each<[string, (site: Site) => string[], number, RegExp]>([
    ['a missing file', (site) => ['sync', 'a', 'absent.txt', ...site.args], 1, /absent\.txt/],
    [
      'an invalid id',
      (site) => ['sync', 'a', site.file(['ok', 'x'.repeat(1025)]), ...site.args],
      1,
      /line 2.*1,?024/,
    ],
    // The bus port is reserved, and a single server does not listen on it.
    [
      'an unreachable server',
      (site) => ['sync', 'a', site.file(['x']), ...at(':hunter2@', server.busPort)],
      1,
      /Cannot reach.*ECONNREFUSED/,
    ],
    [
      'a wrong password',
      (site) => ['sync', 'a', site.file(['x']), ...at(':hunter3@', server.port)],
      1,
      /WRONGPASS.*password/,
    ],
    [
      'a database that the server lacks',
      () => ['status', '--redis', `${server.url}/99`],
      1,
      /out of range.*database number/,
    ],
    ['no password', () => ['status', ...at('', server.port)], 1, /NOAUTH.*password/],
    ['no server named', () => ['status'], 2, /--redis/],
    [
      'a setting out of range',
      (site) => ['sync', 'a', site.file(['x']), '--concurrency', '0', ...site.args],
      2,
      /--concurrency.*1 to 40/,
    ],
    [
      'an unknown option',
      () => ['status', '--rediss=redis://:hunter2@cache'],
      2,
      /unknown option '--rediss'/,
    ],
    ['an unknown cohort', (site) => ['delete', 'b', '--yes', ...site.args], 1, /no cohort "b"/],
    [
      'another group type',
      (site) => ['sync', 'a', site.file(['x']), '--group-type', 'Org', ...site.args],
      1,
      /Delete the cohort first/,
    ],
  ])('%s', async (_mistake, args, exitCode, message) => {
    const site = new Site(server);
    await site.sync('a', ids(0, 10));
    const keys = await site.keys();

    const result = await runCli(args(site));

    expect(result).toMatchObject({ exitCode, stdout: '' });
    const lines = result.stderr.split('\n').filter((line) => line && !line.startsWith('Reading'));
    expect(lines).toEqual([expect.stringMatching(message)]);
    expect(result.stderr).not.toContain('hunter');
    expect(await site.keys()).toEqual(keys);
  });
});

test('a setting comes from the environment, unless an option gives it', async () => {
  const site = new Site(server);
  const env = { COHORT_SYNC_REDIS: server.url, COHORT_SYNC_PREFIX: site.prefix, COHORT_SYNC_MAX_SIZE: '5' };
  const sync = ['sync', 'a', site.file(ids(0, 6))];

  expect(await runCli(sync, { env })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('--max-size is 5'),
  });
  expect(await runCli([...sync, '--max-size', '6'], { env })).toMatchObject({ exitCode: 0 });
  expect(await site.members('a')).toHaveLength(6);
});

test('Ctrl-C gives the leases back and says what state the cohort is in', async () => {
  const site = new Site(server);
  const sync = spawnCli([
    'sync',
    'a',
    site.file(ids(0, 200_000)),
    '--pipeline-size',
    '1',
    '--lease',
    '3600',
    ...site.args,
  ]);
  await until('the index is being written', async () => (await site.keys('m:')).length > 0);

  sync.child.kill('SIGINT');

  expect(await sync.result).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/a: failed\n[^]*part way[^]*Stopped by Ctrl-C/),
  });
  const record = (await site.record('a'))!;
  expect([record.lease, record.writers, await site.keys('queue')]).toEqual([undefined, {}, []]);
  expect(await site.run({ cohort: 'a', action: 'rollback' })).toMatchObject({ size: 0 });
  expect(await site.keys('m:')).toEqual([]);
});

test('a fault that fails every worker is not reported by each', async () => {
  await using own = await startServer();
  const site = new Site(own);
  const slowly = ['--concurrency', '8', '--partitions', '8', '--max-writes-per-second', '80'];
  const sync = spawnCli(['sync', 'a', site.file(ids(0, 4000)), ...slowly, ...site.args]);
  const writerLeases = async () => Object.keys((await site.record('a'))?.writers ?? {});
  await until('every worker is writing', async () => (await writerLeases()).length === 8);
  const first = await writerLeases();

  await own.client.client('KILL', 'TYPE', 'normal');
  await until(
    'every worker has started again',
    async () => (await writerLeases()).filter((id) => !first.includes(id)).length >= 8,
  );
  sync.child.kill('SIGINT');

  const retries = (await sync.result).stderr.split('\n').filter((line) => line.startsWith('retrying'));
  expect(retries).not.toEqual([]);
  expect(retries).toEqual([...new Set(retries)]);
});

test('a cluster that needs TLS, a user and a password', async () => {
  await using cluster = await startCluster({ tls: true, user: 'sync', password: 'p@ss word' });
  const site = new Site(cluster);
  const sync = ['sync', 'a', site.file(ids(0, 500)), ...site.args];

  expect(await runCli(sync)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('NODE_EXTRA_CA_CERTS'),
  });
  expect(await runCli(sync, { env: { NODE_EXTRA_CA_CERTS: cluster.caFile } })).toMatchObject({ exitCode: 0 });
  expect(await site.members('a')).toEqual(sorted(ids(0, 500)));
});
