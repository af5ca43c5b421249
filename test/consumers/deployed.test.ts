// The listener against a deployment. Step Functions is a loopback server that answers as it is documented to.
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Template } from 'aws-cdk-lib/assertions';
import { SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { accessString } from '../../lib/contract/access.js';
import { OUTPUTS } from '../../lib/contract/deployment.js';
import { CohortSync } from '../../lib/surfaces/cdk/index.js';
import { checkout } from '../../scripts/programs.js';
import { startCluster, temporaryFolder, until } from '../../scripts/servers/index.js';
import { newStack, permissionsOf, propertiesOf, text } from '../cdk/support.js';
import { serve } from '../remote/deployment.js';
import { spawnCli } from '../support/cli.js';
import { start } from '../support/process.js';

const MACHINE = 'arn:aws:states:us-east-1:123456789012:stateMachine:Refresh';
/** An invocation that listens for four seconds. */
const RUNTIME = `
  const { handler } = await import('./index.mjs');
  await handler(JSON.parse(process.argv[2]), { awsRequestId: 'r', getRemainingTimeInMillis: () => 49000 });
`;

async function stepFunctions() {
  const state = { starts: [], ended: false };
  const outputs = Object.values(OUTPUTS)
    .map((name) => `<member><Description>${name}</Description><OutputValue>${MACHINE}</OutputValue></member>`)
    .join('');
  const server = await serve((operation, body) => {
    if (!operation) {
      const stacks = `<Stacks><member><Outputs>${outputs}</Outputs></member></Stacks>`;
      return {
        body: `<DescribeStacksResponse><DescribeStacksResult>${stacks}</DescribeStacksResult></DescribeStacksResponse>`,
      };
    }
    const call = JSON.parse(body);
    const executionArn = `${MACHINE.replace('stateMachine', 'execution')}:${state.starts[0]?.name ?? call.name}`;
    if (operation === 'StartExecution') {
      state.starts.push(call);
      return state.ended
        ? { status: 400, body: { __type: 'ExecutionAlreadyExists' } }
        : { body: { executionArn, startDate: 1 } };
    }
    if (call.executionArn !== executionArn) return { status: 400, body: { __type: 'ExecutionDoesNotExist' } };
    const output = JSON.stringify({
      cohort: 'a',
      action: 'sync',
      outcome: 'promoted',
      size: 1,
      added: 1,
      removed: 0,
    });
    return {
      body: { executionArn, name: 'a', startDate: 1, status: state.ended ? 'SUCCEEDED' : 'RUNNING', output },
    };
  });
  onTestFinished(() => server.stop());
  return Object.assign(state, { url: server.url });
}

test("the Lambda starts an execution as the cache's writer, and listen --stack takes it over", async () => {
  await using cluster = await startCluster();
  for (const { client } of cluster.nodes) {
    for (const user of ['write', 'request', 'read'])
      await client.acl('SETUSER', user, '>pw', ...accessString(user, 'cs').split(' '));
  }
  const as = (user: string) => cluster.url.replace('//', `//${user}:pw@`);
  const [requester, reader] = [new Redis(as('request')), new Redis(as('read'))];
  for (const client of [requester, reader]) onTestFinished(() => client.disconnect());
  const aws = await stepFunctions();
  const env = { AWS_ENDPOINT_URL: aws.url, COHORT_SYNC_REDIS: as('write') };

  const cwd = temporaryFolder();
  cpSync(join(checkout, 'dist/lambda/listen'), cwd, { recursive: true });
  writeFileSync(join(cwd, 'runtime.mjs'), RUNTIME);
  const input = JSON.stringify({ stateMachineArn: MACHINE, cohorts: ['a'] });
  const lambda = start(process.execPath, ['runtime.mjs', input], {
    cwd,
    env: { ...env, AWS_LAMBDA_FUNCTION_NAME: 'Listen' },
  });
  await until(
    'it listens',
    async () => (await cluster.client.exists('cs:group:{listen}:consumer:ids')) === 1,
  );
  await requester.publish('cs:requests', '{"message_id":1,"cohort":"a"}');
  await requester.publish('cs:requests', '{"message_id":2,"cohort":"unknown"}');
  const { exitCode, stdout, stderr } = await lambda.result;

  expect({ exitCode, stderr }).toMatchObject({ exitCode: 0 });
  expect(stdout).toContain('"MessagesProcessed":1');
  expect(stdout + stderr).not.toContain('refused');
  expect(await cluster.client.llen('cs:group:{listen}:dead-letters')).toBe(1);
  expect(aws.starts).toMatchObject([{ stateMachineArn: MACHINE, input: '{"cohort":"a","automatic":true}' }]);

  aws.ended = true;
  const next = spawnCli(['listen', '--stack', 'Test', '--cohort', 'a'], { env });
  onTestFinished(() => void next.child.kill('SIGKILL'));
  await next.printed(/refresh of "a" ended as promoted/);
  expect(aws.starts).toEqual([aws.starts[0], aws.starts[0]]);

  await expect(requester.publish('cs:promotions', '{}')).rejects.toThrow('NOPERM');
  await expect(reader.publish('cs:requests', '{}')).rejects.toThrow('NOPERM');
  expect(await reader.subscribe('cs:promotions')).toBe(1);
});

test('the construct runs listeners whose lives overlap, only when asked to', () => {
  const stack = newStack();
  const sync = new CohortSync(stack, 'On', { listener: true });
  const off = new CohortSync(stack, 'Off');
  sync.addCohort('a', { source: 's3://exports/a.csv' });
  const app = new Role(stack, 'App', { assumedBy: new AccountRootPrincipal() });
  sync.grantRequest(app, new SecurityGroup(stack, 'AppGroup', { vpc: sync.vpc }));
  expect(() => off.grantRequest(app)).toThrow(/needs the listener/);
  const template = Template.fromStack(stack);

  expect(propertiesOf(template, 'AWS::Lambda::Function', /Listen/)).toMatchObject([
    { Timeout: 660, MemorySize: 256 },
  ]);
  const [schedule] = propertiesOf(template, 'AWS::Scheduler::Schedule', /Listener/);
  expect(schedule.ScheduleExpression).toBe('rate(5 minutes)');
  expect(JSON.parse(text(schedule.Target.Input))).toEqual({
    stateMachineArn: expect.stringMatching(/^<OnRefresh/),
    cohorts: ['a'],
  });
  const endpoints = propertiesOf(template, 'AWS::EC2::VPCEndpoint', /StepFunctions/);
  expect(endpoints).toMatchObject([{ VpcEndpointType: 'Interface', PrivateDnsEnabled: true }]);
  const actions = permissionsOf(template, 'Listen').map((permission) => permission.split(' ')[0]);
  expect(
    actions.filter((action) => action.startsWith('states:')).toSorted((a, b) => a.localeCompare(b)),
  ).toEqual(['states:DescribeExecution', 'states:StartExecution']);
  expect(permissionsOf(template, '^App')).toContainEqual(
    expect.stringMatching(/^elasticache:Connect <OnCacheRequester/),
  );
});
