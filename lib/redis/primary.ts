import { CohortSyncError } from '../contract/errors.js';
import type { Argument } from './commands.js';
import { type Address, type Endpoint, formatAddress } from './endpoint.js';
import type { Info } from './info.js';
import { parseInfo, refuseSentinel } from './info.js';
import { type Pipeline, pipelineOf } from './pipeline.js';
import { explainRedisError, USE_THE_PRIMARY } from './redis-errors.js';
import type { Patience } from './wire.js';
import { Wire } from './wire.js';

const PATIENCE: Patience = { connectMs: 5000, silenceMs: 15_000 };
const WAIT_TIMEOUT_MS = 5000;

/**
 * One connection to one server. It never reconnects, queues or resends, so a reply always comes from
 * the process that took the earlier writes, and nothing goes out late.
 */
export class Primary {
  readonly address: string;
  readonly host: string;
  readonly isDurable: boolean;
  readonly #endpoint: Endpoint;
  readonly #port: number;
  readonly #wire = new Wire();
  #clustered = false;
  /** The primary of a server that has turned out to be a replica. */
  #follows: string | undefined;
  /** Fixed on connecting: a replica that drops out later may be the one that takes over. */
  #replicas = 0;

  constructor(endpoint: Endpoint, address: Address) {
    this.address = formatAddress(address);
    this.host = address.host;
    this.isDurable = endpoint.isDurable ?? false;
    this.#endpoint = endpoint;
    this.#port = address.port;
  }

  get clustered(): boolean {
    return this.#clustered;
  }

  get replicas(): number {
    return this.#replicas;
  }

  async connect(db: number): Promise<void> {
    const address = { host: this.host, port: this.#port };
    await this.#open(address).catch((error: unknown) => this.#fail(error));
    const info = await this.info();
    refuseSentinel(address, info);
    this.#clustered = info.cluster_enabled === '1';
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
  async call(name: string, ...args: readonly Argument[]): Promise<unknown> {
    const [reply] = await this.#send(pipelineOf([{ name, args }]));
    return reply instanceof Error ? this.#fail(reply) : reply;
  }

  /** The server's errors come back as replies. A broken connection throws. */
  pipeline(pipeline: Pipeline): Promise<unknown[]> {
    return this.#send(pipeline);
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
    this.#wire.close();
  }

  async #open(address: Address): Promise<void> {
    const { login, tls } = this.#endpoint;
    const { username, password } = (await login?.credentials()) ?? this.#endpoint;
    await this.#wire.open(address, tls, PATIENCE);
    if (!username && !password) return;
    const args = [...(username ? [username] : []), password ?? ''];
    const [reply] = await this.#wire.send(pipelineOf([{ name: 'auth', args }]));
    // Other clients, too, go on if the server turns out to need no password.
    if (reply instanceof Error && !reply.message.includes('without any password configured')) throw reply;
  }

  #send(pipeline: Pipeline): Promise<unknown[]> {
    return this.#wire.send(pipeline).catch((error: unknown) => this.#fail(error));
  }

  #requireScriptFlags(info: Info): void {
    if (Number.parseInt(info.redis_version ?? '7', 10) >= 7) return;
    throw new CohortSyncError(
      'RedisRefused',
      `${this.address} runs Redis ${info.redis_version}. Use Redis 7.0 or later, or Valkey.`,
    );
  }

  #fail(error: unknown): never {
    throw explainRedisError(error, this.address, this.#endpoint.login);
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
