import {
  type Cluster,
  type Engine,
  type Server,
  startCluster,
  until,
} from '../../../scripts/servers/index.js';
import { untilInSync } from '../../../scripts/servers/replication.js';
import { primaryPort, slotMap } from '../../../scripts/servers/topology.js';
import { type Command, slotOf, type WireCommand } from '../product.js';

/** A failover that a busy machine brought about would go unnoticed by the watcher. */
const NO_ELECTIONS = ['--cluster-replica-no-failover', 'yes', '--cluster-node-timeout', '60000'];

/** Three shards with a replica each, and what is done to them behind the product's back. */
export class RealCluster {
  readonly url: string;
  readonly #cluster: Cluster;
  readonly #primaries: Server[];
  readonly #lastSlots: readonly number[];

  static async start(engine: Engine | undefined): Promise<RealCluster> {
    const cluster = await startCluster({ ...(engine && { engine }), replicas: 1, args: NO_ELECTIONS });
    return new RealCluster(
      cluster,
      (await slotMap(cluster.nodes[0]!)).map(({ last }) => last),
    );
  }

  private constructor(cluster: Cluster, lastSlots: readonly number[]) {
    this.url = cluster.url;
    this.#cluster = cluster;
    this.#primaries = cluster.nodes.slice(0, lastSlots.length);
    this.#lastSlots = lastSlots;
  }

  send({ key, name, args }: Command): Promise<unknown> {
    const { client } = this.#primaries[this.#lastSlots.findIndex((last) => slotOf(key) <= last)]!;
    return client.callBuffer(name, ...args);
  }

  sendToEachShard({ name, args }: WireCommand): Promise<unknown[]> {
    return Promise.all(this.#primaries.map(({ client }) => client.callBuffer(name, ...args)));
  }

  async empty(): Promise<void> {
    for (const shard of this.#primaries.keys()) await this.wipe(shard);
  }

  /** As a restart would, it also breaks the connections. */
  async wipe(shard: number): Promise<void> {
    const { client } = this.#primaries[shard]!;
    await client.call('client', 'kill', 'type', 'normal');
    await client.flushall();
  }

  /** The next failover loses what this primary takes from now on. */
  async lagReplica(address: string): Promise<void> {
    const primary = this.#primaryAt(address);
    if (primary) await this.#cluster.lagReplica(primary);
  }

  /** The old primary comes back as the replica. */
  async failOver(address: string): Promise<void> {
    const old = this.#primaryAt(address);
    if (!old) return;
    const promoted = await this.#cluster.failOver(old);
    this.#primaries[this.#primaries.indexOf(old)] = promoted;
    await old.restart();
    await until('the old primary follows the new', async () => (await primaryPort(old)) === promoted.port);
    await untilInSync(promoted, old);
    await this.#cluster.settle();
  }

  #primaryAt(address: string): Server | undefined {
    return this.#primaries.find(({ port }) => address.endsWith(`:${port}`));
  }
}
