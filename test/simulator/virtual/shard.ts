import { bytesOf, type Pipeline, pipelineOf, type Wire, type WireCommand } from '../product.js';
import { isWrite, pipelineFrom, type Words } from '../wire.js';
import { expireKeys, setClock, timeReplyOf, withVirtualExpiries } from './server-time.js';

const COUNT_CHANGES = pipelineOf([{ name: 'info', args: ['persistence'] }]);
const FILL = pipelineOf([{ name: 'config', args: ['set', 'maxmemory', 1] }]);
const FREE = pipelineOf([{ name: 'config', args: ['set', 'maxmemory', 0] }]);
const NOTHING = pipelineOf([]);
const LOOK_AFTER_MS = 1000;

export interface Conditions {
  readonly now: number;
  readonly isFull: boolean;
}

/**
 * One database of a real server, which plays a primary with a replica. It logs each pipeline that changed
 * something, and goes back in time by running the start of that log again.
 */
export class Shard {
  /** Rises when the primary is replaced, which breaks every connection to it. */
  incarnation = 0;
  readonly #wire: Wire;
  readonly #select: Pipeline;
  #log: Pipeline[] = [];
  /** How much of the log the replica is sure to have. */
  #replicated = 0;
  #nextExpiry = 0;

  constructor(wire: Wire, database: number) {
    this.#wire = wire;
    this.#select = pipelineOf([{ name: 'select', args: [database] }]);
  }

  /** How many pipelines have changed something. */
  get offset(): number {
    return this.#log.length;
  }

  /** Gives the replies to the pipeline, and then those to the probes. */
  async run(
    pipeline: Pipeline,
    commands: readonly Words[],
    probes: readonly WireCommand[],
    { now, isFull }: Conditions,
  ): Promise<unknown[]> {
    if (commands.every(([name]) => name === 'time')) return commands.map(() => timeReplyOf(now));
    const clock = commands.some(([name]) => name === 'eval') ? pipelineOf([setClock(now)]) : NOTHING;
    if (!commands.some(isWrite)) {
      const [, replies] = await this.#send(clock, withWholeScans(commands) ?? pipeline);
      return replies!.map((reply, at) => inOrder(commands[at]!, reply));
    }

    const expiring = withVirtualExpiries(commands, now);
    this.#nextExpiry = Math.min(this.#nextExpiry, expiring?.soonest ?? this.#nextExpiry);
    // A script may set an expiry too, which only a look at the keys shows.
    if (clock !== NOTHING) this.#nextExpiry = Math.min(this.#nextExpiry, now + LOOK_AFTER_MS);
    const writes = [isFull ? FILL : NOTHING, expiring?.pipeline ?? pipeline, isFull ? FREE : NOTHING];
    const [, before, , replies, , after, seen] = await this.#send(
      clock,
      COUNT_CHANGES,
      ...writes,
      COUNT_CHANGES,
      pipelineOf(probes),
    );
    if (changesIn(before) !== changesIn(after)) this.#log.push(joined([clock, ...writes]));
    return [...replies!, ...seen!];
  }

  async read(commands: readonly WireCommand[]): Promise<unknown[]> {
    return (await this.#send(pipelineOf(commands)))[0]!;
  }

  async expireKeys(now: number): Promise<void> {
    if (now >= this.#nextExpiry) this.#nextExpiry = Number((await this.read([expireKeys(now)]))[0]);
  }

  replicateUpTo(offset: number): void {
    this.#replicated = Math.max(this.#replicated, offset);
  }

  failOver(): Promise<void> {
    return this.goBackTo(this.#replicated);
  }

  async goBackTo(offset: number): Promise<void> {
    this.incarnation++;
    this.#log = this.#log.slice(0, offset);
    this.#replicated = offset;
    this.#nextExpiry = 0;
    await this.#send(pipelineOf([{ name: 'flushdb', args: [] }]), ...this.#log);
  }

  /** In one round trip. Gives the replies to each pipeline. */
  async #send(...pipelines: Pipeline[]): Promise<unknown[][]> {
    const replies = (await this.#wire.send(joined([this.#select, ...pipelines]))).slice(1);
    return pipelines.map(({ length }) => replies.splice(0, length));
  }
}

/** A copy, as the product uses its buffers again. */
function joined(pipelines: readonly Pipeline[]): Pipeline {
  return {
    parts: [Buffer.concat(pipelines.map(bytesOf))],
    length: pipelines.reduce((total, { length }) => total + length, 0),
  };
}

function changesIn(info: unknown): string {
  return /rdb_changes_since_last_save:(\d+)/.exec(String(info))![1]!;
}

/** A set's cursors differ from one server process to the next, so it is read in one page. */
function withWholeScans(commands: readonly Words[]): Pipeline | undefined {
  if (!commands.some(([name]) => name === 'sscan')) return undefined;
  return pipelineFrom(
    commands.map((words) => (words[0] === 'sscan' ? [...words, 'COUNT', '1000000'] : words)),
  );
}

/** The order of a set differs from one server process to the next. */
function inOrder([name]: Words, reply: unknown): unknown {
  if (!Array.isArray(reply)) return reply;
  if (name === 'smembers') return reply.sort((a, b) => Buffer.compare(a, b));
  return name === 'sscan' ? [reply[0], inOrder(['smembers'], reply[1])] : reply;
}
