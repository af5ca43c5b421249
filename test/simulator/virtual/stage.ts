import { createHash } from 'node:crypto';
import type { Server } from '../../../scripts/servers/index.js';
import { DISK, disk } from '../disk.js';
import type { Process } from '../process.js';
import { bytesOf, type Command, pipelineOf, Wire, type WireCommand } from '../product.js';
import type { Schedule } from '../schedule.js';
import type { Stage, Watcher } from '../stage.js';
import { wordsOf } from '../wire.js';
import { replaceGlobals } from './globals.js';
import { Loop } from './loop.js';
import { addressOf, Network } from './network.js';
import { replaceSeam } from './seam.js';

/** Every hash then keeps its fields in the order in which they were written. */
export const SERVER_ARGS = ['--hash-max-listpack-entries', '100000', '--hash-max-listpack-value', '1000000'];

/** Runs trials in lockstep and in virtual time, so that a schedule always sends the same commands. */
export class VirtualStage implements Stage {
  readonly leaseSeconds = 4;
  readonly isVirtual = true;
  /** Is given a line for each exchange with Redis. */
  log: ((line: string) => void) | undefined;
  readonly #server: Server;
  readonly #loop = new Loop();
  #trials = 0;
  #schedule!: Schedule;
  #network!: Network;
  #trace = createHash('sha1');

  constructor(server: Server) {
    this.#server = server;
    replaceGlobals(this.#loop);
    replaceSeam(() => this.#network);
  }

  /** The product caches by URL, so each trial has a database number of its own. Nothing selects it. */
  get url(): string {
    return `redis://${addressOf(0).join(':')}/${this.#trials}`;
  }

  get shards(): number {
    return this.#schedule.shards;
  }

  get current(): Process | undefined {
    return this.#loop.current;
  }

  /** A hash of every command of the last trial, and of when it ran. */
  get trace(): string {
    return this.#trace.copy().digest('hex').slice(0, 12);
  }

  prepare(schedule: Schedule): this {
    this.#schedule = schedule;
    this.#trials++;
    return this;
  }

  async host(watcher: Watcher, trial: () => Promise<void>): Promise<void> {
    const loop = this.#loop;
    await this.#server.client.flushall();
    const wire = new Wire();
    await wire.open({ host: '127.0.0.1', port: this.#server.port }, false);
    loop.reset(this.#schedule.seed);
    this.#trace = createHash('sha1');
    this.#network = new Network(wire, loop, watcher, {
      shards: this.shards,
      leaseMs: this.leaseSeconds * 1000,
      onSend: (shard, pipeline) => {
        this.#trace.update(`${loop.now} ${shard}`).update(withoutDatabase(bytesOf(pipeline)));
        this.log?.(`${loop.now.toFixed(1)} ms, shard ${shard}: ${summarise(wordsOf(pipeline))}`);
      },
    });
    disk.access = (what, isWrite, work) =>
      this.#network.access(isWrite, () => {
        this.#trace.update(withoutDatabase(Buffer.from(`${loop.now} ${what}`)));
        this.log?.(`${loop.now.toFixed(1)} ms, vault: ${what}`);
        return work();
      });
    await loop.runUntilSettled(trial()).finally(() => wire.close());
  }

  runAs<T>(process: Process, work: () => Promise<T>): Promise<T> {
    return new Promise((resolve) => this.#loop.after(0, process, () => resolve(work())));
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.#loop.after(ms, undefined, resolve));
  }

  send(command: Command): Promise<unknown> {
    return this.#inTurn(() => this.#network.sendUnseen(command.key, pipelineOf([command])));
  }

  sendToEachShard(command: WireCommand): Promise<unknown[]> {
    return this.#inTurn(() => this.#network.readEachShard(command));
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    return new Promise((resolve) => this.#loop.after(0, undefined, () => work().then(resolve)));
  }
}

/** The default vault's folder is named after the database, which each trial has its own of. */
function withoutDatabase(bytes: Buffer): Buffer | string {
  if (!bytes.includes(DISK)) return bytes;
  return bytes.toString('latin1').replace(/-6379-\d+-\w+-\w+|\$\d+\r/g, '');
}

function summarise(commands: readonly (readonly string[])[]): string {
  const [name, ...args] = commands[0]!;
  const shown = name === 'eval' ? [/^-- (.{0,30})/m.exec(args[0]!)?.[1], ...args.slice(2)] : args;
  const more = commands.length > 1 ? ` and ${commands.length - 1} more` : '';
  return `${name} ${shown.join(' ').replace(/[^ -~]/g, '?')}${more}`;
}
