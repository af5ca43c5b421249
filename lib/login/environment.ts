import { VARIABLES } from '../contract/deployment.js';
import { CohortSyncError } from '../contract/errors.js';
import { type Endpoint, parseRedisUrl } from '../redis/endpoint.js';
import { iamLogin } from './iam.js';
import { secretLogin } from './secret.js';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Where the variables say that Redis is, and how to log in. A password in the URL wins. */
export function endpointFrom(environment: Environment): Endpoint {
  const url = environment[VARIABLES.redis];
  if (!url) refuse(`${VARIABLES.redis} is not set. Set it to the URL of Redis.`);
  const endpoint = { ...parseRedisUrl(url), ...durabilityIn(environment) };
  const cache = environment[VARIABLES.redisIamCache];
  const secret = environment[VARIABLES.redisSecret];
  if (endpoint.password !== undefined) return endpoint;
  if (cache && secret) refuse('Log in to Redis with IAM or with a secret, not both.');
  if (secret) return { ...endpoint, login: secretLogin(secret, endpoint.username) };
  if (!cache) return endpoint;

  if (!endpoint.tls || !endpoint.username) {
    refuse('A login with IAM needs TLS and a user. Give the URL as rediss://user@host[:port].');
  }
  if (!/^[a-z][a-z\d-]*$/i.test(cache)) {
    refuse("For a login with IAM, name the cache by its replication group's id, not by its address or ARN.");
  }
  const region =
    environment[VARIABLES.redisRegion] || environment.AWS_REGION || environment.AWS_DEFAULT_REGION;
  if (!region)
    refuse(`A login with IAM needs the cache's region. Set ${VARIABLES.redisRegion} or AWS_REGION.`);
  // ElastiCache keeps the id in lower case, and checks the signature against that.
  return { ...endpoint, login: iamLogin(cache.toLowerCase(), endpoint.username, region) };
}

function durabilityIn(environment: Environment): Pick<Endpoint, 'isDurable'> {
  const text = environment[VARIABLES.redisDurable] || 'false';
  if (text !== 'true' && text !== 'false') refuse(`${VARIABLES.redisDurable} must be true or false.`);
  return text === 'true' ? { isDurable: true } : {};
}

function refuse(message: string): never {
  throw new CohortSyncError('InvalidRequest', message);
}
