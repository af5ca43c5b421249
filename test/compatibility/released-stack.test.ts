// What CloudFormation would do to a stack of the release, judged from the two templates.
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Template } from 'aws-cdk-lib/assertions';
import { beforeAll, describe, expect, test } from 'vitest';
import { checkout } from '../../scripts/programs.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { configFile, configuredStack } from '../cdk/support.js';
import { run } from '../support/process.js';
import { extractRelease } from './released.js';

const KEPT = /^AWS::(ElastiCache::|StepFunctions::|EC2::(VPC|Subnet|SecurityGroup)$)/;
/** CloudFormation changes these in place. Any other difference fails the test. */
const IN_PLACE = ['AccessString', 'SnapshotRetentionLimit', 'DefinitionString'];
const readers = ['a', 'b', 'c'].map((name) => ({
  role: `arn:aws:iam::123456789012:role/${name}`,
  securityGroup: `sg-${name.repeat(8)}`,
}));

async function releasedResources(config) {
  const root = temporaryFolder();
  extractRelease(root);
  for (const folder of ['node_modules', 'dist']) symlinkSync(join(checkout, folder), join(root, folder));
  const { context } = JSON.parse(readFileSync(join(root, 'cdk.json'), 'utf8'));
  const shortcuts = {
    'aws:cdk:disable-asset-staging': true,
    '@aws-cdk/core:validateAgainstDefaultRules': false,
  };
  const env = {
    CDK_OUTDIR: root,
    CDK_CONTEXT_JSON: JSON.stringify({ ...context, ...shortcuts, config: configFile(config) }),
  };
  const { exitCode, stderr } = await run(process.execPath, ['--import', 'tsx', 'lib/surfaces/cdk/app.ts'], {
    cwd: root,
    env,
  });
  if (exitCode !== 0) throw new Error(stderr);
  return JSON.parse(readFileSync(join(root, 'Cohorts.template.json'), 'utf8')).Resources;
}

const resourcesOf = (config) => Template.fromStack(configuredStack(config)).toJSON().Resources;
const entries = (resources, type: RegExp) =>
  Object.entries(resources).filter(([, { Type }]) => type.test(Type));
const rulesOf = (resources, { securityGroup }) =>
  entries(resources, /Ingress$/).filter(
    ([, { Properties }]) => Properties.SourceSecurityGroupId === securityGroup,
  );
const policiesOf = (resources, { role }) =>
  entries(resources, /IAM::Policy$/).filter(([, { Properties }]) =>
    JSON.stringify(Properties.Roles).includes(`"${role.split('/')[1]}"`),
  );

describe.each(['with-cache', 'with-own-redis'])('updating the released stack %s', (name) => {
  const config = {
    ...JSON.parse(readFileSync(join(import.meta.dirname, `fixtures/${name}.config.json`), 'utf8')),
    readers,
  };
  let before;
  let after;
  beforeAll(async () => {
    before = await releasedResources(config);
    after = resourcesOf(config);
  });

  test('replaces no cache, user, state machine or network', () => {
    const fixed = ({ Type, Properties }) => [
      Type,
      Object.entries(Properties).filter(([key]) => !IN_PLACE.includes(key)),
    ];
    expect(entries(before, KEPT).length).toBeGreaterThan(3);
    for (const [id, resource] of entries(before, KEPT))
      expect([id, fixed(after[id])]).toEqual([id, fixed(resource)]);
  });

  // New resources are created first, and old ones deleted last.
  test.each(readers)('keeps the way in and the login of $role', (reader) => {
    const [[oldId, { Properties: oldRule }]] = rulesOf(before, reader);
    const [[id, { Properties: rule }]] = rulesOf(after, reader);
    // The same rule under another id would be refused as a duplicate.
    expect(rule).toEqual(id === oldId ? oldRule : { ...oldRule, ToPort: oldRule.ToPort + 1 });

    const [[oldPolicyId, { Properties: oldPolicy }]] = policiesOf(before, reader);
    const [[, { Properties: policy }]] = policiesOf(after, reader);
    expect(policy.PolicyDocument).toEqual(oldPolicy.PolicyDocument);
    expect(after[oldPolicyId]).toBeUndefined();
    expect(JSON.stringify(policy.PolicyName)).toMatch(/Cohorts.*AWS::Region/);
  });

  test("removing the first reader then leaves the others' resources as they are", () => {
    const rest = readers
      .map((reader, ruleNumber) => (config.redis ? { ...reader, ruleNumber } : reader))
      .slice(1);
    const later = resourcesOf({ ...config, readers: rest });
    for (const find of [rulesOf, policiesOf]) {
      expect(find(later, readers[0])).toEqual([]);
      for (const reader of rest) expect(find(later, reader)).toEqual(find(after, reader));
    }
  });
});
