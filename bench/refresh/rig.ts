import { sum } from '../../lib/contract/figures.js';
import { loopbackCertificate } from '../../scripts/servers/certificate.js';
import {
  type Cluster,
  type Engine,
  type Server,
  startCluster,
  startServer,
  until,
} from '../../scripts/servers/index.js';

export interface RigOptions {
  readonly engine: Engine;
  readonly shards: number;
  readonly tls?: boolean | undefined;
}

const SERVER_ARGS = ['--slowlog-log-slower-than', '250', '--slowlog-max-len', '100000'];
/** SDIFFSTORE blocks a node for so long that its cluster would otherwise mark it as failed. */
const CLUSTER_ARGS = ['--cluster-node-timeout', '300000'];

/** One method's own server or cluster, and what it says of itself. */
export class Rig implements AsyncDisposable {
  readonly redis: Server | Cluster;
  readonly servers: readonly Server[];

  private constructor(redis: Server | Cluster) {
    this.redis = redis;
    this.servers = 'nodes' in redis ? redis.nodes : [redis];
  }

  static async start({ engine, shards, tls = false }: RigOptions): Promise<Rig> {
    // The measured processes and the reader inherit it.
    if (tls) process.env.NODE_EXTRA_CA_CERTS = loopbackCertificate().certFile;
    if (shards === 1) return new Rig(await startServer({ engine, tls, args: SERVER_ARGS }));
    return new Rig(await startCluster({ engine, shards, tls, args: [...SERVER_ARGS, ...CLUSTER_ARGS] }));
  }

  /** The sum of some INFO fields over all servers. */
  async total(...fields: readonly string[]): Promise<number> {
    const infos = await Promise.all(this.servers.map(({ client }) => client.info()));
    return sum(
      infos.flatMap((info) =>
        fields.map((field) => Number(new RegExp(`^${field}:(.*)`, 'm').exec(info)![1])),
      ),
    );
  }

  /** Those inside scripts included. */
  async commandsDuring(work: () => Promise<unknown>): Promise<number> {
    const before = await this.total('total_commands_processed');
    await work();
    return (await this.total('total_commands_processed')) - before;
  }

  cpuSeconds(): Promise<number> {
    return this.total('used_cpu_sys', 'used_cpu_user');
  }

  trafficBytes(): Promise<number> {
    return this.total('total_net_input_bytes', 'total_net_output_bytes');
  }

  async finishFreeing(): Promise<void> {
    await until('unlinked keys are freed', async () => (await this.total('lazyfree_pending_objects')) === 0);
  }

  /** Since the last call. Zero means that none took a quarter of a millisecond. */
  async takeLongestCommandMs(): Promise<number> {
    let longest = 0;
    for (const { client } of this.servers) {
      for (const [, , micros] of (await client.slowlog('GET', -1)) as number[][])
        longest = Math.max(longest, micros!);
      await client.slowlog('RESET');
    }
    return longest / 1000;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.redis.stop();
  }
}
