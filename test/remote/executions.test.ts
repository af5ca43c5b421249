// What moto cannot do, against a server that answers as Step Functions is documented to.
import { afterEach, expect, test } from 'vitest';
import { OUTPUTS } from '../../lib/contract/deployment.js';
import { executionName } from '../../lib/contract/execution-names.js';
import { runCli, spawnCli } from '../support/cli.js';
import { serve } from './deployment.js';

const MACHINE = 'arn:aws:states:eu-west-1:123456789012:stateMachine:Refresh';
const arnOf = (name) => `${MACHINE.replace('stateMachine', 'execution')}:${name}`;
const PROMOTED = { cohort: 'a', action: 'sync', outcome: 'promoted', size: 3, added: 1, removed: 0 };
const STARTED = new Date('2026-01-01T00:00:00.123Z');

const described = (name, fields) => ({
  body: { executionArn: arnOf(name), name, startDate: STARTED / 1000, input: '{"cohort":"a"}', ...fields },
});
const failed = (error, errorMessage) => ({
  status: 'FAILED',
  error,
  cause: JSON.stringify({ errorMessage }),
});
const refusal = (type, message) => ({ status: 400, body: { __type: type, message } });

let server;
afterEach(() => server?.stop());

async function stack(operations, statuses = []) {
  const members = [
    [OUTPUTS.stateMachine, MACHINE],
    [OUTPUTS.admin, 'admin'],
    [OUTPUTS.ingest, 'ingest'],
  ].map(
    ([name, value]) =>
      `<member><Description>${name}</Description><OutputValue>${value}</OutputValue></member>`,
  );
  server = await serve((operation, body, { url }) => {
    if (operation) return operations[operation](JSON.parse(body));
    if (url.includes('/functions/'))
      return { body: JSON.parse(body).operation === 'behind' ? { due: [], problems: [] } : statuses };
    const outputs = body.includes('StackName=Test') ? members.join('') : '';
    const stacks = `<Stacks><member><Outputs>${outputs}</Outputs></member></Stacks>`;
    return {
      body: `<DescribeStacksResponse><DescribeStacksResult>${stacks}</DescribeStacksResult></DescribeStacksResponse>`,
    };
  });
  return { env: { AWS_ENDPOINT_URL: server.url, COHORT_SYNC_STACK: 'Test' } };
}

test('redrive is not misled by a description that still shows the old failure', async () => {
  const old = failed('RedisUnavailable', 'Cannot reach Redis');
  const answers = [old, old, { status: 'SUCCEEDED', redriveCount: 1, output: JSON.stringify(PROMOTED) }];
  const redriven = [];
  const options = await stack({
    DescribeExecution: () => described('one', answers.shift()),
    RedriveExecution: ({ executionArn }) => ({ body: { redriveDate: redriven.push(executionArn) } }),
  });
  expect(await runCli(['redrive', 'one'], options)).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining('a: promoted, 3 members'),
  });
  expect(redriven).toEqual([arnOf('one')]);
});

test('a sync shows its progress, and Ctrl-C leaves the execution running', async () => {
  const answers = [refusal('ExecutionDoesNotExist', 'Not yet')];
  const options = await stack(
    {
      StartExecution: ({ name }) => described(name),
      DescribeExecution: () => answers.shift() ?? described('one', { status: 'RUNNING' }),
    },
    [{ running: { phase: 'applying', percent: 40, since: STARTED.toISOString() } }],
  );
  const sync = spawnCli(['sync', 'a/ü'], options);
  await sync.printed(/Applying/);
  sync.child.kill('SIGINT');
  expect(await sync.result).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/Stopped by Ctrl-C\. The execution a___\w{8}-sync-\w+ was not stopped/),
  });
});

test("a hold exits with 3 even when the record has moved on to another's figures", async () => {
  const options = await stack(
    {
      StartExecution: ({ name }) => described(name),
      DescribeExecution: () => described('one', failed('VersionHeld', 'This one is held.')),
    },
    [{ held: { ...PROMOTED, outcome: 'held' } }],
  );
  expect(await runCli(['sync', 'a', '--json'], options)).toMatchObject({
    exitCode: 3,
    stdout: '',
    stderr: expect.stringContaining('This one is held.'),
  });
});

