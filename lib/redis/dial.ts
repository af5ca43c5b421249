// How every ioredis client of ours reaches Redis: TLS, the login, and telling a cluster from a server.
// Timeouts and reconnection differ by purpose, and are the caller's.

import { Cluster, type ClusterOptions, Redis, type RedisOptions } from 'ioredis';
import { type Address, type Endpoint, tlsOptionsFor } from './endpoint.js';
import { refuseSentinel } from './info.js';
import { loginOptions } from './login-options.js';

type LoginOptions = Pick<RedisOptions, 'username' | 'password' | 'tls' | 'Connector'>;

export type Tuning = Omit<RedisOptions, keyof LoginOptions | keyof Address | 'lazyConnect' | 'replyMapping'>;
type ClusterTuning = Omit<ClusterOptions, 'redisOptions' | 'dnsLookup' | 'lazyConnect'>;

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

/** Refuses a Sentinel. It asks HELLO, which every user may run. */
export async function isClusterNode(server: Redis): Promise<boolean> {
  const hello = (await server.call('hello')) as string[];
  const mode = hello[hello.indexOf('mode') + 1];
  refuseSentinel(server.options as Address, { server_mode: mode });
  return mode === 'cluster';
}

function loginAt(host: string, { username, password, login, tls }: Endpoint): LoginOptions {
  return {
    ...(login ? loginOptions(login) : { username, password }),
    tls: tls ? tlsOptionsFor(host) : undefined,
  };
}
