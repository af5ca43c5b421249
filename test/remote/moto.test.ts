import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import {
  DescribeExecutionCommand,
  ListStateMachinesCommand,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { accessString } from '../../lib/contract/access.js';
import { checkout } from '../../scripts/programs.js';
import { startCluster, temporaryFolder, until } from '../../scripts/servers/index.js';
import { runCli } from '../support/cli.js';
import { skipWithoutMoto } from '../support/moto.js';
import { run } from '../support/process.js';
import { ids, sorted } from '../support/site.js';
import { startAws } from './deployment.js';

const PASSWORD = 'p@ss/word of the writer';

describe.skipIf(skipWithoutMoto)('deployed to moto, with a cluster that needs TLS and a password', () => {
  let aws;
  let cluster;
  let functions;
  let refresh;
  let upkeep;

  const upload = (members) =>
    new S3Client(aws.client).send(
      new PutObjectCommand({ Bucket: 'exports', Key: 'a.txt', Body: members.join('\n') }),
    );
  const command = async (...args) => {
    const result = await runCli(['--stack', 'Test', '--json', '--yes', ...args], { env: aws.env });
    return { ...result, json: result.stdout && JSON.parse(result.stdout) };
  };
  const execute = async (stateMachineArn, input) => {
    const start = { stateMachineArn, name: crypto.randomUUID(), input: JSON.stringify(input) };
    const { executionArn } = await aws.stepFunctions.send(new StartExecutionCommand(start));
    let execution;
    await until('the execution ends', async () => {
      execution = await aws.stepFunctions.send(new DescribeExecutionCommand({ executionArn }));
      return execution.status !== 'RUNNING';
    });
    return execution;
  };
  const cohortsOf = (id) => cluster.client.smembers(`deployed:m:Device:${id}`);

  beforeAll(async () => {
    [aws, cluster] = await Promise.all([
      startAws(),
      startCluster({ shards: 2, tls: true, password: 'admin' }),
    ]);
    for (const { client } of cluster.nodes) {
      await client.acl('SETUSER', 'writer', `>${PASSWORD}`, ...accessString('write', 'deployed').split(' '));
    }
    const SecretString = JSON.stringify({ username: 'writer', password: PASSWORD });
    const secret = await new SecretsManagerClient(aws.client).send(
      new CreateSecretCommand({ Name: 'redis', SecretString }),
    );
    await new S3Client(aws.client).send(new CreateBucketCommand({ Bucket: 'exports' }));

    const folder = temporaryFolder();
    const config = join(folder, 'config.json');
    writeFileSync(
      config,
      JSON.stringify({
        stack: 'Test',
        prefix: 'deployed',
        redis: { url: `rediss://127.0.0.1:${cluster.nodes[0].port}`, secret: secret.ARN },
        cohorts: [
          {
            id: 'a',
            source: 's3://exports/a.txt',
            groupType: 'Device',
            schedule: 'rate(1 hour)',
            settings: { partitions: 2 },
          },
        ],
      }),
    );
    await aws.cdk(folder, 'bootstrap', 'aws://123456789012/us-east-1');
    const options = ['--method=direct', '--require-approval=never', `--output=${folder}/out`];
    await aws.cdk(checkout, 'deploy', `--context=config=${config}`, ...options);

    const { stateMachines } = await aws.stepFunctions.send(new ListStateMachinesCommand());
    const arns = stateMachines.map(({ stateMachineArn }) => stateMachineArn);
    [refresh, upkeep] = [/Refresh/, /Upkeep/].map((name) => arns.find((arn) => name.test(arn)));
    functions = await aws.bringToLife(arns, { NODE_EXTRA_CA_CERTS: cluster.caFile });
  }, 400_000);
  afterAll(() => Promise.all([aws?.stop(), cluster?.stop()]));

  test('an execution needs only the id of its cohort', async () => {
    await upload(ids(0, 1500));
    const { output } = await execute(refresh, { cohort: 'a' });
    expect(JSON.parse(output)).toMatchObject({ outcome: 'promoted', size: 1500 });
    expect(await cohortsOf('user-0')).toEqual(['a']);
    // What the stale alarm watches, and the total.
    await functions.printed(/"Dimensions":\[\["service","Cohort"]].*"Cohort":"a","Refreshed":1/);
    await functions.printed(/"Dimensions":\[\["service"]].*"Refreshed":1/);
  });

  test('sync reads the configured source, and links to the console', async () => {
    await upload(ids(10, 1500));
    const sync = await command('sync', 'a');
    expect(sync).toMatchObject({ exitCode: 0, json: { outcome: 'promoted', added: 10, removed: 10 } });
    expect(sync.stderr).toMatch(/https:\/\/console\.aws\.amazon\.com\/states\/.*:execution:.*:a-sync-/);
    expect(await cohortsOf('user-0')).toEqual([]);
    expect(sorted((await command('export', 'a')).json)).toEqual(sorted(ids(10, 1500)));
  });

  test('a held version gives its figures and exit code 3, and can be accepted', async () => {
    await upload(ids(10, 100));
    const held = await command('sync', 'a');
    expect(held).toMatchObject({ exitCode: 3, json: { outcome: 'held', size: 100, removed: 1400 } });
    await functions.printed(/"level":"ERROR".*VersionHeld/);
    expect((await command('runs', 'a')).json).toMatchObject([
      { status: 'FAILED', failure: { name: 'VersionHeld' } },
    ]);
    expect((await command('sync', 'a', '--accept', held.json.digest)).json).toMatchObject({
      outcome: 'promoted',
    });
  });

  test('rollback, resume, status and gc', async () => {
    expect((await command('rollback', 'a')).json).toMatchObject({ size: 1500, paused: true });
    expect((await command('resume', 'a')).json).toMatchObject({ state: 'live' });
    expect((await command('status')).json).toMatchObject([{ cohort: 'a', size: 1500, groupType: 'Device' }]);
    expect((await command('gc', '--deep', '--keep-previous', '0')).json.keys).toBeGreaterThan(0);
  });

  test('history, changes, pins and a rollback to a version', async () => {
    const [, small, before] = (await command('history', 'a')).json;
    expect((await command('changes', 'a', '--since', `${small.version}`, '--joined')).json).toHaveLength(
      1400,
    );
    expect((await command('add', 'a', 'tester', '--note', 'QA')).json).toMatchObject({ size: 1501 });
    expect((await command('pins', 'a')).json).toMatchObject([{ id: 'tester', note: 'QA' }]);
    expect((await command('explain', 'a', 'tester')).json).toMatchObject({ member: true });
    expect((await command('rollback', 'a', '--to', `${before.version}`)).json).toMatchObject({ size: 1501 });
    await command('resume', 'a');
    expect(await command('changes', 'a', '--since', '1')).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('The oldest version in reach'),
    });
  });

  test('a push and an erasure, whose ids are in no execution', async () => {
    const path = join(temporaryFolder(), 'ids.txt');
    writeFileSync(path, 'private-device\n');
    expect((await command('apply', 'a', '--add', path)).json).toMatchObject({ added: 1 });

    expect((await command('erase', 'private-device', '--group-type', 'Device')).json).toMatchObject({
      memberships: 1,
    });

    expect(await cohortsOf('private-device')).toEqual([]);
    expect(aws.inputs.slice(-2).map((input) => JSON.parse(input).action)).toEqual(['reconcile', 'reconcile']);
    expect(aws.inputs.join()).not.toContain('private');
  });

  test('a cohort that is not configured fails with what to do', async () => {
    expect(await command('sync', 'b')).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining(
        'needs a source. It has none stored. Name one, or add the cohort to the config.',
      ),
    });
  });

  test("doctor has the deployment's functions try Redis and the sources", async () => {
    const { json, exitCode } = await command('doctor');
    expect(json.findings.map(({ check }) => check)).toEqual(
      expect.arrayContaining(['stack', 'login', 'WAIT', 'commands', 'reader', 'source of "a"']),
    );
    expect(json.findings.filter(({ status }) => status === 'failed')).toEqual([]);
    expect(exitCode).toBe(0);
  });

  test('the smoke test passes', async () => {
    const smoke = await run('npm', ['run', '--silent', 'smoke', '--', '--stack', 'Test'], {
      cwd: checkout,
      env: aws.env,
    });
    expect(smoke).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('a cohort of 5') });
  });

  test("GC's state machine succeeds, until it must leave a cohort alone", async () => {
    expect(await execute(upkeep, { deep: true })).toMatchObject({ status: 'SUCCEEDED' });
    await cluster.client.hset('deployed:cohort:a', 'format', 99);
    expect(await execute(upkeep, {})).toMatchObject({
      error: 'GcIncomplete',
      cause: expect.stringContaining('"a"'),
    });
  });
});
