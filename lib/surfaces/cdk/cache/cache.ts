import { RemovalPolicies, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { Metric, type MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import { CfnSecurityGroupIngress, type IConnectable, Port, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import * as elasticache from 'aws-cdk-lib/aws-elasticache';
import type { Grant, IGrantable } from 'aws-cdk-lib/aws-iam';
import { LogGroup, type RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { VARIABLES } from '../../../contract/deployment.js';
import type { Network } from '../network.js';
import { refuse } from '../validate.js';
import { type CacheOptions, checkCacheOptions, DEFAULT_CACHE } from './options.js';
import type { Redis, UserKind } from './redis.js';
import { grantConnect, Users } from './users.js';

const PORT = 6379;

interface CacheProps {
  /** Unique in the account and region, and in lower case. */
  readonly name: string;
  readonly prefix: string;
  readonly network: Network;
  readonly options: CacheOptions;
  readonly logRetention: RetentionDays;
}

/** An ElastiCache Valkey cluster whose users log in with IAM, unless a reader asks for a password. */
export class Cache extends Construct implements Redis {
  readonly isAnywhere = false;
  readonly hasReader = true;
  readonly isDurable: boolean;
  readonly replicationGroup: elasticache.CfnReplicationGroup;
  /** The ids that each shard's nodes are created with. Resharding can change them. */
  readonly nodes: readonly (readonly string[])[];
  readonly #securityGroup: SecurityGroup;
  readonly #users: Users;

  constructor(scope: Construct, id: string, { name, prefix, network, options, logRetention }: CacheProps) {
    super(scope, id);
    checkCacheOptions(this, options);
    if (!/^[\w.:-]+$/.test(prefix)) {
      refuse(scope, 'prefix', "goes into the cache's access rules, so use only letters, digits and _.:-");
    }
    const { nodeType = DEFAULT_CACHE.nodeType, engineVersion = DEFAULT_CACHE.engineVersion } = options;
    const { shards = DEFAULT_CACHE.shards, replicas = DEFAULT_CACHE.replicas } = options;
    const { removalPolicy = RemovalPolicy.SNAPSHOT } = options;
    this.isDurable = options.durability === 'sync';
    const description = `Cohorts of ${this.node.path}`;

    this.#securityGroup = new SecurityGroup(this, 'SecurityGroup', {
      vpc: network.vpc,
      allowAllOutbound: false,
    });
    const subnets = new elasticache.CfnSubnetGroup(this, 'Subnets', {
      description,
      subnetIds: network.subnetsInTwoZones(),
    });
    this.#users = new Users(this, { name, prefix, network, subnets });
    this.#users.get('write');
    this.#users.get('read');
    const parameters = new elasticache.CfnParameterGroup(this, 'Parameters', {
      description,
      cacheParameterGroupFamily: `valkey${Number.parseInt(engineVersion, 10)}`,
      properties: { 'cluster-enabled': 'yes', 'maxmemory-policy': 'noeviction' },
    });

    this.replicationGroup = new elasticache.CfnReplicationGroup(this, 'Resource', {
      // With a fixed id, CloudFormation refuses a change that would swap in an empty cache.
      replicationGroupId: name,
      replicationGroupDescription: description,
      engine: 'valkey',
      engineVersion,
      cacheNodeType: nodeType,
      clusterMode: 'enabled',
      numNodeGroups: shards,
      replicasPerNodeGroup: replicas,
      automaticFailoverEnabled: true,
      multiAzEnabled: true,
      transitEncryptionEnabled: true,
      atRestEncryptionEnabled: true,
      kmsKeyId: options.encryptionKey?.keyArn,
      snapshotRetentionLimit: options.backupDays ?? DEFAULT_CACHE.backupDays,
      snapshotName: options.restoreFrom,
      durability: options.durability,
      logDeliveryConfigurations: options.slowLog ? [this.#slowLog(logRetention)] : undefined,
      port: PORT,
      userGroupIds: [this.#users.group.ref],
      cacheSubnetGroupName: subnets.ref,
      cacheParameterGroupName: parameters.ref,
      securityGroupIds: [this.#securityGroup.securityGroupId],
    });
    this.replicationGroup.cfnOptions.updatePolicy = { useOnlineResharding: true };
    this.replicationGroup.applyRemovalPolicy(removalPolicy);
    // What a kept cache uses cannot be deleted.
    if (removalPolicy === RemovalPolicy.RETAIN) {
      // A kept rule would stop the functions' security group from being deleted.
      RemovalPolicies.of(this).retain({ excludeResourceTypes: ['AWS::EC2::SecurityGroupIngress'] });
      network.retain();
    }

    const numbered = (count: number, digits: number): string[] =>
      Array.from({ length: count }, (_, index) => String(index + 1).padStart(digits, '0'));
    this.nodes = numbered(shards, 4).map((shard) =>
      numbered(replicas + 1, 3).map((node) => `${this.replicationGroup.ref}-${shard}-${node}`),
    );
  }

  environment(user: UserKind): Record<string, string> {
    const { ref, attrConfigurationEndPointAddress: host } = this.replicationGroup;
    const { resource, secret } = this.#users.get(user);
    return {
      [VARIABLES.redis]: `rediss://${resource.userName}@${host}:${PORT}`,
      ...(secret
        ? { [VARIABLES.redisSecret]: secret.secretArn }
        : { [VARIABLES.redisIamCache]: ref, [VARIABLES.redisRegion]: Stack.of(this).region }),
    };
  }

  grantLogin(grantee: IGrantable, user: UserKind): Grant {
    const { resource, secret } = this.#users.get(user);
    return (
      secret?.grantRead(grantee) ?? grantConnect(this, grantee, this.replicationGroup.ref, resource.attrArn)
    );
  }

  allowFrom(client: IConnectable): void {
    // From the client's side, so that the rules of a client in another stack are made there.
    client.connections.allowTo(this.#securityGroup, Port.tcp(PORT), 'Cohorts');
  }

  /**
   * Opens the port to a group, by a rule that is named after the group alone. It also covers the next port,
   * where nothing listens. That lets it exist beside a rule of `allowFrom` while an update replaces that one.
   */
  allowGroup(groupId: string): void {
    if (this.node.tryFindChild(groupId)) return;
    new CfnSecurityGroupIngress(this, groupId, {
      groupId: this.#securityGroup.securityGroupId,
      sourceSecurityGroupId: groupId,
      ...Port.tcpRange(PORT, PORT + 1).toRuleJson(),
      description: 'Cohorts',
    });
  }

  /** An ElastiCache metric of one of `nodes`. */
  metric(metricName: string, node: string, options?: MetricOptions): Metric {
    const dimensionsMap = { CacheClusterId: node };
    return new Metric({
      namespace: 'AWS/ElastiCache',
      metricName,
      dimensionsMap,
      statistic: 'Maximum',
      ...options,
    });
  }

  #slowLog(
    retention: RetentionDays,
  ): elasticache.CfnReplicationGroup.LogDeliveryConfigurationRequestProperty {
    const { logGroupName } = new LogGroup(this, 'SlowLog', {
      retention,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    return {
      logType: 'slow-log',
      logFormat: 'json',
      destinationType: 'cloudwatch-logs',
      destinationDetails: { cloudWatchLogsDetails: { logGroup: logGroupName } },
    };
  }
}
