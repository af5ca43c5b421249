import { Template } from 'aws-cdk-lib/assertions';
import { afterEach, expect, test, vi } from 'vitest';
import { adminHandler } from '../../functions/admin.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { awsHost } from '../../lib/surfaces/lambda/aws-host.js';
import { newInvocation } from '../../lib/surfaces/local/host.js';
import { startServer } from '../../scripts/servers/index.js';
import { configuredStack, propertiesOf, text } from '../cdk/support.js';
import { Site } from '../support/site.js';
import { clientOf, KEY, PEOPLE } from './support.js';

const ARN = 'arn:aws:secretsmanager:us-east-1:123456789012:secret:api-AbCdEf';
const idSchemes = { Email: { lowercase: true, hashKey: 'secretsmanager:hash-key' } };

afterEach(() => vi.unstubAllEnvs());

test("only the functions that take people's ids know the schemes and may read the key", () => {
  const template = Template.fromStack(configuredStack({ idSchemes, api: { secret: ARN } }));
  const told = propertiesOf(template, 'AWS::Lambda::Function').filter(
    ({ Environment }) => Environment?.Variables.COHORT_SYNC_ID_SCHEMES,
  );
  const takers = ['Admin', 'Api', 'Ingest', 'Push'];
  expect(told.map(({ Description }) => String(Description).split(' ')[1]).sort()).toEqual(takers);
  for (const { Environment, VpcConfig } of told) {
    expect(JSON.parse(text(Environment.Variables.COHORT_SYNC_ID_SCHEMES))).toEqual(idSchemes);
    expect(JSON.stringify(VpcConfig)).toContain('IdSchemesToSecrets');
  }
  const granted = propertiesOf(template, 'AWS::IAM::Policy').filter((policy) =>
    JSON.stringify(policy).includes('secret:hash-key'),
  );
  expect(granted.map(({ PolicyName }) => /Functions(\w+?)Role/.exec(PolicyName)[1]).sort()).toEqual(takers);
});

test("a deployment refuses a key from this machine, and a scheme in Amplitude's layout", async () => {
  expect(() => configuredStack({ idSchemes: { User: { hashKey: 'env:KEY' } } })).toThrow(
    'must be secretsmanager:',
  );
  const proxy = { amplitude: { project: '1' }, redis: { url: 'redis://cache.example.com' } };
  expect(() => configuredStack({ idSchemes, ...proxy })).toThrow('does not go with amplitude');
  const client = new CohortClient({ stack: 'Stack', hashKey: 'env:KEY' });
  await expect(client.sync('a')).rejects.toThrow("cannot read this machine's environment");
});

test('a function takes the schemes from its environment', async () => {
  await using server = await startServer();
  const site = new Site(server);
  await clientOf(site, KEY).sync('a', PEOPLE);
  vi.stubEnv('COHORT_SYNC_REDIS', server.url);
  vi.stubEnv('COHORT_SYNC_PREFIX', site.prefix);
  vi.stubEnv('COHORT_SYNC_ID_SCHEMES', JSON.stringify({ User: { hashKey: 'env:MY_KEY' } }));
  vi.stubEnv('MY_KEY', KEY);
  const call = { operation: 'memberships', groupType: 'User', id: PEOPLE[0] };
  expect(await adminHandler(awsHost)(call, newInvocation(site))).toEqual(['a']);
});
