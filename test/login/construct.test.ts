import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Template } from 'aws-cdk-lib/assertions';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { expect, test } from 'vitest';
import { accessString } from '../../lib/contract/access.js';
import { readConfig } from '../../lib/surfaces/cdk/config/config.js';
import { ConfiguredStack } from '../../lib/surfaces/cdk/config/configured-stack.js';
import { CohortSync } from '../../lib/surfaces/cdk/index.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { newApp, newStack, permissionsOf, propertiesOf, text } from '../cdk/support.js';

test('the config file can ask for a reader with a password, and for a consumer', () => {
  const folder = temporaryFolder();
  const readers = ['readWithPassword', 'consume'].map((access, index) => ({
    role: `arn:aws:iam::123456789012:role/${access}`,
    securityGroup: `sg-0123abc${index}`,
    access,
  }));
  // The API wants the same endpoint for Secrets Manager.
  const api = { secret: 'arn:aws:secretsmanager:us-east-1:123456789012:secret:keys-AbCdEf' };
  writeFileSync(join(folder, 'config.json'), JSON.stringify({ cohorts: [], readers, api }));
  const template = Template.fromStack(
    new ConfiguredStack(newApp(), readConfig(join(folder, 'config.json')), folder),
  );

  const [user] = propertiesOf(template, 'AWS::ElastiCache::User', /PasswordReader/);
  expect(user.AccessString).toBe(accessString('read', 'cs'));
  expect(text(user.AuthenticationMode.Passwords[0])).toMatch(
    /^{{resolve:secretsmanager:<SyncCacheReaderSecret\w+>:SecretString:password::}}$/,
  );
  const [{ GenerateSecretString }] = propertiesOf(template, 'AWS::SecretsManager::Secret');
  expect(JSON.parse(GenerateSecretString.SecretStringTemplate)).toEqual({ username: user.UserName });
  expect(propertiesOf(template, 'AWS::ElastiCache::UserGroup')[0].UserIds).toHaveLength(4);

  const policyOf = (role) =>
    JSON.stringify(
      propertiesOf(template, 'AWS::IAM::Policy').find(({ Roles }) => Roles[0]['Fn::If']?.[2] === role),
    );
  expect(policyOf('readWithPassword')).toMatch(/GetSecretValue.*SyncCacheReaderSecret/);
  expect(policyOf('readWithPassword')).not.toContain('elasticache:Connect');
  expect(policyOf('consume')).toMatch(/elasticache:Connect.*SyncCacheConsumer/);
  expect(Object.keys(template.findOutputs('*'))).toEqual(
    expect.arrayContaining(['PasswordReaderCOHORTSYNCREDISSECRET', 'ConsumerCOHORTSYNCREDISIAMCACHE']),
  );
});

test("a deployment and its readers log in with IAM to the user's own cache", () => {
  const stack = newStack();
  const redis = { url: 'rediss://writer@cache.example.com', iamCache: 'own', iamReader: 'reader' };
  const sync = new CohortSync(stack, 'Sync', { redis });
  sync.grantRead(new Role(stack, 'App', { assumedBy: new ServicePrincipal('ecs-tasks.amazonaws.com') }));
  const template = Template.fromStack(stack);
  const logins = (name) =>
    permissionsOf(template, name)
      .flatMap((line) => /^elasticache:Connect .*:(\w+:\w+)$/.exec(line)?.[1] ?? [])
      .sort();

  expect(logins('Diff')).toEqual(['replicationgroup:own', 'user:writer']);
  expect(logins('App')).toEqual(['replicationgroup:own', 'user:reader']);
  expect(logins('Admin')).toEqual(['replicationgroup:own', 'user:reader', 'user:writer']);
  expect(propertiesOf(template, 'AWS::Lambda::Function', /Diff/)[0].Environment.Variables).toMatchObject({
    COHORT_SYNC_REDIS: redis.url,
    COHORT_SYNC_REDIS_IAM_CACHE: 'own',
  });
  expect(sync.readerEnvironment).toMatchObject({
    COHORT_SYNC_REDIS: 'rediss://reader@cache.example.com',
    COHORT_SYNC_REDIS_IAM_CACHE: 'own',
  });
});

test.each([
  [{ url: 'redis://writer@host', iamCache: 'own' }, /rediss:\/\/user@host/],
  [{ url: 'rediss://host', iamCache: 'own' }, /rediss:\/\/user@host/],
  [{ url: 'rediss://writer@host', iamCache: 'Own' }, /lower case/],
  [{ url: 'rediss://writer@host', iamReader: 'reader' }, /needs redis.iamCache/],
  [{ url: 'rediss://writer@host', iamCache: 'own', secret: 'redis' }, /Leave one out/],
])('%o is refused at synth', (redis, message) => {
  const stack = newStack();
  const secret = redis.secret && Secret.fromSecretNameV2(stack, 'Secret', redis.secret);
  expect(() => new CohortSync(stack, 'Sync', { redis: { ...redis, secret } })).toThrow(message);
});
