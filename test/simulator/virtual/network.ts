import type { Process } from '../process.js';
import {
  type Argument,
  explainRedisError,
  type Pipeline,
  pipelineOf,
  SLOT_COUNT,
  slotOf,
  type Wire,
  type WireCommand,
} from '../product.js';
import type { Fault } from '../schedule.js';
import type { Watcher } from '../stage.js';
import { type Words, wordsOf } from '../wire.js';
import type { Loop } from './loop.js';
import { Shard } from './shard.js';

const KEYS_A_PAGE = 20;

/** Nothing dials it. The real server's port would not do, as errors that name it are stored. */
export function addressOf(shard: number): [host: string, port: number] {
  return [`shard-${shard}.invalid`, 6379];
}

/** One connection to a shard. */
export interface Link {
  readonly address: string;
  readonly shard: number;
  readonly incarnation: number;
  isClosed: boolean;
  /** When its last command arrives. None overtakes an earlier one. */
  busyUntil: number;
  /** The shard's offset after its last write that changed something. On Valkey, a WAIT covers no more. */
  written: number;
}

export interface NetworkOptions {
  readonly shards: number;
  readonly leaseMs: number;
  readonly onSend: (shard: number, pipeline: Pipeline) => void;
}

/** Carries commands to the shards after a random delay, and is where faults strike. */
export class Network {
  readonly #loop: Loop;
  readonly #watcher: Watcher;
  readonly #options: NetworkOptions;
  readonly #shards: Shard[];
  readonly #addresses: [host: string, port: number][];
  #fullUntil = 0;
  #awayUntil = 0;

  constructor(wire: Wire, loop: Loop, watcher: Watcher, options: NetworkOptions) {
    this.#loop = loop;
    this.#watcher = watcher;
    this.#options = options;
    this.#shards = Array.from({ length: options.shards }, (_, database) => new Shard(wire, database));
    this.#addresses = this.#shards.map((_, at) => addressOf(at));
  }

  get isCluster(): boolean {
    return this.#shards.length > 1;
  }

  link(address: string): Link {
    const shard = this.#addresses.findIndex((parts) => parts.join(':') === address);
    const { incarnation } = this.#shards[shard]!;
    return { address, shard, incarnation, isClosed: false, busyUntil: 0, written: 0 };
  }

  pipeline(link: Link, pipeline: Pipeline): Promise<unknown[]> {
    return this.#exchange(link, pipeline, async (shard, commands) => {
      // The real server's figures differ from run to run.
      if (commands[0]![0] === 'info') return [Buffer.alloc(0)];
      const probes = this.#watcher.probes(commands);
      const { offset } = shard;
      const isFull = this.#loop.now < this.#fullUntil;
      const replies = await shard.run(pipeline, commands, probes, { now: this.#loop.wallClock, isFull });
      if (shard.offset > offset) link.written = shard.offset;
      if (probes.length > 0) this.#watcher.see(probes, replies.splice(pipeline.length));
      return replies;
    });
  }

