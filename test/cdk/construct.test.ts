import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Duration, NestedStack, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { ScheduleExpression } from 'aws-cdk-lib/aws-scheduler';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { AwsSolutionsChecks } from 'cdk-nag';
import { beforeAll, describe, expect, test } from 'vitest';
import { readConfig } from '../../lib/surfaces/cdk/config/config.js';
import { ConfiguredStack } from '../../lib/surfaces/cdk/config/configured-stack.js';
import { CohortSync } from '../../lib/surfaces/cdk/index.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { skipWithoutMoto } from '../support/moto.js';
import { cfnLint, inputOf, newApp, newStack, permissionsOf, propertiesOf, text } from './support.js';

/** Every finding of cdk-nag that stands, with why. Any other fails the test, as does one that has gone. */
const ACKNOWLEDGED = [
  [
    /^AwsSolutions-IAM5\[Resource::\*] .*\/Functions\//,
    'Lambda checks its network interface actions against *. They are denied to the code.',
  ],
  [
    /^AwsSolutions-IAM5\[Resource::.*(s3:::|secret:).* .*\/Ingest\//,
    "A source is every object under a prefix, and a secret's ARN ends at random.",
  ],
  [
    /^AwsSolutions-IAM5\[Resource::<\w+\.Arn>:\*] .*\/(Refresh|Upkeep|WeeklyVerify|Keeper|Expiry|Follower|Watch)\//,
    "CDK lets a state machine or a schedule invoke each function's versions too.",
  ],
  [
    /^AwsSolutions-IAM5\[Resource::.*:execution:.* .*\/Announce\//,
    "It reads the history of any of our state machine's executions.",
  ],
  [/^AwsSolutions-IAM5\[Resource::.*VaultBucket.*\/\*] /, 'The vault is every object of its bucket.'],
  [/^AwsSolutions-S1 /, 'Access logs need a second bucket, and would grow every minute.'],
  [/^AwsSolutions-L1 /, 'Node 24 is the newest runtime that is past its preview everywhere.'],
  [/^AwsSolutions-SF1 /, 'A Standard execution keeps its whole history for 90 days, and every step logs.'],
  [/^AwsSolutions-SF2 /, 'The time goes to Redis, which X-Ray cannot see into.'],
  [/^AwsSolutions-AEC6 /, 'Users log in with IAM, which excludes a shared AUTH token.'],
  [/^AwsSolutions-VPC7 /, 'Nothing can connect to the VPC from outside. Flow logs can be added to `vpc`.'],
];

describe('with sources of every kind, and a reader in another stack', () => {
  const app = newApp();
  let sync;
  let template;
  let readers;

  beforeAll(() => {
    const data = new Stack(app, 'Data');
    const key = new Key(data, 'Key');
    const bucket = new Bucket(data, 'Exports', { encryptionKey: key });
    sync = new CohortSync(newStack(app), 'Sync', {
      lease: 90,
      cache: { shards: 2, removalPolicy: RemovalPolicy.RETAIN },
      cohorts: {
        'a/b': { source: 's3://exports/unload/a_manifest', marker: 's3://exports/unload/*/_SUCCESS' },
        ab: { source: 's3://exports/what?/', verify: false },
      },
    });
    sync.addCohort('bêta', {
      source: bucket.s3UrlForObject('beta/'),
      encryptionKeys: [key],
      groupType: 'Device',
      concurrency: 8,
      verify: ScheduleExpression.rate(Duration.days(2)),
      schedule: ScheduleExpression.rate(Duration.days(1)),
    });
    sync.addCohort('web', { source: { location: 'https://example.com/ids', secret: 'secretsmanager:web' } });
    sync.onEvent('OnHeld', 'held');

    const service = new Stack(app, 'Service');
    const role = (id) =>
      new Role(service, id, { assumedBy: new ServicePrincipal('ecs-tasks.amazonaws.com') });
    sync.grantRead(role('Reader'), new SecurityGroup(service, 'Group', { vpc: sync.vpc }));
    sync.grantOperate(role('Operator'));
    template = Template.fromStack(Stack.of(sync));
    readers = Template.fromStack(service);
  });

  test('cdk-nag finds only what is acknowledged', () => {
    const findings = new AwsSolutionsChecks()
      .validateScope(sync)
      .violations.flatMap(({ ruleName, violatingResources }) =>
        violatingResources.map(({ constructPath }) => `${ruleName} ${constructPath}`),
      );
    expect(findings.filter((finding) => !ACKNOWLEDGED.some(([rule]) => rule.test(finding)))).toEqual([]);
    expect(ACKNOWLEDGED.filter(([rule]) => !findings.some((finding) => rule.test(finding)))).toEqual([]);
  });

  test.skipIf(skipWithoutMoto)('cfn-lint passes it', async () => {
    expect(await cfnLint(join(app.outdir, 'Test.template.json'))).toMatchObject({ exitCode: 0 });
  });

  test('Ingest may read those sources alone', () => {
    const allowed = permissionsOf(template, 'Ingest').filter((line) =>
      /^(s3:Get|kms|secrets)(?!.*VaultBucket)/.test(line),
    );
    expect(allowed.map((line) => line.replace(/arn:.*:(::|secret:)/, '')).sort()).toEqual([
      'kms:Decrypt <>',
      's3:GetObject <>/beta/*',
      's3:GetObject exports/unload/*',
      // biome-ignore lint/suspicious/noTemplateCurlyInString: this is how IAM escapes a wildcard
      's3:GetObject exports/what${?}/*',
      'secretsmanager:GetSecretValue web',
      'secretsmanager:GetSecretValue web-??????',
    ]);
  });

  test('the HTTPS source brings one NAT gateway, through which only Ingest may use any port', () => {
    template.resourceCountIs('AWS::EC2::NatGateway', 1);
    expect(propertiesOf(template, 'AWS::EC2::Route').filter((route) => route.NatGatewayId)).toHaveLength(2);
    const open = Object.entries(template.findResources('AWS::EC2::SecurityGroup')).filter(([, group]) =>
      group.Properties.SecurityGroupEgress?.some(
        ({ CidrIp, FromPort }) => CidrIp === '0.0.0.0/0' && FromPort !== 443,
      ),
    );
    expect(open).toHaveLength(1);
    const members = propertiesOf(template, 'AWS::Lambda::Function').filter(({ VpcConfig }) =>
      VpcConfig?.SecurityGroupIds.map(text).includes(`<${open[0][0]}.GroupId>`),
    );
    expect(members).toMatchObject([{ Description: 'cohort-sync: Ingest' }]);
  });

  test('only the cohorts without a verify setting share the weekly pass', () => {
    const schedules = propertiesOf(template, 'AWS::Scheduler::Schedule', /Verify/);
    expect(schedules.map((schedule) => [schedule.ScheduleExpression, inputOf(schedule)])).toEqual([
      ['cron(17 4 ? * SUN *)', { only: ['a/b', 'web'] }],
      ['rate(2 days)', { cohort: 'bêta', action: 'verify', automatic: true }],
    ]);
  });

  test('settings reach Plan, and a long wait for an alarm is counted in hours', () => {
    const [{ DefinitionString }] = propertiesOf(template, 'AWS::StepFunctions::StateMachine', /Refresh/);
    expect(JSON.parse(text(DefinitionString)).States.Plan.Parameters.cohorts).toContainEqual({
      cohort: 'bêta',
      source: { location: 's3://<>/beta/' },
      groupType: 'Device',
      staleAfter: 72 * 3600,
      settings: { concurrency: 8 },
    });
    const [{ Environment }] = propertiesOf(template, 'AWS::Lambda::Function', /Plan/);
    expect(Environment.Variables.COHORT_SYNC_LEASE).toBe('90');
    expect(propertiesOf(template, 'AWS::CloudWatch::Alarm', /Stale/)).toMatchObject([
      { Period: 3600, EvaluationPeriods: 26 },
      { Period: 3600, EvaluationPeriods: 72, Dimensions: [{ Value: 'b%C3%AAta' }, {}] },
    ]);
  });

  test("one grant gives a reader the network and the read-only user, in the reader's own stack", () => {
    readers.hasResourceProperties('AWS::EC2::SecurityGroupIngress', { FromPort: 6379 });
    const granted = JSON.stringify(propertiesOf(readers, 'AWS::IAM::Policy', /Reader/));
    expect(granted).toMatch(/elasticache:Connect.*CacheReader/);
    expect(granted).not.toMatch(/Writer/);
    expect(sync.readerEnvironment.COHORT_SYNC_REDIS).toMatch(/^rediss:\/\/cs-\w+-reader@/);
    expect(permissionsOf(readers, 'Operator')).toContainEqual(
      expect.stringMatching(/^states:RedriveExecution .*:execution:/),
    );
  });

  test('a retained cache keeps what it needs, and not the NAT gateway', () => {
    for (const type of [
      'ElastiCache::ReplicationGroup',
      'ElastiCache::User',
      'ElastiCache::SubnetGroup',
      'EC2::VPC',
    ]) {
      template.allResources(`AWS::${type}`, { DeletionPolicy: 'Retain' });
    }
    for (const type of ['NatGateway', 'Route', 'SecurityGroupIngress']) {
      expect(template.findResources(`AWS::EC2::${type}`, { DeletionPolicy: 'Retain' })).toEqual({});
    }
  });
});

describe('with the listener, the API and a retained cache', () => {
  let template;
  beforeAll(() => {
    const stack = newStack();
    const api = { secret: Secret.fromSecretNameV2(stack, 'Keys', 'keys') };
    const cache = { removalPolicy: RemovalPolicy.RETAIN };
    template = Template.fromStack(Stack.of(new CohortSync(stack, 'Sync', { listener: true, api, cache })));
  });

  test('no interface endpoint is kept, nor a rule that would block the teardown', () => {
    const kept = (type) =>
      Object.values(template.findResources(`AWS::EC2::${type}`, { DeletionPolicy: 'Retain' }));
    template.resourceCountIs('AWS::EC2::VPCEndpoint', 3);
    expect(kept('VPCEndpoint')).toMatchObject([{ Properties: { VpcEndpointType: 'Gateway' } }]);
    expect(kept('SecurityGroupIngress')).toEqual([]);
  });

  test("no schedule can tick before its role's policy exists", () => {
    const schedules = Object.values(template.findResources('AWS::Scheduler::Schedule'));
    const waiting = { DependsOn: expect.arrayContaining([expect.stringContaining('RoleDefaultPolicy')]) };
    expect(schedules).toMatchObject(Array(7).fill(waiting));
  });

  test('the failure alarms do not fill in for a metric that is late', () => {
    const alarms = propertiesOf(template, 'AWS::CloudWatch::Alarm', /(Refresh|Gc)Failed/);
    expect(alarms.map(({ Metrics }) => Metrics[0].Expression)).toEqual(Array(2).fill('failed + timedOut'));
  });
});

test('a config with its own VPC and Redis creates neither, and 130 cohorts spill into nested stacks', () => {
  const secret = 'arn:aws:secretsmanager:us-east-1:123456789012:secret:redis-AbCdEf';
  const path = join(temporaryFolder(), 'config.json');
  const cohorts = Array.from({ length: 130 }, (_, index) => ({
    id: `cohort-${index}`,
    source: `s3://exports/some/rather/long/path/to/cohort-${index}/`,
    schedule: 'cron(15 * * * ? *)',
    marker: `s3://exports/${index}/_SUCCESS`,
  }));
  const config = {
    vpc: { id: 'vpc-0123abcd', subnets: ['subnet-0123abcd', 'subnet-4567abcd'] },
    redis: { url: 'rediss://sync@redis.example.com:6380', secret, securityGroup: 'sg-0123abcd' },
    readers: [{ role: 'arn:aws:iam::123456789012:role/app', securityGroup: 'sg-4567abcd' }],
    amplitude: { project: '123' },
    alarmEmails: ['ops@example.com'],
    cohorts,
  };
  writeFileSync(path, `\uFEFF${JSON.stringify(config)}`);
  const stack = new ConfiguredStack(newApp(), readConfig(path), '.');
  const template = Template.fromStack(stack);

  expect(JSON.stringify(template.toJSON())).not.toMatch(/AWS::ElastiCache|AWS::EC2::(VPC|Subnet|Nat)/);
  expect(propertiesOf(template, 'AWS::EC2::SecurityGroupIngress')).toMatchObject([
    { GroupId: 'sg-0123abcd', FromPort: 6380 },
    { GroupId: 'sg-0123abcd', SourceSecurityGroupId: 'sg-4567abcd' },
  ]);
  expect(propertiesOf(template, 'AWS::Lambda::Function', /Diff/)).toMatchObject([
    {
      VpcConfig: { SubnetIds: config.vpc.subnets },
      Environment: { Variables: { COHORT_SYNC_REDIS_SECRET: secret, COHORT_SYNC_AMPLITUDE_PROJECT: '123' } },
    },
  ]);
  expect(permissionsOf(template, 'Diff')).toContain(`secretsmanager:GetSecretValue ${secret}`);
  template.hasResourceProperties('AWS::SNS::Subscription', { Endpoint: 'ops@example.com' });

  const nested = stack.node.findAll().filter((child) => NestedStack.isNestedStack(child));
  const all = [template, ...nested.map((child) => Template.fromStack(child))];
  expect(all.map((each) => propertiesOf(each, 'AWS::CloudWatch::Alarm', /Stale/).length)).toEqual([
    60, 60, 10,
  ]);
  // IAM's limits on an inline and on a managed policy.
  for (const [type, limit] of [
    ['AWS::IAM::Policy', 10_240],
    ['AWS::IAM::ManagedPolicy', 6144],
  ]) {
    for (const { PolicyDocument } of propertiesOf(template, type)) {
      const written = JSON.stringify(PolicyDocument, (_key, value) =>
        value['Fn::Join'] ? text(value) : value,
      );
      expect(written.replaceAll('<AWS::Partition>', 'aws').length).toBeLessThan(limit);
    }
  }
});

test.each([
  [{ amplitude: { project: '123' } }, 'amplitude needs redis'],
  [{ lease: 0 }, 'settings.lease: must be'],
  [{ cache: { nodeType: 'r7g.large' } }, 'nodeType: must look like'],
  [{ cache: { shards: 46 } }, '92 nodes'],
  [{ cache: { nodeType: 'cache.r6gd.xlarge' } }, 'data tiering'],
  [{ cache: { engineVersion: '7.1' } }, '7.2 or later'],
  [{ vault: '/var/lib/vault' }, 'must look like s3://'],
  [{ vault: false, otherVaults: ['s3://old'] }, 'does not go with vault'],
  [{ cache: { durability: 'sync' } }, '9.0 or later'],
  [{ cache: { durability: 'async', engineVersion: '9.0' } }, 'must be sync'],
  [{ cache: { durability: 'sync', engineVersion: '9.0', nodeType: 'cache.t4g.medium' } }, 'needs a nodeType'],
  [{ zones: 3, redis: { url: 'rediss://host' } }, 'zones is only for'],
  [{ prefix: 'a b' }, "prefix goes into the cache's access rules"],
  [{ redis: { url: 'rediss://u:hunter2@host' } }, 'redis.url must not hold a password'],
  [{ redis: { url: 'rediss://host' }, cache: {} }, 'cache does not go with redis'],
])('the props %j are refused', (props, message) => {
  expect(() => new CohortSync(newStack(), 'Sync', props)).toThrow(message);
});

test('a wrong cohort is refused, and so are more than a payload can hold', () => {
  const sync = new CohortSync(newStack(), 'Sync', { redis: { url: 'redis://host' } });
  const source = 's3://exports/a';
  sync.addCohort('a', { source });
  expect(() => sync.addCohort('a', { source })).toThrow('configured twice');
  expect(() => sync.addCohort('b', { source: 'missing.csv' })).toThrow('neither a URL nor a file');
  expect(() => sync.addCohort('b', { source, staleAfter: Duration.days(8) })).toThrow(/"b".*staleAfter/);
  const [invalid, never] = ['cron(99 25 ? * MONDAY *)', 'cron(0 6 31 2 ? *)'].map((text) =>
    ScheduleExpression.expression(text),
  );
  expect(() => sync.addCohort('b', { source, schedule: invalid })).toThrow(/"b".*not a valid schedule/);
  expect(() => sync.addCohort('b', { source, verify: never })).toThrow(/"b".*never due/);
  expect(sync.node.validate()).toEqual([]);
  sync.addCohort('b', { source: { location: source, column: 'x'.repeat(200_000) } });
  expect(sync.node.validate()).toEqual([expect.stringContaining('Split it')]);
});
