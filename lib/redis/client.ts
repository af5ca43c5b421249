import type { Cluster, Redis } from 'ioredis';
import type { Tuning } from './dial.js';
import { type Endpoint, formatAddress } from './endpoint.js';
import { keepLoggedIn } from './latest-login.js';
import { Primary } from './primary.js';
import { explainRedisError } from './redis-errors.js';

/** A long-lived client, which reconnects and may send a command twice. */
export type Client = Redis | Cluster;

/**
 * An ioredis `Redis` or `Cluster` of the caller's, version 5 or 6. Our own copy's classes would not do as
 * its type, because TypeScript tells them from those of any other version.
 */
export interface RedisClient {
  sendCommand(command: never): unknown;
}

const reconnectDelay = (attempt: number): number => Math.min(attempt * 100, 1000);

/** Connects to a server or a cluster, whichever is there. A wrong address or login fails at once. */
export async function openClient(endpoint: Endpoint, given: Tuning = {}): Promise<Client> {
  const probe = new Primary(endpoint, endpoint);
  await probe.connect(endpoint.db).finally(() => probe.close());

  const { clusterClient, serverClient } = await import('./dial.js');
  const tuning = { socketTimeout: 15_000, ...given };
  const client = probe.clustered
    ? clusterClient(endpoint, tuning, { clusterRetryStrategy: reconnectDelay, slotsRefreshTimeout: 5000 })
    : serverClient(endpoint, endpoint, { db: endpoint.db, retryStrategy: reconnectDelay, ...tuning });
  // A lost connection shows in the commands that it fails.
  client.on('error', () => {});
  keepLoggedIn(client);
  try {
    await explained(client, client.connect());
    return client;
  } catch (error) {
    client.disconnect();
    throw error;
  }
}

/** A client for one piece of work. */
export async function withClient<T>(endpoint: Endpoint, work: (client: Client) => Promise<T>): Promise<T> {
  const client = await openClient(endpoint);
  try {
    return await work(client);
  } finally {
    client.disconnect();
  }
}

export function explained<T>(client: Client, reply: Promise<T>): Promise<T> {
  return reply.catch((error: unknown) => {
    const { host = '', port = 0 } = ('nodes' in client ? client.nodes()[0]?.options : client.options) ?? {};
    throw explainRedisError(error, port === 0 ? 'the cluster' : formatAddress({ host, port }));
  });
}
