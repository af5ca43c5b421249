// What the construct, its functions and the command must agree on to find each other.

import { variableOf } from './settings.js';

/** The descriptions of a stack's outputs. Their keys depend on where the construct is. */
export const OUTPUTS = {
  stateMachine: 'cohort-sync: the state machine that refreshes cohorts',
  admin: 'cohort-sync: the admin function',
  ingest: 'cohort-sync: the function that reads sources',
  api: 'cohort-sync: the URL of the HTTP API',
  vault: 'cohort-sync: the vault',
  smokeSource: 'cohort-sync: the source that the smoke test loads',
} as const;

/** The environment of a process. A function's holds no secret. */
export const VARIABLES = {
  /** The URL, without a password. */
  redis: variableOf('redis'),
  /** The ElastiCache replication group for which to sign an IAM token. */
  redisIamCache: variableOf('redisIamCache'),
  /** That replication group's region, if it may not be the client's own. */
  redisRegion: variableOf('redisRegion'),
  /** The ARN of the secret with the password. */
  redisSecret: variableOf('redisSecret'),
  /** `true` if Redis answers a write only once no failover can lose it. */
  redisDurable: variableOf('redisDurable'),
  /** For `doctor`: the variables above as a reader has them, in JSON. */
  readerLogin: variableOf('readerLogin'),
  prefix: variableOf('prefix'),
  /** Whom the activity names for what this process changes. */
  actor: variableOf('actor'),
  vault: variableOf('vault'),
  amplitudeProject: variableOf('amplitudeProject'),
  amplitudePrefix: variableOf('amplitudePrefix'),
  /** The key that ids are hashed with. A function has `idSchemes` instead. */
  hashKey: variableOf('hashKey'),
  /** JSON of each group type's `SchemeOptions`, which name their keys' secrets. */
  idSchemes: variableOf('idSchemes'),
  /** The ARN of the secret with the HTTP API's unnamed keys. */
  apiSecret: variableOf('apiSecret'),
  /** The ARN of the secret that lists a function's named keys. */
  keyList: variableOf('keyList'),
  /** For the function that takes pushes: the state machine's ARN, and `WebhookOptions` in JSON. */
  stateMachine: variableOf('stateMachine'),
  webhooks: variableOf('webhooks'),
  /** Tells this deployment's logs, metrics and events from another's. */
  deployment: 'POWERTOOLS_SERVICE_NAME',
} as const;

/** The configured cohorts travel in Plan's payload, and must leave room for the rest of its 256 KiB. */
export const MAX_CONFIGURED_BYTES = 200_000;
/** A request that only waits stays inside the limit of 25,000 history events, and can be redriven. */
export const EXECUTION_TIMEOUT_HOURS = 12;
/** GC hands over when two minutes are left, so the command hears from it twice a minute. */
export const ADMIN_TIMEOUT_SECONDS = 150;
