import { resolve } from 'node:path';
import { CfnOutput, Duration, type RemovalPolicy, Stack } from 'aws-cdk-lib';
import { SecurityGroup, Subnet, Vpc } from 'aws-cdk-lib/aws-ec2';
import { type IKey, Key } from 'aws-cdk-lib/aws-kms';
import { ScheduleExpression } from 'aws-cdk-lib/aws-scheduler';
import { type ISecret, Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import type { Construct } from 'constructs';
import { isFormula } from '../../../contract/formula.js';
import { locationKindOf } from '../../../contract/source.js';
import { secondsIn } from '../../../contract/spans.js';
import { CohortSync } from '../cohort-sync.js';
import type { SourceOptions } from '../cohorts/source-access.js';
import type { ApiKeyOptions } from '../compute/named-keys.js';
import type { CohortSyncProps } from '../props.js';
import type { DeployedConfig, SourceConfig } from './config.js';
import { grantReaders } from './readers.js';

/** The stack that a config file describes. It looks nothing up, so it synthesises without an account. */
export class ConfiguredStack extends Stack {
  readonly cohortSync: CohortSync;
  readonly #folder: string;
  #imports = 0;

  /** @param folder What the config's file paths are relative to. */
  constructor(scope: Construct, config: DeployedConfig, folder: string) {
    super(scope, config.stack ?? 'CohortSync', { description: 'Keeps cohorts in sync in Redis' });
    this.#folder = folder;
    const { prefix, cache, internetAccess, listener, settings, amplitude, api, zones, tags } = config;
    const props = {
      ...settings,
      prefix,
      cache: cache && {
        ...cache,
        removalPolicy: cache.removalPolicy as RemovalPolicy | undefined,
        encryptionKey: this.#key(cache.encryptionKey),
      },
      zones,
      tags,
      internetAccess,
      listener,
      vault: config.vault,
      otherVaults: config.otherVaults,
      amplitude,
      api: api && {
        secret: api.secret ? this.#secret('ApiSecret', api.secret, api.encryptionKey) : undefined,
        keys: this.#keysOf(config),
        pushes: api.pushes,
        webhooks: config.webhooks,
      },
      ...this.#schemesOf(config),
      ...this.#vpcOf(config),
      ...this.#redisOf(config),
    };
    const sync = new CohortSync(this, 'Sync', props);
    this.cohortSync = sync;

    const when = (text: string | undefined): ScheduleExpression | undefined =>
      text === undefined ? undefined : ScheduleExpression.expression(text);
    for (const { source, ...cohort } of config.cohorts) {
      sync.addCohort(cohort.id, {
        ...cohort.settings,
        ...(isFormula(source) ? { source } : this.#sourceOf({ ...cohort, source })),
        owner: cohort.owner,
        description: cohort.description,
        groupType: cohort.groupType,
        marker: cohort.marker,
        schedule: when(cohort.schedule),
        verify: cohort.verify === false ? false : when(cohort.verify),
        staleAfter: cohort.staleAfter
          ? Duration.minutes(Math.ceil(secondsIn(cohort.staleAfter) / 60))
          : cohort.staleAfter === false
            ? false
            : undefined,
      });
    }
    for (const source of config.otherSources) sync.allowSource(this.#sourceOf(source));
    for (const email of config.alarmEmails ?? [])
      sync.alarmTopic.addSubscription(new EmailSubscription(email));
    grantReaders(this, sync, config);
    const wanted = new Set(config.readers?.map(({ access }) => access));
    this.#output('Reader', 'reads', sync.readerEnvironment);
    if (wanted.has('readWithPassword'))
      this.#output('PasswordReader', 'reads with a password', sync.passwordReaderEnvironment);
    if (wanted.has('consume')) this.#output('Consumer', 'consumes', sync.consumerEnvironment);
  }

  #output(id: string, purpose: string, environment: Readonly<Record<string, string>>): void {
    for (const [name, value] of Object.entries(environment)) {
      new CfnOutput(this, `${id}${name}`, {
        value,
        description: `${name} of an application that ${purpose}`,
      });
    }
  }

  #schemesOf({ idSchemes }: DeployedConfig): CohortSyncProps {
    if (!idSchemes) return {};
    const schemes = Object.entries(idSchemes).map(([type, { lowercase, hashKey, encryptionKey }], at) => {
      if (!hashKey) return [type, { lowercase, hashKey }];
      return [
        type,
        {
          lowercase,
          hashKey: this.#referenced(`HashKey${at}`, `idSchemes.${type}.hashKey`, hashKey, encryptionKey),
        },
      ];
    });
    return { idSchemes: Object.fromEntries(schemes) };
  }

  /** The console's keys stay on the machine that runs it. */
  #keysOf({ keys = [], api }: DeployedConfig): ApiKeyOptions[] {
    return keys.flatMap(({ role, secret, ...key }, at) => {
      if (role !== 'read' && role !== 'push') return [];
      return {
        ...key,
        role,
        secret: this.#referenced(`ApiKey${at}`, `keys[${at}].secret`, secret, api?.encryptionKey),
      };
    });
  }

  #referenced(id: string, field: string, reference: string, encryptionKey: string | undefined): ISecret {
    const [, name] = /^secretsmanager:(.*)/.exec(reference) ?? [];
    if (name === undefined) throw new Error(`${field} must be secretsmanager:<name or ARN> on AWS.`);
    if (name.startsWith('arn:')) return this.#secret(id, name, encryptionKey);
    if (encryptionKey) throw new Error(`${field} must name its secret by ARN, as it has an encryptionKey.`);
    return Secret.fromSecretNameV2(this, id, name);
  }

  #vpcOf({ vpc }: DeployedConfig): CohortSyncProps {
    if (!vpc) return {};
    return {
      vpc: Vpc.fromVpcAttributes(this, 'Vpc', { vpcId: vpc.id, availabilityZones: this.availabilityZones }),
      vpcSubnets: { subnets: [...new Set(vpc.subnets)].map((id) => Subnet.fromSubnetId(this, id, id)) },
    };
  }

  #redisOf({ redis }: DeployedConfig): CohortSyncProps {
    if (!redis) return {};
    const { url, secret, readerSecret, iamCache, iamReader, securityGroup: group } = redis;
    return {
      redis: {
        url,
        iamCache,
        iamReader,
        durable: redis.durable,
        secret: secret ? this.#secret('RedisSecret', secret, redis.encryptionKey) : undefined,
        readerSecret: readerSecret
          ? this.#secret('RedisReaderSecret', readerSecret, redis.encryptionKey)
          : undefined,
        securityGroup: group ? SecurityGroup.fromSecurityGroupId(this, 'RedisGroup', group) : undefined,
      },
    };
  }

  #secret(id: string, secretCompleteArn: string, key: string | undefined): ISecret {
    return Secret.fromSecretAttributes(this, id, { secretCompleteArn, encryptionKey: this.#key(key) });
  }

  #key(arn: string | undefined): IKey | undefined {
    return arn === undefined ? undefined : Key.fromKeyArn(this, `Key${this.#imports++}`, arn);
  }

  #sourceOf({ source, encryptionKeys = [] }: SourceConfig): SourceOptions {
    const isFile = locationKindOf(source.location) === 'local';
    return {
      source: isFile ? { ...source, location: resolve(this.#folder, source.location) } : source,
      encryptionKeys: encryptionKeys.map((arn) => this.#key(arn)!),
    };
  }
}
