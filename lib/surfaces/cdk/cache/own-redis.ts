import { Stack } from 'aws-cdk-lib';
import { type IConnectable, Port } from 'aws-cdk-lib/aws-ec2';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { redisUrlSchema } from '../../../config/aws.js';
import { VARIABLES } from '../../../contract/deployment.js';
import { grantSecret } from '../secrets.js';
import { refuse, withoutTokens } from '../validate.js';
import type { Redis, UserKind } from './redis.js';
import { elastiCacheArn, grantConnect } from './users.js';

const USER_IN_URL = /^rediss:\/\/([^@]+)@/;

export interface OwnRedisOptions {
  /** `redis[s]://[user@]host[:port][/db]`, without a password. A server, or any node of a cluster. */
  readonly url: string;
  /**
   * The password, or JSON with `username` and `password`.
   * @default - no password
   */
  readonly secret?: ISecret | undefined;
  /**
   * The same for a read-only user, which `grantRead` lets applications fetch.
   * @default - `grantRead` gives network access only
   */
  readonly readerSecret?: ISecret | undefined;
  /**
   * The id of your ElastiCache replication group, in the stack's account and region. The functions then
   * log in with IAM, as the URL's user. It does not go with `secret`.
   * @default - no IAM
   */
  readonly iamCache?: string | undefined;
  /**
   * A read-only IAM user of `iamCache`, as whom `grantRead` lets applications log in.
   * @default - `readerSecret`
   */
  readonly iamReader?: string | undefined;
  /**
   * Says that it answers a write only once no failover can lose it, as ElastiCache does with `sync` durability.
   * The functions then send no WAIT. On any other server, a failover could leave the index wrong.
   * @default false
   */
  readonly durable?: boolean | undefined;
  /**
   * Redis's security group. It is opened to the functions, on the URL's port.
   * @default - you open it yourself, to the construct's `securityGroup`
   */
  readonly securityGroup?: IConnectable | undefined;
}

/** A server or a cluster that the user runs. */
export class OwnRedis implements Redis {
  readonly isAnywhere = true;
  readonly hasReader: boolean;
  readonly isDurable: boolean;
  readonly #scope: Construct;
  readonly #options: OwnRedisOptions;
  readonly #port: Port;

  constructor(scope: Construct, options: OwnRedisOptions) {
    // A digit passes for a host and for a port.
    const url = withoutTokens(options.url, '0');
    const problem = redisUrlSchema.safeParse(url).error?.issues[0]?.message;
    if (problem) refuse(scope, 'redis.url', problem);
    const port = Number(/:(\d+)(\/\d*)?$/.exec(url)?.[1] ?? 6379);
    checkIam(scope, options);
    this.hasReader = Boolean(options.iamReader ?? options.readerSecret);
    this.isDurable = options.durable ?? false;
    this.#scope = scope;
    this.#options = options;
    this.#port = port === 0 ? Port.allTcp() : Port.tcp(port);
  }

  environment(user: UserKind): Record<string, string> {
    const { url, iamCache } = this.#options;
    const iamUser = this.#iamUserFor(user);
    const secret = this.#secretFor(user);
    if (!iamUser)
      return { [VARIABLES.redis]: url, ...(secret && { [VARIABLES.redisSecret]: secret.secretArn }) };
    return {
      [VARIABLES.redis]: url.replace(USER_IN_URL, () => `rediss://${iamUser}@`),
      [VARIABLES.redisIamCache]: iamCache!,
      [VARIABLES.redisRegion]: Stack.of(this.#scope).region,
    };
  }

  grantLogin(grantee: IGrantable, user: UserKind): Grant {
    const iamUser = this.#iamUserFor(user);
    if (!iamUser) {
      const secret = this.#secretFor(user);
      return secret ? grantSecret(secret, grantee) : Grant.drop(grantee, 'There is no secret to read');
    }
    const userArn = elastiCacheArn(this.#scope, 'user', iamUser);
    return grantConnect(this.#scope, grantee, this.#options.iamCache!, userArn);
  }

  allowFrom(client: IConnectable): void {
    const { securityGroup } = this.#options;
    if (securityGroup) client.connections.allowTo(securityGroup, this.#port, 'Cohorts');
  }

  #secretFor(user: UserKind): ISecret | undefined {
    if (user === 'write') return this.#options.secret;
    return user === 'read' || user === 'readWithPassword' ? this.#options.readerSecret : undefined;
  }

  #iamUserFor(user: UserKind): string | undefined {
    const { url, iamCache, iamReader } = this.#options;
    if (user === 'read') return iamReader;
    return user === 'write' && iamCache ? USER_IN_URL.exec(url)?.[1] : undefined;
  }
}

function checkIam(scope: Construct, { url, iamCache, iamReader, secret }: OwnRedisOptions): void {
  if (iamReader && !iamCache) refuse(scope, 'redis.iamReader', 'needs redis.iamCache.');
  if (!iamCache) return;
  if (secret) refuse(scope, 'redis.secret', 'does not go with redis.iamCache. Leave one out.');
  if (!USER_IN_URL.test(url))
    refuse(scope, 'redis.url', 'must look like rediss://user@host for a login with IAM.');
  for (const [name, id] of Object.entries({ iamCache, iamReader })) {
    // ElastiCache keeps ids in lower case, and a policy with any other would match nothing.
    if (id && !/^[a-z][a-z\d-]*$/.test(withoutTokens(id, 'a')))
      refuse(scope, `redis.${name}`, 'must be an id in lower case, not an address or an ARN.');
  }
}
