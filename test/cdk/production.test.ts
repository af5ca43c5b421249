import { join } from 'node:path';
import { CfnResource, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { beforeAll, describe, expect, test } from 'vitest';
import { cohortsTriggeredBy, triggerObjectEventSchema } from '../../lib/contract/trigger-objects.js';
import { endpointFrom } from '../../lib/login/environment.js';
import { CohortSync } from '../../lib/surfaces/cdk/index.js';
import { skipWithoutMoto } from '../support/moto.js';
import { cfnLint, configuredStack, newApp, newStack, permissionsOf, propertiesOf, text } from './support.js';

const KEY = 'arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab';
const SECRET = 'arn:aws:secretsmanager:us-east-1:123456789012:secret:keys-AbCdEf';

describe('a config with the production options and 400 markers', () => {
  const app = newApp({ '@aws-cdk/aws-lambda:createNewPoliciesWithAddToRolePolicy': true });
  const cohort = (id, key) => ({
    id,
    source: `s3://acme-data-exports-prod/audiences/${encodeURIComponent(id)}/`,
    marker: `s3://exports/${key}`,
    verify: false,
    staleAfter: false,
  });
  let template;
  beforeAll(() => {
    const config = {
      zones: 3,
      tags: { team: 'growth' },
      cache: { encryptionKey: KEY, slowLog: true, restoreFrom: 'monday' },
      api: { secret: SECRET, encryptionKey: KEY },
      readers: ['read', 'readWithPassword'].map((access) => ({
        role: `arn:aws:iam::210987654321:role/path/${access}`,
        securityGroup: 'sg-0123abcd',
        access,
      })),
      cohorts: [
        ...Array.from({ length: 400 }, (_, index) => cohort(`c${index}`, `c=${index}/day=*/_SUCCESS`)),
        cohort('<50%> "off"', 'a b/x=1.csv'),
        cohort('parts', 'parts/*.csv'),
      ],
    };
    template = Template.fromStack(configuredStack(config, app));
  });

  test.skipIf(skipWithoutMoto)('passes cfn-lint', async () => {
    expect(await cfnLint(join(app.outdir, 'CohortSync.template.json'))).toMatchObject({ exitCode: 0 });
  });

  test('has backups, the key, the slow log, tags and three zones', () => {
    expect(propertiesOf(template, 'AWS::ElastiCache::ReplicationGroup')).toMatchObject([
      {
        SnapshotRetentionLimit: 7,
        SnapshotName: 'monday',
        KmsKeyId: KEY,
        LogDeliveryConfigurations: [{ LogType: 'slow-log' }],
        Tags: [{ Key: 'team', Value: 'growth' }],
      },
    ]);
    expect(propertiesOf(template, 'AWS::EC2::Subnet').map(({ CidrBlock }) => CidrBlock)).toEqual(
      [0, 16, 32].map((third) => `10.0.${third}.0/20`),
    );
    expect(permissionsOf(template, 'Api')).toContain(`kms:Decrypt ${KEY}`);
    expect(propertiesOf(template, 'AWS::CloudWatch::Alarm', /Stale/)).toEqual([]);
  });

  test('creates a function after its network policy, and every user after the subnet group', () => {
    expect(permissionsOf(template, 'Diff')).toContain('ec2:CreateNetworkInterface *');
    const dependencies = (type, name) =>
      Object.entries(template.findResources(type))
        .find(([id]) => id.includes(name))[1]
        .DependsOn.join();
    expect(dependencies('AWS::Lambda::Function', 'Diff')).toContain('DiffRoleDefaultPolicy');
    for (const user of ['Writer', 'Reader', 'PasswordReader'])
      expect(dependencies('AWS::ElastiCache::User', user)).toContain('Subnets');
  });

  test('400 sources take half of the ten policies that a role may have', () => {
    const policies = propertiesOf(template, 'AWS::IAM::ManagedPolicy', /Ingest/);
    expect(policies.length).toBeLessThanOrEqual(5);
    const all = [...policies, ...propertiesOf(template, 'AWS::IAM::Policy', /Ingest/)];
    expect(JSON.stringify(all).match(/audiences\/c\d+\/\*/g)).toHaveLength(400);
  });

  test("gives a shared group one rule, and another account's role one to assume", () => {
    template.resourcePropertiesCountIs(
      'AWS::EC2::SecurityGroupIngress',
      { SourceSecurityGroupId: 'sg-0123abcd' },
      1,
    );
    const [role] = propertiesOf(template, 'AWS::IAM::Role', /^Reader/);
    expect(role.AssumeRolePolicyDocument.Statement[0].Principal.AWS).toBe(
      'arn:aws:iam::210987654321:role/path/read',
    );
    expect(role.Tags).toEqual([{ Key: 'team', Value: 'growth' }]);
    const [{ Roles }] = propertiesOf(template, 'AWS::IAM::Policy', /^Reader/);
    expect(Roles).toEqual([
      { 'Fn::If': [expect.stringContaining('IsForeign'), { Ref: expect.stringMatching(/^Reader/) }, 'read'] },
    ]);
  });

  test('needs a few rules for the markers, with no wildcard and within their limits', () => {
    const rules = propertiesOf(template, 'AWS::Events::Rule', /Markers/);
    expect(rules.length).toBeLessThan(10);
    for (const { EventPattern, Targets } of rules) {
      expect(JSON.stringify(EventPattern)).toMatch(/^(?!.*wildcard).{1,2048}$/);
      expect(text(Targets[0].InputTransformer.InputTemplate).length).toBeLessThan(8000);
    }
  });

  test("the dead-letter queue's policy has no statement for any one rule", () => {
    const [{ PolicyDocument }] = propertiesOf(template, 'AWS::SQS::QueuePolicy');
    expect(PolicyDocument.Statement).toMatchObject([
      { Effect: 'Deny' },
      { Effect: 'Allow', Principal: { Service: 'events.amazonaws.com' } },
    ]);
    for (const { Targets } of propertiesOf(template, 'AWS::Events::Rule'))
      expect(text(Targets[0].DeadLetterConfig.Arn)).toMatch(/DeadLetters/);
  });

  test.each([
    ['c=7/day=1/_SUCCESS', ['c7']],
    ['c%3D399/day%3D1/_SUCCESS', ['c399']],
    ['a b/x=1.csv', ['<50%> "off"']],
    ['a+b/x%3D1.csv', ['<50%> "off"']],
    ['parts/1.csv', ['parts']],
    ['parts/1xcsv', []],
    ['other/_SUCCESS', []],
  ])('the object %s starts %j', (key, cohorts) => {
    const passes = (filter) =>
      filter.suffix
        ? key.endsWith(filter.suffix)
        : filter.prefix
          ? key.startsWith(filter.prefix)
          : filter === key;
    const detail = JSON.stringify({ bucket: { name: 'exports' }, object: { key } });
    const started = propertiesOf(template, 'AWS::Events::Rule', /Markers/)
      .filter(({ EventPattern }) => EventPattern.detail.object.key.some(passes))
      .map(({ Targets }) => text(Targets[0].InputTransformer.InputTemplate).replace('<detail>', detail))
      .flatMap((input) => cohortsTriggeredBy(triggerObjectEventSchema.parse(JSON.parse(input))));
    expect(started).toEqual(cohorts);
  });
});

test('durability reaches the cache, and the functions', () => {
  const stack = configuredStack({ cache: { engineVersion: '9.0', durability: 'sync' } });
  expect(stack.cohortSync.cache.replicationGroup.durability).toBe('sync');
  const [{ Environment }] = propertiesOf(Template.fromStack(stack), 'AWS::Lambda::Function', /Diff/);
  expect(endpointFrom({ ...Environment.Variables, COHORT_SYNC_REDIS: 'redis://:pw@host' }).isDurable).toBe(
    true,
  );
});

describe('a secret of another region, for a VPC with no way to the internet', () => {
  const withSecret = (region, props = {}) => {
    const stack = new Stack(newApp(), 'Test', { env: { region } });
    const hashKey = Secret.fromSecretPartialArn(stack, 'Key', SECRET.replace('-AbCdEf', ''));
    new CohortSync(stack, 'Sync', { idSchemes: { User: { hashKey } }, ...props });
    return Template.fromStack(stack);
  };
  const regionRules = (template) =>
    Object.values(template.toJSON().Rules).filter((rule) => /replica/.test(JSON.stringify(rule)));

  test('fails the synth', () => {
    expect(() => withSecret('eu-west-1')).toThrow('A secret is in us-east-1');
  });

  test("fails the deployment at its start, if the stack's region is not known before", () => {
    expect(regionRules(withSecret(undefined))).toMatchObject([
      { Assertions: [{ Assert: { 'Fn::Equals': [{ Ref: 'AWS::Region' }, 'us-east-1'] } }] },
    ]);
  });

  test.each(['eu-west-1', undefined])(
    'is read by its ARN once a source brings a NAT gateway, in %s',
    (region) => {
      const template = withSecret(region, { cohorts: { a: { source: 'https://example.com/a' } } });
      expect(regionRules(template)).toEqual([]);
      const [{ Environment }] = propertiesOf(template, 'AWS::Lambda::Function', /Ingest/);
      expect(Environment.Variables.COHORT_SYNC_ID_SCHEMES).toContain('arn:aws:secretsmanager:us-east-1');
    },
  );
});

test('a vault of your own replaces the bucket, and another may only be read', () => {
  const template = Template.fromStack(
    configuredStack({ vault: 's3://mine/cohorts', otherVaults: ['s3://old'] }),
  );
  const onObjects = (name) =>
    permissionsOf(template, name).flatMap((line) =>
      line.endsWith('/*') && line.startsWith('s3:') ? [line.replace(/arn:.*:::/, '')] : [],
    );
  template.resourceCountIs('AWS::S3::Bucket', 0);
  expect(onObjects('Ingest').sort()).toEqual(['s3:GetObject mine/cohorts/*', 's3:GetObject old/*']);
  expect(onObjects('Admin').filter((line) => line.includes('old'))).toEqual(['s3:GetObject old/*']);
});

test('with no vault, there is no bucket and no keeper', () => {
  const template = Template.fromStack(configuredStack({ vault: false }));
  expect(JSON.stringify(template)).not.toMatch(/Vault|VAULT|Keeper/);
});

test('a secret may be under a key of another stack', () => {
  const app = newApp();
  const data = new Stack(app, 'Data');
  const secret = new Secret(data, 'Login', { encryptionKey: new Key(data, 'Key') });
  const stack = newStack(app);
  new CohortSync(stack, 'Sync', { redis: { url: 'redis://host', secret } });
  const actions = permissionsOf(Template.fromStack(stack), 'Diff').map((line) => line.split(' ')[0]);
  expect(actions).toEqual(expect.arrayContaining(['secretsmanager:GetSecretValue', 'kms:Decrypt']));
});

test.each([1, 2])('a cache in one subnet, listed %i times, is refused', (times) => {
  const subnets = Array(times).fill('subnet-0123abcd');
  expect(() => configuredStack({ vpc: { id: 'vpc-0123abcd', subnets } })).toThrow('two Availability Zones');
});

test('a template over the size limit is refused', () => {
  const stack = newStack();
  new CohortSync(stack, 'Sync', { redis: { url: 'redis://host' } });
  new CfnResource(stack, 'Large', { type: 'AWS::SNS::Topic' }).addMetadata('text', 'x'.repeat(1_000_000));
  expect(() => Template.fromStack(stack)).toThrow('the limit is 1000000');
});
