import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, Redis } from 'ioredis';
import { toError } from '../contract/errors.js';
import { keepLoggedIn, loginExpires } from './latest-login.js';
import { explainRedisError } from './redis-errors.js';

const RETRY_MS = 200;

export interface SubscriptionOptions {
  readonly channel: string;
  /** A connection that stays silent through `missedPings` pings, `pingMs` apart, is lost. */
  readonly pingMs: number;
  readonly missedPings: number;
  readonly onMessage: (bytes: Buffer) => void;
  readonly onLost?: (error: Error) => void;
  readonly onBack?: (gapMs: number) => void;
}

/**
 * A subscription on a connection of its own, made with the options of the caller's client. ioredis would
 * resubscribe by itself, but then nobody would know that messages were missed.
 */
export class Subscription {
  readonly #redis: Redis | Cluster;
  readonly #options: SubscriptionOptions;
  #connection: Redis | undefined;
  #sessions = 0;
  #subscribed = false;
  #closed = false;

  constructor(redis: Redis | Cluster, options: SubscriptionOptions) {
    this.#redis = redis;
    this.#options = options;
  }

  /** No message is missed for as long as this stays the same. Undefined during a gap. */
  get session(): number | undefined {
    return this.#subscribed ? this.#sessions : undefined;
  }

  /** Fails if the first try does. After that it keeps coming back. */
  async open(): Promise<void> {
    const node = await this.#anyNode();
    if (this.#closed) return;
    const connection = node.duplicate({
      // Every version of ioredis speaks RESP2, but a subscriber can log in again only in RESP3.
      protocol: loginExpires(node) ? 3 : 2,
      lazyConnect: true,
      retryStrategy: null,
      enableOfflineQueue: true,
      enableAutoPipelining: false,
      // These would also fire when it is this process that was held up, and discard what waits to be read.
      socketTimeout: undefined,
      commandTimeout: undefined,
    });
    this.#connection = connection;
    let cause: unknown;
    connection.on('error', (error) => {
      cause ??= error;
    });
    connection.on('messageBuffer', (_channel: Buffer, bytes: Buffer) => this.#deliver(bytes));
    this.#watch(connection);
    keepLoggedIn(connection);

    const explain = (error: unknown): Error =>
      explainRedisError(cause ?? error, `${node.options.host}:${node.options.port}`);
    try {
      await connection.connect();
      await connection.subscribe(this.#options.channel);
    } catch (error) {
      connection.stream?.destroy();
      throw explain(error);
    }
    this.#sessions++;
    this.#subscribed = true;
    connection.once('end', () => void this.#recover(explain('the connection was closed')));
  }

  /** True once all that the server had published before this call has arrived, within that session. */
  async caughtUp(session: number | undefined): Promise<boolean> {
    if (session === undefined || session !== this.session) return false;
    return this.#connection!.ping().then(
      () => true,
      () => false,
    );
  }

  close(): void {
    this.#closed = true;
    this.#connection?.stream?.destroy();
    if (this.#connection?.status !== 'end') this.#connection?.disconnect();
  }

  /** In a cluster, every node gets every message. */
  async #anyNode(): Promise<Redis> {
    if (!('nodes' in this.#redis)) return this.#redis;
    if (this.#redis.status !== 'ready') await this.#redis.ping();
    const nodes = this.#redis.nodes('master');
    return nodes[randomInt(nodes.length)]!;
  }

  #deliver(bytes: Buffer): void {
    try {
      this.#options.onMessage(bytes);
    } catch (error) {
      // Thrown inside ioredis's decoder, it could take the messages that follow with it.
      process.nextTick(() => {
        throw error;
      });
    }
  }

  /** It counts pings rather than time, so that a pause of this process is not taken for silence. */
  #watch(connection: Redis): void {
    let bytesRead = 0;
    let missed = 0;
    const timer = setInterval(() => {
      const { stream } = connection;
      missed = stream?.bytesRead === bytesRead ? missed + 1 : 0;
      bytesRead = stream?.bytesRead ?? 0;
      if (missed >= this.#options.missedPings) stream.destroy(new Error('it has stopped answering'));
      else if (connection.status === 'ready') connection.ping().catch(() => {});
    }, this.#options.pingMs).unref();
    connection.once('end', () => clearInterval(timer));
  }

  async #recover(cause: unknown): Promise<void> {
    this.#subscribed = false;
    if (this.#closed) return;
    const lostAt = performance.now();
    this.#options.onLost?.(toError(cause));
    while (!this.#closed && !this.#subscribed) await this.open().catch(() => sleep(RETRY_MS));
    if (!this.#closed) this.#options.onBack?.(performance.now() - lostAt);
  }
}
