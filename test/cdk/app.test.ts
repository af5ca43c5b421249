import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import validate from 'asl-validator';
import { Template } from 'aws-cdk-lib/assertions';
import { StateMachine } from 'aws-local-stepfunctions';
import { beforeAll, describe, expect, test } from 'vitest';
import { readConfig } from '../../lib/surfaces/cdk/config/config.js';
// For what the interpreter needs on Node 20.
import '../../lib/surfaces/local/interpreter.js';
import { runAdmin } from '../../lib/surfaces/local/run-admin.js';
import { checkout } from '../../scripts/programs.js';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { skipWithoutMoto } from '../support/moto.js';
import { run } from '../support/process.js';
import { ids, Site } from '../support/site.js';
import { cfnLint, inputOf, permissionsOf, propertiesOf, text } from './support.js';

describe('the app as cloned', () => {
  const output = temporaryFolder();
  const file = join(output, 'CohortSync.template.json');
  let template;
  const definitionOf = (name) =>
    JSON.parse(text(propertiesOf(template, 'AWS::StepFunctions::StateMachine', name)[0].DefinitionString));

  beforeAll(async () => {
    const args = ['cdk', 'synth', '--no-notices', '--quiet', '--strict', '--output', output];
    const { exitCode, stderr } = await run('npx', args, { cwd: checkout });
    if (exitCode !== 0) throw new Error(stderr);
    template = Template.fromJSON(JSON.parse(readFileSync(file, 'utf8')));
  });

  test.skipIf(skipWithoutMoto)('passes cfn-lint', async () => {
    expect(await cfnLint(file)).toMatchObject({ exitCode: 0 });
  });

  test('has the definition that the command runs, with its cohort and a time limit', () => {
    const { TimeoutSeconds, ...deployed } = definitionOf(/Refresh/);
    const { cohorts, ...parameters } = deployed.States.Plan.Parameters;
    deployed.States.Plan.Parameters = parameters;
    const local = readFileSync(join(checkout, 'dist/workflow.asl.json'), 'utf8');

    // They differ only in how long they wait for Redis.
    const parse = (json) =>
      JSON.parse(json, (_key, value) =>
        value?.ErrorEquals?.join() === 'RedisUnavailable' ? 'waits' : value,
      );
    expect(parse(JSON.stringify(deployed).replace(/<\w+\.Arn>/g, 'ARN'))).toEqual(
      parse(local.replace(/arn:aws:lambda[^"]*/g, 'ARN')),
    );
    expect(TimeoutSeconds).toBe(12 * 3600);
    const location = expect.stringMatching(/^s3:\/\/<cdk-.*assets.*>\/\w+\.csv$/);
    expect(cohorts).toEqual([
      { cohort: 'beta-testers', source: { location, column: 'user_id' }, staleAfter: 3 * 3600, settings: {} },
    ]);
  });

  test.each([/Refresh/, /Upkeep/, /WeeklyVerify/, /Keeper/])('has a valid definition for %s', (name) => {
    expect(validate(definitionOf(name), { checkArn: false, checkPaths: true }).errors).toEqual([]);
  });

  test('has GC go on while there is more, and then restart each move that it names', async () => {
    const report = { restart: ['a', 'b'], problems: [] };
    const passes = [{ more: true }, { more: false, report }];
    const started = [];
    const taskResourceLocalHandlers = {
      Gc: () => passes.shift(),
      Restart: ({ Input }) => started.push(Input),
    };
    const machine = new StateMachine(definitionOf(/Upkeep/), { validationOptions: { noValidate: true } });

    expect(await machine.run({}, { overrides: { taskResourceLocalHandlers } }).result).toEqual(report);
    expect(started).toEqual(['a', 'b'].map((cohort) => ({ cohort, action: 'reconcile', automatic: true })));
  });

  test('has the weekly pass go on while there is more, and then verify only the cohort that differs', async () => {
    await using server = await startServer();
    const site = new Site(server);
    for (const cohort of ['exact', 'drifted', 'left-out']) await site.sync(cohort, ids(0, 10));
    await server.client.srem(`${site.prefix}:m:User:user-1`, 'drifted', 'left-out');
    const started = [];
    const taskResourceLocalHandlers = {
      // Time is short from the start, so each invocation hands over.
      Pass: (call) => runAdmin(call, { location: site.location, invocationMs: 60_000 }),
      Verify: ({ Input }) => started.push(Input),
    };
    const machine = new StateMachine(definitionOf(/WeeklyVerify/), {
      validationOptions: { noValidate: true },
    });

    const { result } = machine.run(
      { only: ['exact', 'drifted'] },
      { overrides: { taskResourceLocalHandlers } },
    );

    expect(await result).toMatchObject({ exact: [['exact', 10]] });
    expect(started).toEqual([{ cohort: 'drifted', action: 'verify', automatic: true }]);
  });

  test('has a cache that is encrypted, fails over, never evicts and is not lost', () => {
    template.hasResource('AWS::ElastiCache::ReplicationGroup', {
      Properties: {
        Engine: 'valkey',
        ClusterMode: 'enabled',
        TransitEncryptionEnabled: true,
        AtRestEncryptionEnabled: true,
        AutomaticFailoverEnabled: true,
        MultiAZEnabled: true,
        ReplicasPerNodeGroup: 1,
      },
      UpdatePolicy: { UseOnlineResharding: true },
      DeletionPolicy: 'Snapshot',
      UpdateReplacePolicy: 'Snapshot',
    });
    template.hasResourceProperties('AWS::ElastiCache::ParameterGroup', {
      Properties: { 'maxmemory-policy': 'noeviction' },
    });
    const users = propertiesOf(template, 'AWS::ElastiCache::User');
    expect(users).toHaveLength(2);
    for (const user of users) {
      expect(user).toMatchObject({ AuthenticationMode: { Type: 'iam' }, UserName: user.UserId });
      expect(user.UserId).toMatch(/^[a-z][a-z\d-]{0,39}$/);
    }
  });

  test('has no way in or out but to S3, and no password', () => {
    template.resourceCountIs('AWS::EC2::NatGateway', 0);
    template.resourceCountIs('AWS::EC2::InternetGateway', 0);
    expect(propertiesOf(template, 'AWS::EC2::VPCEndpoint')).toMatchObject([{ VpcEndpointType: 'Gateway' }]);
    expect(propertiesOf(template, 'AWS::EC2::SecurityGroupIngress')).toMatchObject([
      { FromPort: 6379, ToPort: 6379, SourceSecurityGroupId: expect.anything() },
    ]);
    expect(JSON.stringify(template.toJSON())).not.toMatch(/"SecurityGroupIngress"|password|AuthToken/i);
  });

  test('connects every function but one to the cache, each with its own role', () => {
    const functions = propertiesOf(template, 'AWS::Lambda::Function');
    expect(new Set(functions.map(({ Role }) => text(Role))).size).toBe(11);
    for (const { Description, VpcConfig, Environment, ...rest } of functions) {
      const connected = !Description.endsWith('Announce');
      expect(rest).toMatchObject({ Runtime: 'nodejs24.x', Architectures: ['arm64'] });
      expect(text(rest.LoggingConfig.LogGroup)).toMatch(/Logs/);
      expect([VpcConfig !== undefined, 'COHORT_SYNC_REDIS_IAM_CACHE' in Environment.Variables]).toEqual([
        connected,
        connected,
      ]);
    }
    expect(propertiesOf(template, 'AWS::Logs::LogGroup')).toEqual([{ RetentionInDays: 30 }]);

    const beyondBasics = (name) =>
      permissionsOf(template, name).filter((line) => !/^(logs|ec2):|VaultBucket/.test(line));
    for (const name of ['Plan', 'Snapshot', 'Commit', 'Diff', 'Promote', 'Gc']) {
      expect(beyondBasics(name).sort()).toEqual([
        expect.stringMatching(/^elasticache:Connect <SyncCacheWriter/),
        expect.stringMatching(/^elasticache:Connect arn:.*:replicationgroup:<SyncCache/),
      ]);
    }
    // `doctor` tries the reader's login from there.
    expect(beyondBasics('Admin').sort()).toEqual([
      expect.stringMatching(/^elasticache:Connect <SyncCacheReader/),
      ...beyondBasics('Plan').sort(),
    ]);
    expect(beyondBasics('Ingest')).toContainEqual(expect.stringMatching(/^s3:GetObject .*\/\w{64}\.csv\*$/));
  });

  test('has a vault that is private, encrypted, unversioned and kept, and that only its users may touch', () => {
    const [bucket] = Object.values(template.findResources('AWS::S3::Bucket'));
    expect(bucket).toMatchObject({ DeletionPolicy: 'Retain', UpdateReplacePolicy: 'Retain' });
    expect(Object.keys(bucket.Properties)).toEqual(['BucketEncryption', 'PublicAccessBlockConfiguration']);
    expect(Object.values(bucket.Properties.PublicAccessBlockConfiguration)).toEqual([true, true, true, true]);

    const names = propertiesOf(template, 'AWS::Lambda::Function').map(
      ({ Description }) => Description.split(' ')[1],
    );
    const allowed = (action) =>
      names
        .filter((name) =>
          permissionsOf(template, `Functions${name}`).some(
            (line) => line.startsWith(action) && line.includes('VaultBucket'),
          ),
        )
        .sort((a, b) => a.localeCompare(b));
    expect(allowed('s3:PutObject')).toEqual(['Admin', 'Keep', 'Plan', 'Promote']);
    expect(allowed('s3:')).toEqual(['Admin', 'Ingest', 'Keep', 'Plan', 'Promote']);
  });

  test('schedules the refresh, its verify and GC, each with dead letters and an age limit', () => {
    const schedules = propertiesOf(template, 'AWS::Scheduler::Schedule');
    const automatic = { cohort: 'beta-testers', automatic: true };
    expect(schedules.map((schedule) => [schedule.ScheduleExpression, inputOf(schedule)])).toEqual([
      ['rate(15 minutes)', { deep: false }],
      ['cron(37 3 * * ? *)', { deep: true, spareProxy: true }],
      ['cron(17 4 ? * SUN *)', { only: ['beta-testers'] }],
      ['rate(1 minute)', {}],
      ['rate(1 minute)', { operation: 'expirePins' }],
      [
        'rate(2 minutes)',
        { cohorts: [expect.objectContaining({ cohort: 'beta-testers', staleAfter: 10_800 })] },
      ],
      ['rate(1 hour)', { ...automatic, action: 'sync' }],
    ]);
    for (const { Target } of schedules) {
      expect(text(Target.DeadLetterConfig.Arn)).toMatch(/DeadLetters/);
      expect(Target.RetryPolicy.MaximumEventAgeInSeconds).toBeLessThanOrEqual(3600);
    }
  });

  test('sends every alarm to a topic that CloudWatch may publish to', () => {
    const alarms = template.findResources('AWS::CloudWatch::Alarm');
    const names = [
      'RefreshFailed',
      'DriftFound',
      'VerifyFailed',
      'GcFailed',
      'GcSilent',
      'ExpiryFailed',
      'InboxStuck',
      'DeadLetters',
      'KeepFailed',
      'Restored',
      'WatchFailed',
      'Memory',
      'EngineCpu',
      'ReplicationLag',
      'Evictions',
      'Stale',
    ];
    expect(Object.keys(alarms)).toEqual(names.map((name) => expect.stringContaining(name)));
    for (const { Properties } of Object.values(alarms))
      expect(Properties.AlarmActions.map(text)).toEqual([expect.stringContaining('Alarms')]);

    const [{ Environment }] = propertiesOf(template, 'AWS::Lambda::Function', /Promote/);
    template.hasResourceProperties('AWS::CloudWatch::Alarm', {
      MetricName: 'Refreshed',
      Dimensions: [
        { Name: 'Cohort', Value: 'beta-testers' },
        { Name: 'service', Value: Environment.Variables.POWERTOOLS_SERVICE_NAME },
      ],
      ComparisonOperator: 'LessThanThreshold',
      TreatMissingData: 'notBreaching',
      Period: 300,
      EvaluationPeriods: 36,
    });
    expect(propertiesOf(template, 'AWS::SNS::TopicPolicy')[0].PolicyDocument.Statement).toContainEqual(
      expect.objectContaining({ Effect: 'Allow', Principal: { Service: 'cloudwatch.amazonaws.com' } }),
    );
    // A new alarm has no data, so one of these would ring while the stack is being created.
    template.resourcePropertiesCountIs('AWS::CloudWatch::Alarm', { TreatMissingData: 'breaching' }, 0);
    template.resourceCountIs('AWS::CloudWatch::Dashboard', 1);
  });
});

describe('a mistake in the config', () => {
  const write = (content) => {
    const path = join(temporaryFolder(), 'config.json');
    writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
    return path;
  };
  const cohort = (fields) => ({ cohorts: [{ id: 'a', source: 's3://bucket/a', ...fields }] });

  test.each([
    ['{"cohorts": [],}', 'as JSON'],
    [cohort({ shedule: 'rate(1 hour)' }), 'cohorts.0: Unrecognized key: "shedule"'],
    [cohort({ schedule: 'hourly' }), 'cohorts.0.schedule: must look like rate(1 hour)'],
    [cohort({ schedule: 'cron(0 * * * * *)' }), 'cohorts.0.schedule'],
    [cohort({ staleAfter: '8 days' }), 'cohorts.0.staleAfter'],
    [cohort({ marker: 'bucket/_SUCCESS' }), 'cohorts.0.marker'],
    [cohort({ settings: { concurrency: 41 } }), 'cohorts.0.settings.concurrency'],
    [cohort({ source: '-' }), 'cohorts.0.source.location: cannot be standard input'],
    [cohort({ source: 'https://example.com/a?signature=hunter2' }), 'cohorts.0.source.location'],
    [cohort({ source: 'amplitude://abc' }), 'cohorts.0.source.secret: must be secretsmanager:'],
    [cohort({ source: { location: 'https://example.com/a', secret: 'env:A' } }), 'cohorts.0.source.secret'],
    [{ cohorts: [], cache: { replicas: 0 } }, 'cache.replicas'],
    [{ cohorts: [], redis: { url: 'rediss://:hunter2@host' } }, 'redis.url: must not hold a password'],
  ])('%j names its field', (content, message) => {
    expect(() => readConfig(write(content))).toThrow(message);
    expect(() => readConfig(write(content))).not.toThrow('hunter2');
  });

  test('fails the synth with one line', async () => {
    const env = { CDK_CONTEXT_JSON: JSON.stringify({ config: write(cohort({ verify: true })) }) };
    expect(
      await run(process.execPath, ['dist/lib/surfaces/cdk/app.js'], { cwd: checkout, env }),
    ).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/^error: .*cohorts\.0\.verify: must be false or a schedule\n$/),
    });
  });
});
