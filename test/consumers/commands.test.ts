import { writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { setPaused } from '../../lib/pausing/pause.js';
import { type Cluster, type Server, startCluster, startServer, until } from '../../scripts/servers/index.js';
import { runCli, spawnCli } from '../support/cli.js';
import { ids, Site, sorted } from '../support/site.js';

let server: Server;
let cluster: Cluster;
beforeAll(async () => {
  [server, cluster] = await Promise.all([startServer(), startCluster({ tls: true, password: 'p@ss' })]);
});
afterAll(() => Promise.all([server.stop(), cluster.stop()]));

async function started(args: string[], options?) {
  const running = spawnCli(args, options);
  onTestFinished(() => void running.child.kill('SIGKILL'));
  await running.printed(/has joined/);
  const stop = () => {
    running.child.kill('SIGINT');
    return running.result;
  };
  return { ...running, stop };
}

test('consume prints what publish sends, and consumers shows it, on a cluster with TLS', async () => {
  const { args } = new Site(cluster);
  const env = { NODE_EXTRA_CA_CERTS: cluster.caFile };
  const consumer = await started(['consume', 'orders', '--group', 'g', ...args], { env });
  const given = ['{"message_id": "a",  "é": 1.0}', '{\n"message_id": "b"\r\n}\n'];
  const [published, listed] = await Promise.all([
    runCli(['publish', 'orders', ...given, '--rate', '4', '--json', ...args], { env }),
    runCli(['consumers', ...args], { env }),
  ]);
  await consumer.printed(/"b"/);

  expect(JSON.parse(published.stdout).sent).toBe(2);
  expect(JSON.parse(published.stdout).seconds).toBeGreaterThan(0.24);
  expect(listed.stdout).toMatch(/^"g" on "orders": \S+, 256 slots, [\d.]+\/s/);
  expect(await consumer.stop()).toMatchObject({
    exitCode: 0,
    stdout: `${given[0]}\n{ "message_id": "b"  }\n`,
  });
});

test('--exec gives the message to a command, as data, and its failure makes a dead letter', async () => {
  const { args } = new Site(server);
  const exec = 'test "$COHORT_SYNC_MESSAGE_ID" != bad || exit 7; cat; echo';
  const consumer = await started(['consume', 'c', '--group', 'g', '--exec', exec, '--retries', '1', ...args]);
  const good = '{"message_id":"$(echo no); `x`"}';
  await runCli(['publish', 'c', ...args], { input: `\uFEFF${good}\r\n\r\n{"message_id":"bad"}\r\n` });
  await consumer.printed(/dead-letters: "The command ended with exit code 7/);
  expect(await consumer.stop()).toMatchObject({ exitCode: 0, stdout: `${good}\n` });
});

test.each([
  ['a command', 'echo started; exec sleep 60'],
  ['a command that ignores SIGTERM', 'trap "" TERM; echo started; sleep 60; true'],
  ['a grandchild that ignores SIGTERM', `sh -c 'trap "" TERM; echo started; sleep 60; true' & wait`],
])('SIGTERM ends %s after the drain time, and its message stays for another consumer', async (_, exec) => {
  const { args, prefix } = new Site(server);
  const consume = ['consume', 'c', '--group', 'g', '--stream', '--drain', '0.2', '--retries', '0', ...args];
  await server.client.xadd(`${prefix}:stream:{c}`, '*', 'message_id', 'a');
  const consumer = await started([...consume, '--exec', exec]);
  await consumer.printed(/started/);
  consumer.child.kill('SIGTERM');

  // The output closes only once every process that has inherited it is gone.
  await until('all have ended', () => consumer.child.stdout.closed);
  expect(await consumer.result).toMatchObject({
    exitCode: 0,
    stderr: expect.stringMatching(/still running/),
  });
  expect((await server.client.xpending(`${prefix}:stream:{c}`, 'g'))[0]).toBe(1);
  expect(await server.client.exists(`${prefix}:group:{g}:dead-letters`)).toBe(0);
});

test('a command that ends within the drain time is left to finish', async () => {
  const exec = 'echo started; sleep 0.5; echo finished';
  const { args } = new Site(server);
  const consumer = await started(['consume', 'c', '--group', 'g', '--drain', '600', '--exec', exec, ...args]);
  await server.client.publish('c', '{"message_id":"a"}');
  await consumer.printed(/started/);
  expect(await consumer.stop()).toMatchObject({ exitCode: 0, stdout: 'started\nfinished\n' });
});

test('export ends quietly when its reader has gone', async () => {
  const site = new Site(server);
  await site.sync('a', ids(0, 10));
  const { child, result } = spawnCli(['export', 'a', ...site.args]);
  child.stdout.destroy();
  expect(await result).toMatchObject({ exitCode: 0, stderr: '' });
});

test('consume leaves the group when its reader has gone, and gives up on no message', async () => {
  const { args, prefix } = new Site(server);
  const consumer = await started(['consume', 'c', '--group', 'g', '--retries', '0', ...args]);
  consumer.child.stdout.destroy();
  await server.client.publish('c', '{"message_id":"unread"}');

  expect(await consumer.result).toMatchObject({
    exitCode: 0,
    stderr: expect.stringMatching(/Stopped with 1 /),
  });
  const keys = ['consumer:ids', 'dead-letters'].map((name) => `${prefix}:group:{g}:${name}`);
  expect(await server.client.exists(keys)).toBe(0);
});

test('bridge and publish --stream fill the stream that consume --stream reads', async () => {
  const { args } = new Site(server);
  const bridge = await started(['bridge', 'c', ...args]);
  await Promise.all([
    runCli(['publish', 'c', '--count', '30', ...args]),
    runCli(['publish', 'c', '--count', '20', '--stream', ...args]),
  ]);
  expect((await bridge.stop()).exitCode).toBe(0);

  const consumer = await started(['consume', 'c', '--group', 'g', '--stream', '--json', ...args]);
  await consumer.printed(/^(\{.*\n){50}/);
  const lines = (await consumer.stop()).stdout.trim().split('\n');
  expect(new Set(lines.map((line) => JSON.parse(line).id)).size).toBe(50);
});

test('listen refreshes a cohort of the config file, and respects a pause', async () => {
  const site = new Site(server);
  const file = site.file(ids(0, 20));
  const config = join(dirname(file), 'config.json');
  writeFileSync(
    config,
    JSON.stringify({
      prefix: site.prefix,
      cohorts: [{ id: 'a', source: basename(file), groupType: 'Device' }],
    }),
  );
  const listener = await started(['listen', '--config', config, '--redis', server.url, '--lease', '3']);
  const ask = (id: number) =>
    server.client.publish(`${site.prefix}:requests`, `{"message_id":${id},"cohort":"a"}`);

  await ask(1);
  await listener.printed(/refresh of "a" ended as promoted/);
  expect(await site.members('a', 'Device')).toEqual(sorted(ids(0, 20)));
  await site.withStore((store) => setPaused(store, 'a', true));
  await ask(2);
  await listener.printed(/ended as superseded. The cohort is paused/);
  expect((await listener.stop()).exitCode).toBe(0);
});

test.each([
  [['listen', '--config', 'missing.json'], /Cannot read the cohorts from missing.json/],
  [['consume', 'c', '--group', 'g', '--exec', ''], /--exec is empty/],
  [['consume', 'c', '--group', 'g', '--replicas', '0'], /--replicas is not valid/],
  [['publish', 'c', '{}', '--count', '2'], /not both/],
])('%j is wrong usage', async (args, message) => {
  expect(await runCli([...args, '--redis', server.url])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(message),
  });
});
