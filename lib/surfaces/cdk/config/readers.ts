// A config's `readers`. Their resources are named after who they are for, so that one can go and the rest stay.
import { createHash } from 'node:crypto';
import { Annotations, CfnCondition, CfnOutput, Fn, Names, Stack, Tags } from 'aws-cdk-lib';
import { Connections, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import type { CohortSync } from '../cohort-sync.js';
import { refuse } from '../validate.js';
import type { DeployedConfig } from './config.js';

const GRANTS = {
  read: 'grantRead',
  readWithPassword: 'grantReadWithPassword',
  consume: 'grantConsume',
} as const;

export function grantReaders(
  stack: Stack,
  sync: CohortSync,
  { readers = [], redis, tags }: DeployedConfig,
): void {
  const roles = new Map<string, ReaderRole>();
  for (const { role, access, securityGroup } of readers) {
    if (!roles.has(role)) roles.set(role, new ReaderRole(stack, role));
    // Readers may share a group, so the network is opened apart from the login.
    sync[GRANTS[access]](roles.get(role)!, { connections: new Connections() });
    sync.cache?.allowGroup(securityGroup);
  }
  for (const role of roles.values())
    for (const [key, value] of Object.entries(tags ?? {})) Tags.of(role).add(key, value);
  if (redis?.securityGroup) openOwnRedis(stack, sync, readers);
}

/**
 * These rules keep their numbers. One with a new name would be refused as a duplicate of the deployed one,
 * and to differ from that it would have to open more of the user's server.
 */
function openOwnRedis(stack: Stack, sync: CohortSync, readers: NonNullable<DeployedConfig['readers']>): void {
  const groups = new Map<number, string>();
  for (const [index, { securityGroup, ruleNumber = index }] of readers.entries()) {
    if ([...groups.values()].includes(securityGroup)) continue;
    if (groups.has(ruleNumber))
      refuse(stack, `readers.${index}.ruleNumber`, `is ${ruleNumber}, as is another reader's.`);
    groups.set(ruleNumber, securityGroup);
    sync.allowFrom(SecurityGroup.fromSecurityGroupId(stack, `ReaderGroup${ruleNumber}`, securityGroup));
  }
  if (groups.size > 1 && readers.some(({ ruleNumber }) => ruleNumber === undefined)) {
    Annotations.of(stack).addWarningV2(
      'cohort-sync:ruleNumber',
      'Before you remove or reorder readers, give each a ruleNumber: its place in the deployed list, from 0.',
    );
  }
}

/**
 * Takes a reader's permissions. ElastiCache lets in only its own account's roles, so a role of another
 * account gets one here to assume. Which case it is shows only when the stack is deployed.
 */
class ReaderRole extends Construct implements iam.IGrantable {
  readonly grantPrincipal: iam.IPrincipal;

  constructor(stack: Stack, arn: string) {
    super(stack, `Reader${createHash('sha256').update(arn).digest('hex').slice(0, 8)}`);
    const condition = isForeign(stack, arn.split(':')[4]!);
    const standIn = new iam.Role(this, 'Role', { assumedBy: new iam.ArnPrincipal(arn) });
    (standIn.node.defaultChild as iam.CfnRole).cfnOptions.condition = condition;
    new CfnOutput(this, 'Assumes', {
      condition,
      value: standIn.roleArn,
      description: `The role that ${arn} assumes`,
    });

    const name = Fn.conditionIf(condition.logicalId, standIn.roleName, arn.split('/').at(-1)).toString();
    const policy = new iam.Policy(this, 'Policy', {
      // Other stacks, also of other regions, may give the same role a policy.
      policyName: `${Names.uniqueResourceName(this, { maxLength: 64 })}-${stack.region}`,
      roles: [iam.Role.fromRoleName(this, 'Holder', name)],
    });
    this.grantPrincipal = Object.assign(new iam.ArnPrincipal(arn), {
      // So that a secret of this stack needs no policy of its own.
      principalAccount: stack.account,
      addToPrincipalPolicy: (statement: iam.PolicyStatement): iam.AddToPrincipalPolicyResult => {
        policy.addStatements(statement);
        return { statementAdded: true, policyDependable: policy };
      },
    });
  }
}

/** One condition for each account, as CDK warns of two that are alike. */
function isForeign(stack: Stack, account: string): CfnCondition {
  const id = `IsForeign${account}`;
  const expression = Fn.conditionNot(Fn.conditionEquals(account, stack.account));
  return (
    (stack.node.tryFindChild(id) as CfnCondition | undefined) ?? new CfnCondition(stack, id, { expression })
  );
}
