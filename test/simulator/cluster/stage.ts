import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Process } from '../process.js';
import { type Command, type Pipeline, Primary, type WireCommand } from '../product.js';
import type { Fault } from '../schedule.js';
import type { Stage, Watcher } from '../stage.js';
import { type Words, wordsOf } from '../wire.js';
import type { RealCluster } from './real-cluster.js';

const NEVER = new Promise<never>(() => {});

/**
 * Runs trials in real time, on the product's own sockets to a real cluster. Pipelines take turns, so that the
 * watcher sees each state. The servers' clocks and memory, and the vault, are left alone, and a shard that is to go back is wiped.
 */
export class ClusterStage implements Stage {
  readonly shards = 3;
  readonly leaseSeconds = 2;
  readonly isVirtual = false;
  readonly #cluster: RealCluster;
  readonly #processes = new AsyncLocalStorage<Process>();
  readonly #started = new Set<Process>();
  #watcher!: Watcher;
  #fail!: (error: unknown) => void;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(cluster: RealCluster) {
    this.#cluster = cluster;
    // oxlint-disable-next-line typescript/unbound-method -- it is called with its own `this`
    const { pipeline } = Primary.prototype;
    const carry = this.#carry.bind(this);
    Primary.prototype.pipeline = function (this: Primary, commands: Pipeline) {
      return carry(this, wordsOf(commands), () => pipeline.call(this, commands));
    };
  }

  get url(): string {
    return this.#cluster.url;
  }

  get current(): Process | undefined {
    return this.#processes.getStore();
  }

  async host(watcher: Watcher, trial: () => Promise<void>): Promise<void> {
    await this.#inTurn(() => this.#cluster.empty());
    this.#watcher = watcher;
    try {
      await Promise.race([trial(), new Promise((_, reject) => (this.#fail = reject))]);
    } finally {
      for (const process of this.#started) process.kill();
      this.#started.clear();
    }
  }

  runAs<T>(process: Process, work: () => Promise<T>): Promise<T> {
    this.#started.add(process);
    return this.#processes.run(process, work);
  }

  sleep(ms: number): Promise<void> {
    return sleep(ms);
  }

  send(command: Command): Promise<unknown> {
    return this.#inTurn(() => this.#cluster.send(command));
  }

  sendToEachShard(command: WireCommand): Promise<unknown[]> {
    return this.#inTurn(() => this.#cluster.sendToEachShard(command));
  }

  async #carry(primary: Primary, commands: Words[], send: () => Promise<unknown[]>): Promise<unknown[]> {
    const process = this.current!;
    const sent = this.#inTurn(async () => {
      if (process.isKilled) return [];
      const faults = process.send(commands);
      if (faults.some(({ kind }) => kind === 'failover')) await this.#cluster.lagReplica(primary.address);
      for (const fault of faults) if (!fault.after) await this.#strike(fault, process, primary);
      const [replies] = await Promise.allSettled([process.isKilled ? [] : send()]);
      await this.#look(commands);
      for (const fault of faults) if (fault.after) await this.#strike(fault, process, primary);
      if (replies.status === 'rejected') throw replies.reason;
      return replies.value;
    });
    await Promise.allSettled([sent]);
    if (process.isStalled) await sleep(process.stalledUntil - performance.now());
    return process.isKilled ? NEVER : sent;
  }

  async #strike(fault: Fault, process: Process, primary: Primary): Promise<void> {
    if (fault.kind === 'clock' || fault.kind === 'full' || fault.kind === 'away') return;
    this.#watcher.struck(fault);
    if (fault.kind === 'kill') process.kill();
    if (fault.kind === 'kill' || fault.kind === 'disconnect') return primary.close();
    if (fault.kind === 'stall') return process.stall(fault.leases * this.leaseSeconds * 1000);
    await (fault.kind === 'rewind' ? this.#wipe(fault.shard) : this.#cluster.failOver(primary.address)).catch(
      this.#fail,
    );
    await this.#look();
  }

  async #wipe(shard: number | 'each'): Promise<void> {
    for (const each of shard === 'each' ? [0, 1, 2] : [shard]) await this.#cluster.wipe(each);
  }

  async #look(commands?: readonly Words[]): Promise<void> {
    try {
      const probes = this.#watcher.probes(commands);
      this.#watcher.see(probes, await Promise.all(probes.map((probe) => this.#cluster.send(probe))));
    } catch (error) {
      this.#fail(error);
    }
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(work);
    this.#turn = result.catch(() => {});
    return result;
  }
}
