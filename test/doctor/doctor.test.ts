import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { accessString } from '../../lib/contract/access.js';
import { parseRedisUrl } from '../../lib/redis/endpoint.js';
import { examineRedis } from '../../lib/surfaces/doctor/redis.js';
import { serverProgram } from '../../scripts/servers/engines.js';
import { startCluster, startServer, temporaryFolder, until } from '../../scripts/servers/index.js';
import { HOST, reservePorts } from '../../scripts/servers/ports.js';
import { untilInSync } from '../../scripts/servers/replication.js';
import { runCli } from '../support/cli.js';
import { testedEngines } from '../support/engines.js';
import { start } from '../support/process.js';
import { ids, Site } from '../support/site.js';

const endpointOf = (url, user?) => ({
  ...parseRedisUrl(url),
  ...(user && { username: user, password: 'pw' }),
});

/** What is not well, as `{ check: 'status: detail' }`. The round trip depends on the machine's load, and there is no vault here. */
async function problemsOf(url, writer?, reader?) {
  const location = { endpoint: endpointOf(url, writer), prefix: 'cs' };
  const findings = await examineRedis(location, reader && endpointOf(url, reader));
  return Object.fromEntries(
    findings
      .filter(
        ({ check, status }) =>
          status === 'failed' || (status === 'warning' && !['round trip', 'vault'].includes(check)),
      )
      .map(({ check, status, detail }) => [check, `${status}: ${detail}`]),
  );
}

const addUser = ({ client }, name, rules) => client.acl('SETUSER', name, '>pw', ...rules.split(' '));

async function replicaOf(primary, engine) {
  const replica = await startServer({ engine, args: ['--replicaof', HOST, String(primary.port)] });
  onTestFinished(() => replica.stop());
  await untilInSync(primary, replica);
  return replica;
}

/** `doctor` fails this check alone, and `sync` fails without retrying, both with this advice. */
async function expectAdvice(url, check, advice) {
  expect(await problemsOf(url)).toEqual({ [check]: expect.stringMatching(advice) });
  const { exitCode, stderr } = await runCli(['sync', 'a', '-', '--redis', url], { input: 'ann\n' });
  expect(stderr).toMatch(advice);
  expect(stderr).not.toContain('retrying');
  expect(exitCode).toBe(1);
}

