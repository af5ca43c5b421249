// How every client of ours reaches Redis: TLS, the login, and telling a cluster from a server.
// Timeouts and reconnection differ by purpose, and are the caller's.
import { isIP } from 'node:net';
import { Cluster, type ClusterOptions, Redis, type RedisOptions } from 'ioredis';
import { CohortSyncError } from '../contract/errors.js';
import { type Address, type Endpoint, formatAddress } from './endpoint.js';
import { loginOptions } from './login-options.js';

type LoginOptions = Pick<RedisOptions, 'username' | 'password' | 'tls' | 'Connector'>;

export type Tuning = Omit<RedisOptions, keyof LoginOptions | keyof Address | 'lazyConnect' | 'replyMapping'>;
type ClusterTuning = Omit<ClusterOptions, 'redisOptions' | 'dnsLookup' | 'lazyConnect'>;

/** The fields of INFO. */
export type Info = Readonly<Record<string, string | undefined>>;

export function parseInfo(text: string): Info {
  return Object.fromEntries(
    Array.from(text.matchAll(/^(\w+):(.*)$/gm), ([, field, value]) => [field!, value]),
  );
}

/** A client for one server or one node of a cluster. It is not yet connected. */
export function serverClient(endpoint: Endpoint, { host, port }: Address, tuning: Tuning): Redis {
  return new Redis({ ...tuning, ...loginAt(host, endpoint), host, port, lazyConnect: true });
}

/** A client for the cluster that the endpoint is a node of. It is not yet connected. */
export function clusterClient(endpoint: Endpoint, ofNodes: Tuning, tuning: ClusterTuning): Cluster {
  const { host, port } = endpoint;
  return new Cluster([{ host, port }], {
    ...tuning,
    redisOptions: { ...ofNodes, ...loginAt(host, endpoint) },
    lazyConnect: true,
    // A certificate names the host, not its address.
    dnsLookup: (name, found) => found(null, name),
  });
}

/**
 * Refuses a Sentinel. A caller that has read INFO saves a round trip. Otherwise it asks HELLO, which every
 * user may run.
 */
export async function isClusterNode(server: Redis, info?: Info): Promise<boolean> {
  const mode = info ? (info.server_mode ?? info.redis_mode) : await modeByHello(server);
  if (mode !== 'sentinel') return info ? info.cluster_enabled === '1' : mode === 'cluster';

  const watched = /address=([^,]+)/.exec(info?.master0 ?? '')?.[1];
  throw new CohortSyncError(
    'RedisRefused',
    `${formatAddress(server.options as Address)} is a Sentinel, which holds no data. Use the URL of the ` +
      `primary${watched ? ` (it watches ${watched})` : ''}, or an address that always leads to the primary.`,
  );
}

async function modeByHello(server: Redis): Promise<unknown> {
  const hello = (await server.call('hello')) as unknown[];
  return hello[hello.indexOf('mode') + 1];
}

function loginAt(host: string, { username, password, login, tls }: Endpoint): LoginOptions {
  return {
    ...(login ? loginOptions(login) : { username, password }),
    // TLS allows only a name here, never an address.
    tls: tls ? { servername: isIP(host) ? undefined : host } : undefined,
  };
}