  /** The commands that are about a server, and not about a key. */
  call(link: Link, name: string, args: readonly Argument[]): Promise<unknown> {
    return this.#exchange(link, pipelineOf([{ name, args }]), async (shard) => {
      if (name === 'wait') return shard.replicateUpTo(link.written);
      if (name === 'info') return `run_id:${link.shard}-${shard.incarnation}\nrole:master\nmaxmemory:0`;
      if (name === 'scan') return scan(shard, args);
      if (name !== 'cluster') throw new Error(`The simulator does not know the command ${name}.`);
      if (args[0] === 'nodes') return `${link.shard} ${link.address} myself,master - 0 0 1 connected`;
      const firstSlot = (at: number): number => Math.ceil((at * SLOT_COUNT) / this.#shards.length);
      return this.#addresses.map((address, at) => [firstSlot(at), firstSlot(at + 1) - 1, address]);
    });
  }

  /** One access to the disk. It takes a while, as a command does. */
  access<T>(isWrite: boolean, work: () => T): Promise<T> {
    const loop = this.#loop;
    const process = loop.current!;
    return new Promise((resolve, reject) => {
      loop.after(loop.random.next() * (loop.random.chance(0.02) ? 50 : 1), process, async () => {
        const faults = isWrite ? process.count(['vault']) : [];
        for (const fault of faults) if (!fault.after) await this.#strike(fault, process);
        const finish = async (): Promise<void> => {
          const ending = (async () => {
            if (loop.now < this.#awayUntil) throw new Error('EIO: i/o error');
            return work();
          })();
          await Promise.allSettled([ending]);
          for (const fault of faults) if (fault.after) await this.#strike(fault, process);
          const answer = (): void => void ending.then(resolve, reject);
          if (process.isKilled || process.isStalled) loop.after(0, process, answer);
          else answer();
        };
        if (process.isKilled || process.isStalled) loop.after(0, process, finish);
        else await finish();
      });
    });
  }

  /** No watcher sees it, and no failover undoes it. */
  async sendUnseen(key: string | Buffer, pipeline: Pipeline): Promise<unknown> {
    const shard = this.#shardOf(key);
    const [reply] = await shard.run(pipeline, wordsOf(pipeline), [], { now: 0, isFull: false });
    shard.replicateUpTo(shard.offset);
    return reply;
  }

  async readEachShard(command: WireCommand): Promise<unknown[]> {
    return (await Promise.all(this.#shards.map((shard) => shard.read([command])))).flat();
  }

  #exchange<T>(
    link: Link,
    pipeline: Pipeline,
    serve: (shard: Shard, commands: readonly Words[]) => Promise<T>,
  ): Promise<T> {
    const loop = this.#loop;
    const process = loop.current!;
    const shard = this.#shards[link.shard]!;
    const isBroken = (): boolean => link.isClosed || link.incarnation !== shard.incarnation;
    const lost = (): Error => explainRedisError(new Error('Connection is closed.'), link.address);
    if (link.isClosed) return Promise.reject(lost());

    const delay = loop.random.chance(0.02) ? 20 : 0.5;
    link.busyUntil = Math.max(link.busyUntil + 0.001, loop.now + loop.random.next() * delay);
    return new Promise((resolve, reject) => {
      // The event has no owner, as a command that has left arrives even if its sender stalls.
      loop.after(link.busyUntil - loop.now, undefined, async () => {
        if (process.isKilled) return;
        const commands = wordsOf(pipeline);
        const faults = process.send(commands);
        for (const fault of faults) if (!fault.after) await this.#strike(fault, process, link);
        let reply: T;
        if (!process.isKilled && !isBroken()) {
          this.#options.onSend(link.shard, pipeline);
          await shard.expireKeys(loop.wallClock);
          reply = await serve(shard, commands);
        }
        for (const fault of faults) if (fault.after) await this.#strike(fault, process, link);

        const answer = isBroken() ? () => reject(lost()) : () => resolve(reply);
        if (process.isKilled || process.isStalled) return void loop.after(0, process, answer);
        loop.current = process;
        answer();
      });
    });
  }

  async #strike(fault: Fault, process: Process, link?: Link): Promise<void> {
    const ms = 'leases' in fault ? fault.leases * this.#options.leaseMs : 0;
    this.#watcher.struck(fault);
    switch (fault.kind) {
      case 'kill':
        return process.kill();
      case 'stall':
        return process.stall(ms);
      case 'disconnect':
        if (link) link.isClosed = true;
        return;
      case 'away':
        this.#awayUntil = this.#loop.now + ms;
        return;
      case 'full':
        this.#fullUntil = this.#loop.now + ms;
        return;
      case 'clock':
        this.#loop.skew += ms;
        return;
      case 'failover':
        await this.#shards[link?.shard ?? 0]!.failOver();
        return this.#seeEverything();
      case 'rewind': {
        const all = this.#shards;
        for (const shard of fault.shard === 'each' ? all : [all[fault.shard % all.length]!])
          await shard.goBackTo(fault.loses === 'all' ? 0 : Math.max(0, shard.offset - fault.loses));
        return this.#seeEverything();
      }
    }
  }

  async #seeEverything(): Promise<void> {
    const probes = this.#watcher.probes();
    const replies = await Promise.all(probes.map((probe) => this.#shardOf(probe.key).read([probe])));
    this.#watcher.see(probes, replies.flat());
  }

  #shardOf(key: string | Buffer): Shard {
    return this.#shards[Math.floor((slotOf(key) * this.#shards.length) / SLOT_COUNT)]!;
  }
}

/** A real cursor differs from one server process to the next. This one is the last key that was given. */
async function scan(shard: Shard, [cursor, ...filter]: readonly Argument[]): Promise<[string, Buffer[]]> {
  const [reply] = await shard.read([{ name: 'scan', args: [0, ...filter, 'COUNT', 1_000_000] }]);
  const [, keys] = reply as [Buffer, Buffer[]];
  const left = keys.filter((key) => String(key) > String(cursor)).sort((a, b) => a.compare(b));
  return [left.length > KEYS_A_PAGE ? String(left[KEYS_A_PAGE - 1]) : '0', left.slice(0, KEYS_A_PAGE)];
}
