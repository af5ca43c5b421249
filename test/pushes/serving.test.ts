// Pushes as a sender and an operator meet them: through the built command, on Lambda, and across a failover.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { pushHandler } from '../../lib/surfaces/lambda/push.js';
import { localHost } from '../../lib/surfaces/local/host.js';
import { startCluster, startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { untilHeldUp } from '../faults/support/servers.js';
import { BASIC, DEPLOYMENT, httpApiEvent, KEYS, startServe } from '../reader/support.js';
import { serve } from '../remote/deployment.js';
import { runCli, spawnCli } from '../support/cli.js';
import { skipAhead } from '../support/clock.js';
import { ids, Site, sorted } from '../support/site.js';
import { amplitudeBatch, BEARER, Desk } from './support.js';

const PUSH_KEYS = { ...KEYS, COHORT_SYNC_PUSH_KEYS: 'push-key' };
const PATIENCE = { timeout: 60_000 };

const server = await startServer();
afterAll(() => server.stop());

async function post(url, body, headers = BEARER) {
  return (await fetch(url, { method: 'POST', body: JSON.stringify(body), headers })).status;
}

test('the routes are off without push keys, and a key for reading cannot write', async () => {
  const site = new Site(server);
  await using reading = await startServe(site.args);
  await using writing = await startServe(site.args, PUSH_KEYS);
  const change = ({ url }, headers) => post(`${url}/v1/cohorts/a/changes`, { add: ['ann'] }, headers);

  expect(await change(reading, BEARER)).toBe(404);
  for (const headers of [BASIC, DEPLOYMENT, { authorization: 'Bearer secret' }])
    expect(await change(writing, headers)).toBe(401);
  expect(await site.keys()).toEqual([]);
});

test('run applies all that a killed server acknowledged, and no body is logged', async () => {
  const site = new Site(server);
  await using first = await startServe([...site.args, '--lease', '1'], PUSH_KEYS);
  const acknowledged: string[] = [];
  const send = async (sender) => {
    for (let batch = sender; ; batch += 4) {
      const users = ids(batch * 50, 50);
      expect(
        await post(`${first.url}/v1/webhooks/amplitude`, amplitudeBatch(true, 0, `m${batch}`, users)),
      ).toBe(200);
      if (acknowledged.push(...users) >= 1000) first.child.kill('SIGKILL');
    }
  };
  const endings = await Promise.allSettled([0, 1, 2, 3].map(send));
  expect(endings).toMatchObject(Array(4).fill({ reason: { message: 'fetch failed' } }));
  expect((await site.status('a')).inbox.waiting).toBeGreaterThan(0);

  const cwd = temporaryFolder();
  const config = {
    prefix: site.prefix,
    cohorts: [],
    settings: { lease: 1 },
    webhooks: { cohorts: { x7: 'a' } },
  };
  writeFileSync(join(cwd, 'cohort-sync.config.json'), JSON.stringify(config));
  const run = spawnCli(['run', '--port', '0', '--redis', server.url], { cwd, env: PUSH_KEYS });
  onTestFinished(() => void run.child.kill('SIGKILL'));
  const [, url] = await run.printed(/Listening on (\S+)/);
  await expect.poll(() => site.members('a'), PATIENCE).toEqual(expect.arrayContaining(acknowledged));

  await post(`${url}/v1/webhooks/amplitude`, amplitudeBatch(false, 60, 'exit', ids(0, 5000), 'x7'));
  await expect.poll(() => site.members('a'), PATIENCE).toEqual([]);
  run.child.kill('SIGTERM');
  const logs = await Promise.all([first.result, run.result]);
  expect(logs[1].exitCode).toBe(0);
  expect(JSON.stringify(logs)).not.toMatch(/private|user-\d/);
});

test('while Redis is down the answer is 503, and afterwards pushes are taken again', async () => {
  await using own = await startServer();
  using desk = new Desk(own);
  await desk.plain({ add: ['ann'] });
  await own.kill();

  expect(await desk.mixpanel('add_members', 's', 1, 1, ['bob'])).toMatchObject({
    status: 503,
    body: { status: 'failure' },
  });

  await own.restart();
  expect(await desk.mixpanel('add_members', 's', 1, 1, ['bob'])).toMatchObject({ status: 200 });
});

test('a push that a replica lacks is not acknowledged, and counts once when it is sent again', async () => {
  await using cluster = await startCluster({ shards: 2, replicas: 1 });
  using desk = new Desk(cluster);
  const primary = await cluster.primaryFor(`${desk.site.prefix}:inbox:a`);
  desk.site.location.endpoint.port = cluster.nodes.at(-1).port;
  await desk.amplitude(true, 0, 'first', ['ann']);
  await cluster.lagReplica(primary);

  const answer = desk.amplitude(true, 0, 'second', ['bob']);
  await untilHeldUp(primary, answer);
  // After a quick failure the receiver tries again, and the new primary might take that.
  skipAhead(1000);
  await cluster.failOver(primary);

  expect(await answer).toMatchObject({ status: 503 });
  await expect
    .poll(async () => (await desk.amplitude(true, 0, 'second', ['bob'])).status, PATIENCE)
    .toBe(200);
  expect((await desk.site.status('a')).inbox).toMatchObject({ waiting: 2 });
  await desk.site.run({ cohort: 'a', action: 'reconcile' });
  expect(await desk.site.members('a')).toEqual(['ann', 'bob']);
});

test('on Lambda, a push starts one execution that holds no id, and another try follows a failed start', async () => {
  const site = new Site(server);
  const inputs: string[] = [];
  const stepFunctions = await serve((_operation, body) =>
    inputs.push(JSON.parse(body).input) === 1
      ? { status: 400, body: { __type: 'AccessDeniedException' } }
      : { body: { executionArn: 'arn', startDate: 0 } },
  );
  onTestFinished(() => {
    stepFunctions.stop();
    vi.unstubAllEnvs();
  });
  vi.stubEnv('AWS_ENDPOINT_URL', stepFunctions.url);
  vi.stubEnv('TEST_API_KEYS', '{"pushKeys": "push-key"}');
  const handler = pushHandler(localHost({ location: site.location }), {
    secrets: { unnamed: 'env:TEST_API_KEYS' },
    stateMachineArn: 'arn:aws:states:us-east-1:123456789012:stateMachine:Refresh',
    webhooks: {},
  });

  for (const id of ['ann', 'bob', 'cy']) {
    const event = httpApiEvent('/v1/cohorts/100% Zoë?/a/changes/changes', BEARER);
    event.requestContext.http.method = 'POST';
    expect(await handler({ ...event, body: JSON.stringify({ add: [id] }) })).toMatchObject({
      statusCode: 202,
    });
  }

  const request = { cohort: '100% Zoë?/a/changes', action: 'reconcile', automatic: true };
  expect(inputs.map((input) => JSON.parse(input))).toEqual([request, request]);
  await site.run(request);
  expect(await site.members(request.cohort)).toEqual(['ann', 'bob', 'cy']);
});

test('apply takes files and standard input, and status shows what waits', async () => {
  const site = new Site(server);
  const cli = (args, input?) => runCli([...site.args, ...args], { input });
  const created = await cli(['apply', 'a', '--add', site.file(ids(0, 5)), '--json']);
  expect(JSON.parse(created.stdout)).toMatchObject({ action: 'apply', outcome: 'promoted', size: 5 });
  await cli(['apply', 'a', '--add', '-', '--remove', site.file(ids(0, 2))], 'user_id\nann\n');
  expect(await site.members('a')).toEqual(sorted(['ann', ...ids(2, 3)]));

  await cli(['pause', 'a']);
  expect((await cli(['apply', 'a', '--add', '-'], 'bob\n')).stdout).toContain('until it is resumed');
  expect((await cli(['status', 'a'])).stdout).toMatch(/1 waiting/);
  await cli(['resume', 'a']);
  expect(await site.members('a')).toContain('bob');
});
