import { RemovalPolicy } from 'aws-cdk-lib';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Construct } from 'constructs';
import { cacheOptionsSchema } from '../../../config/aws.js';
import { refuse, validate } from '../validate.js';

export const DEFAULT_CACHE = {
  nodeType: 'cache.r7g.large',
  shards: 1,
  replicas: 1,
  engineVersion: '8.2',
  backupDays: 7,
} as const;
const MAX_NODES = 90;
const DURABLE_NODE = /^cache\.([mr][678]g|c[78]gn)\./;

export interface CacheOptions {
  /**
   * It can be changed later, while the cache serves.
   * @default 'cache.r7g.large'
   */
  readonly nodeType?: string | undefined;
  /**
   * It can be changed later, while the cache serves.
   * @default 1
   */
  readonly shards?: number | undefined;
  /**
   * Replicas of each shard, from 1 to 5. It can be changed later, while the cache serves.
   * @default 1
   */
  readonly replicas?: number | undefined;
  /**
   * The version of Valkey, from 7.2.
   * @default '8.2'
   */
  readonly engineVersion?: string | undefined;
  /**
   * What becomes of the cache when it is deleted. RETAIN also keeps its users and its network.
   * @default RemovalPolicy.SNAPSHOT
   */
  readonly removalPolicy?: RemovalPolicy | undefined;
  /**
   * Days for which each daily backup is kept, up to 35. With 0, none is made.
   * @default 7
   */
  readonly backupDays?: number | undefined;
  /**
   * The name of a snapshot that fills a new cache. It cannot be added, changed or taken out later.
   * @default - the cache starts empty
   */
  readonly restoreFrom?: string | undefined;
  /**
   * Encrypts the cache's disks and backups. It cannot be added or changed later.
   * @default - a key that AWS manages
   */
  readonly encryptionKey?: IKey | undefined;
  /**
   * Sends slow commands to a log group. Their keys hold members' ids.
   * @default false
   */
  readonly slowLog?: boolean | undefined;
  /**
   * Valkey 9's durability: `sync` loses no acknowledged write, and `async` is refused. It cannot be turned on or off later.
   * @default - a failover can lose the last writes
   */
  readonly durability?: 'sync' | 'async' | undefined;
}

/** Refuses at synth what ElastiCache would refuse part way through a deployment. */
export function checkCacheOptions(scope: Construct, options: CacheOptions): void {
  validate(scope, cacheOptionsSchema, { ...options, encryptionKey: undefined });
  const { nodeType = DEFAULT_CACHE.nodeType, engineVersion = DEFAULT_CACHE.engineVersion } = options;
  const { shards = DEFAULT_CACHE.shards, replicas = DEFAULT_CACHE.replicas } = options;
  const version = Number(engineVersion);
  const nodes = shards * (replicas + 1);

  if (nodes > MAX_NODES)
    refuse(scope, 'shards', `and replicas make ${nodes} nodes, and the limit is ${MAX_NODES}.`);
  if (/^cache\.\w+gd\./.test(nodeType))
    refuse(scope, 'nodeType', 'needs data tiering. Use one without, such as cache.r7g.large.');
  if (version < 7.2) refuse(scope, 'engineVersion', 'must be 7.2 or later, as there is no earlier Valkey.');
  if (!options.durability) return;
  if (options.durability === 'async')
    refuse(
      scope,
      'durability',
      'must be sync. With async, a failover can lose acknowledged writes unnoticed.',
    );
  if (version < 9) refuse(scope, 'durability', 'needs an engineVersion of 9.0 or later.');
  if (!DURABLE_NODE.test(nodeType))
    refuse(scope, 'durability', 'needs a nodeType of m6g to m8g, r6g to r8g, c7gn or c8gn.');
}
