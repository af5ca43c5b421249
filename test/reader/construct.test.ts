import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Template } from 'aws-cdk-lib/assertions';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { expect, test } from 'vitest';
import { readConfig } from '../../lib/surfaces/cdk/config/config.js';
import { ConfiguredStack } from '../../lib/surfaces/cdk/config/configured-stack.js';
import { CohortSync } from '../../lib/surfaces/cdk/index.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { newApp, newStack, permissionsOf, propertiesOf } from '../cdk/support.js';

const SECRET = 'arn:aws:secretsmanager:us-east-1:123456789012:secret:keys-AbCdEf';

function synthesise(props) {
  const stack = newStack();
  const api = { secret: Secret.fromSecretCompleteArn(stack, 'Keys', SECRET) };
  const sync = new CohortSync(stack, 'Sync', { api, ...props });
  return { sync, template: Template.fromStack(stack) };
}

test('the API has the routes, a read-only login, and a way to its keys', () => {
  const { template } = synthesise({});

  expect(propertiesOf(template, 'AWS::ApiGatewayV2::Route').map(({ RouteKey }) => RouteKey)).toEqual([
    'GET /sdk/v2/memberships/{proxy+}',
    'GET /sdk/v1/cohort/{proxy+}',
    'GET /v1/cohorts/{proxy+}',
    'GET /health',
    'GET /status',
    'POST /v1/memberships',
    'POST /v1/cohorts/{proxy+}',
    'POST /v1/webhooks/amplitude',
    'POST /v1/webhooks/mixpanel',
  ]);
  expect(permissionsOf(template, 'Push').join()).toMatch(/states:StartExecution/);
  const permissions = permissionsOf(template, 'Api');
  expect(permissions).toContain(`secretsmanager:GetSecretValue ${SECRET}`);
  expect(permissions.join()).toMatch(/elasticache:Connect \S*reader/i);
  expect(permissions.join()).not.toMatch(/writer|states:/i);
  expect(JSON.stringify(propertiesOf(template, 'AWS::EC2::VPCEndpoint'))).toContain('secretsmanager');
  template.resourceCountIs('AWS::EC2::NatGateway', 0);
});

test("each function is told of its own role's named keys, and may read no other", () => {
  const stack = newStack();
  const key = (name, role) => ({
    name,
    role,
    cohorts: ['a-*'],
    secret: Secret.fromSecretNameV2(stack, name, name),
  });
  new CohortSync(stack, 'Sync', { api: { keys: [key('shop', 'read'), key('growth', 'push')] } });
  const template = Template.fromStack(stack);

  const lists = propertiesOf(template, 'AWS::SecretsManager::Secret').map(({ SecretString }) =>
    JSON.parse(SecretString),
  );
  expect(lists).toEqual([
    [{ name: 'shop', role: 'read', cohorts: ['a-*'], secret: 'secretsmanager:shop' }],
    [{ name: 'growth', role: 'push', cohorts: ['a-*'], secret: 'secretsmanager:growth' }],
  ]);
  const secretsOf = (name) =>
    new Set(
      permissionsOf(template, name)
        .join()
        .match(/secret:(shop|growth)/g),
    );
  expect([secretsOf('Api'), secretsOf('Push')]).toEqual([
    new Set(['secret:shop']),
    new Set(['secret:growth']),
  ]);
  expect(() => synthesise({ api: {} })).toThrow('api needs keys');
});

test("a config's keys reach the API, and what AWS cannot do is refused by name", () => {
  const folder = temporaryFolder();
  const deploy = (config) => {
    writeFileSync(join(folder, 'config.json'), JSON.stringify({ cohorts: [], api: {}, ...config }));
    return new ConfiguredStack(newApp(), readConfig(join(folder, 'config.json')), folder);
  };
  const shop = { name: 'shop', role: 'read', secret: `secretsmanager:${SECRET}` };
  const support = { name: 'support', role: 'view', secret: 'env:SUPPORT_KEY' };

  const template = Template.fromStack(deploy({ keys: [shop, support] }));
  expect(
    propertiesOf(template, 'AWS::SecretsManager::Secret').map(({ SecretString }) => JSON.parse(SecretString)),
  ).toEqual([[shop]]);
  expect(() => deploy({ keys: [{ ...support, role: 'push' }] })).toThrow(
    'keys[0].secret must be secretsmanager:',
  );
  expect(() => deploy({ keys: [shop], notify: 'env:HOOK' })).toThrow(/notify: is only for run.*alarm/);
});

test("every function that reaches Redis, and every reader, is given the proxy's layout", () => {
  const amplitude = { project: '123', prefix: 'amp' };
  const { sync, template } = synthesise({ amplitude, redis: { url: 'rediss://cache.example.com' } });
  const connected = propertiesOf(template, 'AWS::Lambda::Function')
    .map(({ Environment }) => Environment.Variables)
    .filter((variables) => variables.COHORT_SYNC_REDIS);

  expect(connected.length).toBeGreaterThan(8);
  for (const variables of [...connected, sync.readerEnvironment]) {
    expect(variables).toMatchObject({
      COHORT_SYNC_AMPLITUDE_PROJECT: '123',
      COHORT_SYNC_AMPLITUDE_PREFIX: 'amp',
    });
  }
  expect(() => synthesise({ amplitude })).toThrow('amplitude needs redis');
});