describe.each(testedEngines)('on %s', (engine) => {
  test("a cluster with the construct's users is well, and is left as it was", async () => {
    await using cluster = await startCluster({ engine, shards: 2, replicas: 1 });
    await new Site(cluster, 'cs').sync('a', ids(0, 20));
    for (const node of cluster.nodes) {
      for (const user of ['read', 'write']) await addUser(node, user, accessString(user, 'cs'));
    }
    const lastingKeys = async () =>
      (await Promise.all(cluster.nodes.slice(0, 2).map(({ client }) => client.keys('*'))))
        .flat()
        .filter((key) => !/^cs:touch:{\w+}$/.test(key))
        .sort();
    const before = await lastingKeys();
    for (const { client } of cluster.nodes) await client.config('RESETSTAT');

    // Any node's URL will do, a replica's too.
    expect(await problemsOf(cluster.nodes.at(-1).url, 'write', 'read')).toEqual({});

    expect(await lastingKeys()).toEqual(before);
    for (const { client } of cluster.nodes) {
      expect(await client.acl('LOG')).toEqual([]);
      expect(await client.info('commandstats')).not.toContain('cmdstat_publish');
    }

    await addUser(cluster.nodes[1], 'write', '-persist');
    expect(await problemsOf(cluster.url, 'write')).toEqual({
      commands: expect.stringContaining(`${cluster.nodes[1].port} refuses PERSIST to`),
    });
  });

  test('what a user may not send is named, with the rules that it needs', async () => {
    await using server = await startServer({ engine });
    await addUser(server, 'write', `${accessString('write', 'cs')} -eval -sscan resetchannels`);
    await addUser(server, 'read', accessString('read', 'other'));
    await addUser(server, 'deaf', `${accessString('read', 'cs')} -subscribe`);

    expect(await problemsOf(server.url, 'write', 'read')).toEqual({
      commands: expect.stringMatching(/^failed: .* refuses EVAL, SSCAN, PUBLISH, SUBSCRIBE .*&cs:\* -@all/),
      reader: expect.stringContaining(accessString('read', 'cs')),
    });
    expect(await problemsOf(server.url, 'deaf')).toEqual({
      writes: expect.stringContaining(accessString('write', 'cs')),
      reader: expect.stringMatching(/^warning: .*\+subscribe/),
    });
    expect(await problemsOf(server.url, undefined, 'nobody')).toEqual({
      reader: expect.stringContaining('refused the credentials'),
    });
  });

  test('a Sentinel is named, with the primary that it watches', async () => {
    await using server = await startServer({ engine });
    const ports = await reservePorts();
    const cwd = temporaryFolder();
    const config = [`bind ${HOST}`, `port ${ports.port}`, `sentinel monitor main ${HOST} ${server.port} 1`];
    writeFileSync(join(cwd, 'sentinel.conf'), config.join('\n'));
    const sentinel = start(serverProgram(engine), ['sentinel.conf', '--sentinel'], { cwd });
    onTestFinished(() => {
      sentinel.child.kill('SIGKILL');
      ports.release();
    });
    await sentinel.printed(/\+monitor/);

    const advice = new RegExp(`is a Sentinel.*watches ${HOST}:${server.port}`);
    await expectAdvice(`redis://${HOST}:${ports.port}/1`, 'login', advice);
  });

  test("a replica's URL is named, and still does for reading", async () => {
    await using primary = await startServer({ engine });
    await new Site(primary, 'cs').sync('a', ['ann']);
    const { url } = await replicaOf(primary, engine);

    await expectAdvice(url, 'writes', new RegExp(`is a replica of ${HOST}:${primary.port}.*primary's URL`));
    expect((await runCli(['memberships', 'ann', '--redis', url])).stdout).toBe('a\n');
  });

  test('a failing save is named', async () => {
    const folder = join(temporaryFolder(), 'data');
    mkdirSync(folder);
    await using server = await startServer({ engine, args: ['--dir', folder, '--save', '3600 1'] });
    rmSync(folder, { recursive: true });
    await server.client.bgsave();
    await until('the save fails', async () => (await server.client.info()).includes('bgsave_status:err'));

    await expectAdvice(server.url, 'writes', /cannot save to its disk \(MISCONF\).*full disk/);
  });

  test('a server without WAIT is named, and fails once it has a replica', async () => {
    await using server = await startServer({ engine, args: ['--rename-command', 'WAIT', ''] });
    expect(await problemsOf(server.url)).toEqual({ WAIT: expect.stringMatching(/^warning: .*has no WAIT/) });

    await replicaOf(server, engine);
    await expectAdvice(server.url, 'WAIT', /has no WAIT command.*not Serverless/);
  });
});

test('eviction and a lack of memory are found', async () => {
  await using server = await startServer({ args: ['--maxmemory-policy', 'volatile-lru'] });
  await server.client.setrange('ballast', 20_000_000, 'x');
  const used = Number(/used_memory:(\d+)/.exec(await server.client.info())[1]);
  await server.client.config('SET', 'maxmemory', Math.round(used * 1.1));
  expect(await problemsOf(server.url)).toEqual({
    eviction: expect.stringMatching(/^warning: .*noeviction/),
    memory: expect.stringMatching(/^warning: .*Raise maxmemory/),
  });

  await server.client.config('SET', 'maxmemory', used >> 1);
  expect(await problemsOf(server.url)).toMatchObject({
    writes: expect.stringContaining('out of memory'),
    memory: expect.stringMatching(/^failed/),
  });

  await server.client.config('SET', 'maxmemory', 0, 'maxmemory-policy', 'allkeys-lru');
  expect(await problemsOf(server.url)).toEqual({
    eviction: expect.stringMatching(/^failed: .*drops memberships/),
  });
});

test("the command tries the config file's sources, and prints no id", async () => {
  await using server = await startServer();
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, 'good.txt'), ids(0, 50_000).join('\n'));
  writeFileSync(join(cwd, 'empty.txt'), '');
  const doctor = (names, ...args) => {
    const cohorts = names.map((id) => ({ id, source: `${id}.txt` }));
    writeFileSync(join(cwd, 'cohort-sync.config.json'), JSON.stringify({ cohorts }));
    return runCli(['doctor', '--redis', server.url, ...args], { cwd });
  };

  const { stdout, exitCode } = await doctor(['good', 'missing', 'empty']);
  expect(stdout).toMatch(
    /^ok +source of "good".*\nfailed +source of "missing".*\n\w+ +source of "empty".*\n$/m,
  );
  expect(stdout).not.toMatch(/user-|ok +source of "empty"/);
  expect(exitCode).toBe(1);

  const well = await doctor(['good'], '--json');
  expect([well.exitCode, JSON.parse(well.stdout).healthy]).toEqual([0, true]);
  expect(await server.client.dbsize()).toBe(0);
});