/** Serves executions in pages, newest first. Each is a name and the cohort that it is for. */
async function history(executions) {
  const cohorts = new Map(executions);
  const descriptions = [];
  const options = await stack({
    ListExecutions: ({ maxResults, nextToken = 0 }) => {
      const end = Number(nextToken) + maxResults;
      const page = executions.slice(nextToken, end).map(([name]) => ({ name, executionArn: arnOf(name) }));
      return { body: { executions: page, nextToken: end < executions.length ? `${end}` : undefined } };
    },
    DescribeExecution: ({ executionArn }) => {
      const name = executionArn.split(':').at(-1);
      descriptions.push(name);
      const input = JSON.stringify({ cohort: cohorts.get(name) });
      return described(name, { ...failed('SourceUnreadable', 'It does not exist.'), input });
    },
  });
  return { options, descriptions };
}

test("runs describes only one cohort's executions, and those whose names do not say", async () => {
  const cohorts = ['a', 'a-b', 'a/b', 'a_b', ...Array.from({ length: 496 }, (_, index) => `a${index}`)];
  const named = Array.from({ length: 2500 }, (_, index) => cohorts[index % 500]).map((cohort) => [
    executionName({ cohort }),
    cohort,
  ]);
  const { options, descriptions } = await history([['by-hand', 'a/b'], ['other', 'a'], ...named]);
  const { stdout, stderr } = await runCli(['runs', 'a/b', '--json'], options);
  expect(JSON.parse(stdout).map(({ cohort }) => cohort)).toEqual(Array(6).fill('a/b'));
  expect(stderr).toBe('');
  expect(descriptions).toHaveLength(7);
});

test('runs says when it did not search all', async () => {
  const unnamed = Array.from({ length: 300 }, () => [crypto.randomUUID(), 'b']);
  const { options, descriptions } = await history([...unnamed, ['a-sync-1', 'a']]);
  expect(await runCli(['runs', 'a'], options)).toMatchObject({
    stdout: `${STARTED.toISOString()}  failed      a-sync-1  sync a\n  SourceUnreadable: It does not exist.\n`,
    stderr: 'Only the newest 100 executions were searched in full.\n',
  });
  expect(descriptions).toHaveLength(101);
});

test("the longest cohort's executions have names that Step Functions takes", () => {
  const request = { cohort: 'é/'.repeat(80), action: 'reconcile' } as const;
  expect(executionName(request, crypto.randomUUID())).toMatch(/^[\w-]{1,80}$/);
});

test('runs --failed also lists what timed out, newest first', async () => {
  const started = { FAILED: 1, TIMED_OUT: 2 };
  const options = await stack({
    ListExecutions: ({ statusFilter }) => ({
      body: { executions: [{ executionArn: arnOf(statusFilter), startDate: started[statusFilter] }] },
    }),
    DescribeExecution: ({ executionArn }) => {
      const status = executionArn.split(':').at(-1);
      return described(status, { status });
    },
  });
  const { stdout } = await runCli(['runs', '--failed', '--json'], options);
  expect(JSON.parse(stdout).map(({ status }) => status)).toEqual(['TIMED_OUT', 'FAILED']);
});

test.each([
  [['sync', 'a', 'package.json'], 'cannot read a file on this machine'],
  [['sync', 'a', '-'], 'cannot read standard input'],
  [['sync', 'a', 'https://example.com/a?signature=hunter2'], "kept in the execution's history"],
  [['sync', 'a', 'amplitude://abc'], 'secretsmanager:<name>'],
  [['sync', 'a', '--column', 'id'], '--column says how to read a source'],
  [['status', '--stack', 'Test', '--redis', 'redis://127.0.0.1:1'], 'not both'],
  [['status', '--prefix', 'other'], 'Leave out --prefix'],
  [['status', '--stack', 'Other'], 'has no CohortSync'],
  [['runs', '--redis', 'redis://127.0.0.1:1'], 'Only a deployment has executions'],
  [['redrive', 'arn:aws:states:eu-west-1:123456789012:execution:Other:one'], 'has no execution'],
])('%j is wrong usage', async (args, message) => {
  const { exitCode, stderr } = await runCli(args, await stack({}));
  expect({ exitCode, stderr }).toEqual({ exitCode: 2, stderr: expect.stringContaining(message) });
  expect(stderr).not.toContain('hunter2');
});
