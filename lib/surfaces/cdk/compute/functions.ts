import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { Duration, RemovalPolicy } from 'aws-cdk-lib';
import { type ISecurityGroup, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { LogGroup, type RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import type { Access } from '../../../contract/access.js';
import { VARIABLES } from '../../../contract/deployment.js';
import { STEP_TIMEOUT_SECONDS } from '../../../contract/steps.js';
import type { Redis } from '../cache/redis.js';
import type { Network } from '../network.js';
import type { IdSchemeAccess } from './id-schemes.js';
import type { VaultAccess } from './vault.js';

/** What Lambda needs to attach a function to a VPC. It checks them against every resource. */
const NETWORK_ACTIONS = [
  'ec2:CreateNetworkInterface',
  'ec2:DeleteNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
];

/** The functions that are given people's ids. The others see only stored ones. */
const ID_TAKERS = ['Ingest', 'Admin', 'Api', 'Push'];

interface FunctionsProps {
  readonly deployment: string;
  /** The variables that say which keys to use. */
  readonly keys: Readonly<Record<string, string>>;
  readonly idSchemes: IdSchemeAccess | undefined;
  readonly vault: VaultAccess | undefined;
  readonly redis: Redis;
  readonly network: Network | undefined;
  readonly logRetention: RetentionDays;
}

export type FunctionOptions = Omit<lambda.FunctionOptions, 'role' | 'vpc' | 'vpcSubnets' | 'logGroup'>;

/** Makes Lambdas of the bundles that the build made from functions/. Each has a role of its own. */
export class Functions extends Construct {
  /** One for all, so that an execution reads as one story. */
  readonly logGroup: LogGroup;
  /** Of every function that is connected to Redis. Undefined when they run outside a VPC. */
  readonly securityGroup: ISecurityGroup | undefined;
  readonly #props: FunctionsProps;

  constructor(scope: Construct, id: string, props: FunctionsProps) {
    super(scope, id);
    const { network, redis, logRetention: retention } = props;
    this.#props = props;
    this.logGroup = new LogGroup(this, 'Logs', { retention, removalPolicy: RemovalPolicy.DESTROY });
    if (!network) return;
    this.securityGroup = new SecurityGroup(this, 'SecurityGroup', {
      vpc: network.vpc,
      allowAllOutbound: redis.isAnywhere,
    });
    redis.allowFrom(this.securityGroup);
  }

  /** The function of functions/<name in lower case>.ts, with a route and a login to Redis. */
  connected(name: string, access: Access, options: FunctionOptions = {}): lambda.Function {
    const { network, redis, keys, vault } = this.#props;
    const schemes = ID_TAKERS.includes(name) ? this.#props.idSchemes : undefined;
    const created = this.#create(name, {
      ...options,
      environment: {
        ...redis.environment(access),
        ...(redis.isDurable && { [VARIABLES.redisDurable]: 'true' }),
        ...keys,
        ...options.environment,
      },
      ...(network && {
        vpc: network.vpc,
        vpcSubnets: network.subnets,
        securityGroups: [
          this.securityGroup!,
          ...(options.securityGroups ?? []),
          ...(schemes?.securityGroups ?? []),
          ...(vault?.securityGroupsOf(name) ?? []),
        ],
      }),
    });
    redis.grantLogin(created, access);
    schemes?.equip(created);
    vault?.equip(name, created);
    // The function waits for its role's own policy. `addToRolePolicy` may make another, which it does not wait for.
    if (network) for (const statement of networkStatements()) created.role!.addToPrincipalPolicy(statement);
    return created;
  }

  /** A function outside the VPC, which reaches AWS and not Redis. */
  detached(name: string, options: FunctionOptions = {}): lambda.Function {
    return this.#create(name, options);
  }

  #create(name: string, options: lambda.FunctionOptions): lambda.Function {
    const scope = new Construct(this, name);
    const role = new iam.Role(scope, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
    this.logGroup.grantWrite(role);
    const root = dirname(createRequire(import.meta.url).resolve('cohort-sync/package.json'));
    return new lambda.Function(scope, 'Default', {
      description: `cohort-sync: ${name}`,
      code: lambda.Code.fromAsset(join(root, 'dist/lambda', name.toLowerCase())),
      handler: 'index.handler',
      runtime: lambda.Runtime.NODEJS_24_X,
      architecture: lambda.Architecture.ARM_64,
      timeout: Duration.seconds(STEP_TIMEOUT_SECONDS),
      ...options,
      role,
      logGroup: this.logGroup,
      environment: { [VARIABLES.deployment]: this.#props.deployment, ...options.environment },
    });
  }
}

/** Only calls made by a function's own code carry its ARN, so this allows the Lambda service alone. */
function networkStatements(): iam.PolicyStatement[] {
  const scope = { actions: NETWORK_ACTIONS, resources: ['*'] };
  return [
    new iam.PolicyStatement(scope),
    new iam.PolicyStatement({
      ...scope,
      effect: iam.Effect.DENY,
      conditions: { ArnLike: { 'lambda:SourceFunctionArn': '*' } },
    }),
  ];
}
