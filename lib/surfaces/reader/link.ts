import type { Cluster, Redis } from 'ioredis';
import { clusterClient, isClusterNode, serverClient, type Tuning } from '../../redis/dial.js';
import { type Endpoint, formatAddress } from '../../redis/endpoint.js';
import { keepLoggedIn } from '../../redis/latest-login.js';
import { explainRedisError } from '../../redis/redis-errors.js';
import type { ReadStore, StoreLocation } from '../../store/store.js';
import { readStoreOn } from './read-store.js';

/** A caller on the request path is better off with a 503 than with a longer wait. */
const PATIENCE_MS = 3000;

interface Opened {
  readonly client: Redis | Cluster;
  readonly store: ReadStore;
  /** Its credentials have stopped working, as a token's do. */
  refused?: boolean;
}

/**
 * The routes' long-lived client. It queues nothing while Redis is away: once it has ended, the next
 * request opens another, with fresh credentials. Unlike a worker's connection, it outlives one shard.
 */
export class RedisLink {
  readonly #locate: () => Promise<StoreLocation>;
  #opened: Opened | undefined;
  #opening: Promise<Opened> | undefined;

  constructor(locate: () => Promise<StoreLocation>) {
    this.#locate = locate;
  }

  async store(): Promise<ReadStore> {
    if (this.#opened?.client.status === 'ready' && !this.#opened.refused) return this.#opened.store;
    this.#opening ??= this.#open().finally(() => {
      this.#opening = undefined;
    });
    return (await this.#opening).store;
  }

  async close(): Promise<void> {
    await this.#opening?.catch(() => {});
    this.#drop();
  }

  #drop(): void {
    if (this.#opened) hangUp(this.#opened.client);
    this.#opened = undefined;
  }

  async #open(): Promise<Opened> {
    this.#drop();
    const location = await this.#locate();
    const client = await connect(location.endpoint);
    const { keys, redis } = readStoreOn(client, {
      prefix: location.prefix,
      amplitude: location.hostedIndex?.layout,
    });
    const fail = (error: unknown): never => {
      if (/^(WRONGPASS|NOAUTH)\b/.test((error as Error).message)) opened.refused = true;
      throw explainRedisError(error, formatAddress(location.endpoint));
    };
    const opened: Opened = {
      client,
      store: {
        keys,
        schemeOptions: location.schemeOptions,
        redis: { ...redis, call: (command) => redis.call(command).catch(fail) },
      },
    };
    this.#opened = opened;
    return opened;
  }
}

async function connect(endpoint: Endpoint): Promise<Redis | Cluster> {
  const tuning = {
    protocol: 2,
    enableReadyCheck: false,
    disableClientInfo: true,
    connectTimeout: PATIENCE_MS,
    socketTimeout: PATIENCE_MS,
  } satisfies Tuning;

  const server = serverClient(endpoint, endpoint, {
    ...tuning,
    enableOfflineQueue: false,
    retryStrategy: null,
  });
  const clustered = await start(server, endpoint, async () => {
    if (endpoint.db !== 0) await server.select(endpoint.db);
    return isClusterNode(server);
  });
  if (!clustered) return server;

  hangUp(server);
  const cluster = clusterClient(endpoint, tuning, {
    enableOfflineQueue: false,
    enableReadyCheck: false,
    clusterRetryStrategy: () => null,
    slotsRefreshTimeout: PATIENCE_MS,
    maxRedirections: 4,
  });
  return start(cluster, endpoint, async () => cluster);
}

async function start<T>(client: Redis | Cluster, endpoint: Endpoint, then: () => Promise<T>): Promise<T> {
  // The rejections that follow a failure say only "Connection is closed".
  let cause: unknown;
  client.on('error', (error: Error & { lastNodeError?: Error }) => {
    cause ??= error.lastNodeError ?? error;
  });
  keepLoggedIn(client);
  try {
    await client.connect();
    return await then();
  } catch (error) {
    hangUp(client);
    throw explainRedisError(cause ?? error, formatAddress(endpoint), endpoint.login);
  }
}

function hangUp(client: Redis | Cluster): void {
  if (client.status !== 'end') client.disconnect();
}
