// The resources that an update of a deployed stack must keep, and what would make CloudFormation replace them.
import type { Resource } from './names/deployment.js';

export const FROZEN_STACK = new URL('fixtures/stack.jsonl', import.meta.url);

export const READERS = ['a', 'b', 'c'].map((name) => ({
  role: `arn:aws:iam::123456789012:role/${name}`,
  securityGroup: `sg-${name.repeat(8)}`,
}));

type Resources = Record<string, Resource>;

const KEPT_TYPES = /^AWS::(ElastiCache::|StepFunctions::|EC2::(VPC|Subnet|SecurityGroup)$)/;
/** CloudFormation changes these in place. Any other property is taken to cause a replacement. */
const IN_PLACE = [
  'AccessString',
  'DefinitionString',
  'LoggingConfiguration',
  'PolicyDocument',
  'SecurityGroupEgress',
  'SnapshotRetentionLimit',
  'Tags',
];

/** A reader's ingress rule and its policy. The same rule under another id would be refused as a duplicate. */
export function resourcesOfReader(resources: Resources, { role, securityGroup }: (typeof READERS)[number]) {
  return Object.entries(resources).filter(
    ([, { Type, Properties }]) =>
      (Type.endsWith('Ingress') && Properties.SourceSecurityGroupId === securityGroup) ||
      (Type === 'AWS::IAM::Policy' && JSON.stringify(Properties.Roles).includes(`"${role.split('/')[1]}"`)),
  );
}

export function keptResources(resources: Resources) {
  return [
    ...Object.entries(resources).filter(([, { Type }]) => KEPT_TYPES.test(Type)),
    ...READERS.flatMap((reader) => resourcesOfReader(resources, reader)),
  ].map(([id, { Type, Properties }]) => ({
    id,
    type: Type,
    properties: Object.fromEntries(Object.entries(Properties).filter(([name]) => !IN_PLACE.includes(name))),
  }));
}
