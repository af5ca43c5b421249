import type { IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import * as z from 'zod';
import { s3VaultSchema } from '../../config/aws.js';
import {
  type AmplitudeLayout,
  amplitudeLayoutSchema,
  groupTypeSchema,
  prefixSchema,
} from '../../contract/names.js';
import { type SettingOverrides, settingOverridesSchema, settingsFrom } from '../../contract/settings.js';
import type { CacheOptions } from './cache/options.js';
import type { OwnRedisOptions } from './cache/own-redis.js';
import type { CohortOptions } from './cohorts/cohort.js';
import type { ApiOptions } from './compute/api.js';
import type { IdSchemeProps } from './compute/id-schemes.js';
import { refuse, validate } from './validate.js';

/** The settings given here are every cohort's defaults. */
export interface CohortSyncProps extends SettingOverrides {
  /**
   * The cohorts, by id.
   * @default - none until `addCohort`
   */
  readonly cohorts?: Readonly<Record<string, CohortOptions>> | undefined;
  /**
   * The start of every key.
   * @default 'cs'
   */
  readonly prefix?: string | undefined;
  /**
   * The size of the cache to create. It does not go with `redis`.
   * @default - one shard of two cache.r7g.large nodes
   */
  readonly cache?: CacheOptions | undefined;
  /**
   * Your own server or cluster.
   * @default - an ElastiCache Valkey cluster is created
   */
  readonly redis?: OwnRedisOptions | undefined;
  /**
   * Where decisions and members are kept, so that Redis can be lost: `s3://bucket/prefix` in a bucket that has
   * never had versioning. False says that Redis is trusted.
   * @default - a bucket is created, and outlasts the stack
   */
  readonly vault?: string | false | undefined;
  /**
   * The S3 URLs of vaults that `restore` may read, such as a backup.
   * @default - none
   */
  readonly otherVaults?: readonly string[] | undefined;
  /**
   * Keeps cohorts in the index of Amplitude's evaluation-proxy. It needs `redis`, which must be the proxy's.
   * @default - the index is under `prefix`
   */
  readonly amplitude?: AmplitudeLayout | undefined;
  /**
   * How the ids of each group type are stored, by its name.
   * @default - as they come
   */
  readonly idSchemes?: IdSchemeProps | undefined;
  /**
   * Serves memberships and cohorts from a public HTTP API.
   * @default - applications read Redis themselves
   */
  readonly api?: ApiOptions | undefined;
  /**
   * Your own VPC, to which no route or endpoint is added. Its subnets must reach every source and secret.
   * @default - one is created for the cache; with `redis`, the functions run outside any VPC
   */
  readonly vpc?: IVpc | undefined;
  /**
   * Where in `vpc` the cache and the functions go. The cache needs two Availability Zones.
   * @default - its private subnets
   */
  readonly vpcSubnets?: SubnetSelection | undefined;
  /**
   * The Availability Zones of the created VPC. With your own, `vpcSubnets` decides.
   * @default 2
   */
  readonly zones?: 2 | 3 | undefined;
  /**
   * Tags for every resource that takes them, except the dashboard.
   * @default - none
   */
  readonly tags?: Readonly<Record<string, string>> | undefined;
  /**
   * Gives the created VPC a NAT gateway in any case, as a bucket in another region needs.
   * @default - only for an HTTPS or Amplitude source
   */
  readonly internetAccess?: boolean | undefined;
  /**
   * Starts refreshes on messages to `<prefix>:requests`, with Lambdas that are always running and paid for.
   * @default false
   */
  readonly listener?: boolean | undefined;
  /**
   * Where alarms go.
   * @default - a new topic, with no subscription
   */
  readonly alarmTopic?: ITopic | undefined;
  /**
   * Megabytes for each function that works on ids. At 1,769, it has a whole core.
   * @default 1769
   */
  readonly memorySize?: number | undefined;
  /**
   * How long logs are kept.
   * @default RetentionDays.ONE_MONTH
   */
  readonly logRetention?: RetentionDays | undefined;
}

const propsSchema = z.object({
  prefix: prefixSchema.optional(),
  amplitude: amplitudeLayoutSchema.optional(),
  idSchemes: z.record(
    groupTypeSchema,
    z.strictObject({
      lowercase: z.boolean().optional(),
      hashKey: z
        .custom((key) => key === false || typeof key === 'object', 'must be a secret, or false')
        .optional(),
    }),
  ),
  vault: z.literal(false).or(s3VaultSchema).optional(),
  otherVaults: z.array(s3VaultSchema).optional(),
  settings: settingOverridesSchema,
  zones: z.literal([2, 3]).optional(),
});

/** Fails the synth for a wrong prop, or for two that do not go together. */
export function checkProps(scope: Construct, props: CohortSyncProps): void {
  const { prefix, amplitude, zones, vault, otherVaults, idSchemes = {} } = props;
  validate(scope, propsSchema, {
    prefix,
    amplitude,
    zones,
    vault,
    otherVaults,
    idSchemes,
    settings: settingsFrom(props),
  });
  if (props.redis && props.cache) refuse(scope, 'cache', 'does not go with redis. Leave one out.');
  if (props.redis?.securityGroup && !props.vpc) refuse(scope, 'redis.securityGroup', 'needs a vpc.');
  if (amplitude && !props.redis) refuse(scope, 'amplitude', "needs redis, which must be the proxy's own.");
  if (amplitude && Object.values(idSchemes).some(({ lowercase, hashKey }) => lowercase || hashKey))
    refuse(scope, 'idSchemes', 'does not go with amplitude, whose proxy looks ids up as they come.');
  if (zones && (props.vpc || props.redis)) refuse(scope, 'zones', 'is only for a VPC that is created here.');
  if (otherVaults?.length && vault === false) refuse(scope, 'otherVaults', 'does not go with vault: false.');
  if (props.vpcSubnets && !props.vpc) refuse(scope, 'vpcSubnets', 'needs a vpc.');
}
