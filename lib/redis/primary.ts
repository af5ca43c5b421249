import type { Redis } from 'ioredis';
import { CohortSyncError } from '../contract/errors.js';
import type { Argument } from './commands.js';
import { type Info, isClusterNode, parseInfo, serverClient } from './dial.js';
import { type Address, type Endpoint, formatAddress, type Login } from './endpoint.js';
import { type Pipeline, sendPipeline } from './pipeline.js';
import { explainRedisError, USE_THE_PRIMARY } from './redis-errors.js';

const CONNECT_TIMEOUT_MS = 5000;
const WAIT_TIMEOUT_MS = 5000;
const SILENCE_TIMEOUT_MS = 15_000;

/**
 * One connection to one server. It never reconnects, queues or resends, so a reply always comes from
 * the process that took the earlier writes, and nothing goes out late.
 */
export class Primary {
  readonly address: string;
  readonly host: string;
  readonly isDurable: boolean;
  readonly #client: Redis;
  readonly #login: Login | undefined;
  #lastError: unknown;
  #closed = false;
  #clustered = false;
  /** The primary of a server that has turned out to be a replica. */
  #follows: string | undefined;
  /** Fixed on connecting: a replica that drops out later may be the one that takes over. */
  #replicas = 0;

  constructor(endpoint: Endpoint, address: Address) {
    this.address = formatAddress(address);
    this.host = address.host;
    this.isDurable = endpoint.isDurable ?? false;
    this.#login = endpoint.login;
    this.#client = serverClient(endpoint, address, {
      protocol: 2,
      retryStrategy: null,
      enableOfflineQueue: false,
      enableReadyCheck: false,
      autoResendUnfulfilledCommands: false,
      disableClientInfo: true,
      connectTimeout: CONNECT_TIMEOUT_MS,
      socketTimeout: SILENCE_TIMEOUT_MS,
    });
    // The rejections that follow a failure say only "Connection is closed".
    this.#client.on('error', (error) => {
      this.#lastError ??= error;
    });
  }

  get clustered(): boolean {
    return this.#clustered;
  }

  get replicas(): number {
    return this.#replicas;
  }

  async connect(db: number): Promise<void> {
    await this.#client.connect().catch((error: unknown) => this.#fail(error));
    const info = await this.info();
    this.#clustered = await isClusterNode(this.#client, info);
    this.#requireScriptFlags(info);
    if (db !== 0) await this.call('select', db);
    if (!this.#clustered && info.role === 'slave') this.#follows = `${info.master_host}:${info.master_port}`;
    this.#replicas = this.#clustered
      ? countReplicas(await this.clusterNodes())
      : Number(info.connected_slaves ?? 0);
  }

  /** For work that writes. A replica's URL will do for reading, and any node's for a cluster. */
  refuseReplica(): void {
    if (!this.#follows) return;
    throw new CohortSyncError(
      'RedisRefused',
      `Redis at ${this.address} is a replica of ${this.#follows}, and takes no writes. ${USE_THE_PRIMARY}`,
    );
  }

  /** Strings in the reply are Buffers. */
  call(name: string, ...args: readonly Argument[]): Promise<unknown> {
    return this.#client.callBuffer(name, ...args).catch((error: unknown) => this.#fail(error));
  }

  /** The server's errors come back as replies. A broken connection throws. */
  async pipeline(pipeline: Pipeline): Promise<unknown[]> {
    const replies = await sendPipeline(this.#client, pipeline);
    const broken = replies.find((reply) => reply instanceof Error && reply.name !== 'ReplyError');
    return broken ? this.#fail(broken) : replies;
  }

  async info(): Promise<Info> {
    return parseInfo(String(await this.call('info')));
  }

  /** The fields of each line of CLUSTER NODES. */
  async clusterNodes(): Promise<string[][]> {
    const lines = String(await this.call('cluster', 'nodes'))
      .trim()
      .split('\n');
    return lines.map((line) => line.trim().split(' '));
  }

  /** Resolves once every replica has this connection's last real write. */
  async waitForReplicas(): Promise<void> {
    if (this.#replicas === 0 || this.isDurable) return;
    const confirmed = Number(await this.call('wait', this.#replicas, WAIT_TIMEOUT_MS));
    if (confirmed >= this.#replicas) return;
    throw new CohortSyncError(
      'RedisUnavailable',
      `Only ${confirmed} of the ${this.#replicas} replicas of ${this.address} confirmed a write. ` +
        'Check that they are running and in sync.',
    );
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    // A polite close would still flush whatever is buffered.
    this.#client.stream?.destroy();
    if (this.#client.status !== 'end') this.#client.disconnect();
  }

  #requireScriptFlags(info: Info): void {
    if (Number.parseInt(info.redis_version ?? '7', 10) >= 7) return;
    throw new CohortSyncError(
      'RedisRefused',
      `${this.address} runs Redis ${info.redis_version}. Use Redis 7.0 or later, or Valkey.`,
    );
  }

  #fail(error: unknown): never {
    throw explainRedisError(this.#lastError ?? error, this.address, this.#login);
  }
}

export function ownLine(nodes: readonly string[][]): string[] {
  return nodes.find(([, , flags]) => flags?.split(',').includes('myself'))!;
}

function countReplicas(nodes: readonly string[][]): number {
  const [myself] = ownLine(nodes);
  return nodes.filter(([, , flags, primary]) => primary === myself && !flags?.split(',').includes('fail'))
    .length;
}
