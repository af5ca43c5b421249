import type { IdList } from '../blocks/diff.js';
import { CohortSyncError, isError } from '../contract/errors.js';
import { type Command, type WireCommand } from './commands.js';
import type { Endpoint } from './endpoint.js';
import type { Info } from './info.js';
import { parseInfo } from './info.js';
import { type IdCommand, IdPipeline, type Pipeline, pipelineOf } from './pipeline.js';
import type { Primary } from './primary.js';
import { explainRedisError } from './redis-errors.js';
import { type Route, type Shard, Shards } from './shards.js';
import { SLOT_COUNT, slotOf, slotsUnder } from './slots.js';

const MAX_REDIRECTS = 8;
const MOST_KEYS = 256;
const ASKING: WireCommand = { name: 'asking', args: [] };
const PING = pipelineOf([{ name: 'ping', args: [] }]);

/** One command for each of some ids. */
export interface IdWrites {
  readonly command: IdCommand;
  readonly ids: IdList;
}

interface Delivery {
  readonly command: Command;
  route: Route;
  reply?: unknown;
}

/**
 * One invocation's connections to a server or to the primaries of a cluster. It follows slot
 * migrations, and any other fault ends it: the step is then retried with a new one.
 *
 * ioredis's own Cluster resends after a lost connection and cannot say which node took a write, so it
 * can neither stop at a deadline nor confirm replication.
 */
export class Connection {
  readonly #shards: Shards;
  #closedBecause: Error | undefined;
  #deadline = Number.POSITIVE_INFINITY;
  #deadlineTimer: NodeJS.Timeout | undefined;

  constructor(endpoint: Endpoint) {
    this.#shards = new Shards(endpoint);
  }

  get closed(): boolean {
    return this.#closedBecause !== undefined;
  }

  open(): Promise<void> {
    return this.#shards.discover();
  }

  /** Every primary with the share of the slots that it owns, in a stable order. */
  primaries(): Promise<{ primary: Primary; share: number }[]> {
    return Promise.all(
      this.#shards.owning().map(async (shard) => {
        shard.used = true;
        return {
          primary: await this.#connect(shard),
          share: this.#shards.slotsOf(shard).length / SLOT_COUNT,
        };
      }),
    );
  }

  get clustered(): boolean {
    return this.#shards.clustered;
  }

  /** A name for the shard that has this slot. Undefined while that is not known. */
  shardOf(slot: number): string | undefined {
    return this.#shards.ofSlot(slot).primary.address;
  }

  /** Of these keys, one for each primary that has any. */
  onePerShard(keys: readonly string[]): string[] {
    return [...new Map(keys.map((key) => [this.#shards.ofKey(key), key])).values()];
  }

  /**
   * Names as many keys in each command as it may: on a cluster, neighbours that share a slot. The commands must be safe
   * to repeat. Their replies are in the order of the keys.
   */
  async sendTogether(
    keys: readonly string[],
    commandFor: (keys: readonly [string, ...string[]]) => Command,
  ): Promise<unknown[]> {
    const groups: [string, ...string[]][] = [];
    for (const key of keys) {
      const last = groups.at(-1);
      const fits = last && last.length < MOST_KEYS && (!this.clustered || slotOf(key) === slotOf(last[0]));
      if (fits) last.push(key);
      else groups.push([key]);
    }
    try {
      return await this.send(groups.map(commandFor));
    } catch (error) {
      // A slot that is migrating serves only one key at a time.
      if (this.closed || !this.clustered || !isError(error, 'RedisUnavailable')) throw error;
      return this.send(keys.map((key) => commandFor([key])));
    }
  }

  /** Pipelines each command to its primary and checks every reply. Strings in replies are Buffers. */
  async send(commands: readonly Command[]): Promise<unknown[]> {
    return (await this.#deliver(commands)).map(({ reply }) => reply);
  }

  /**
   * Like `send`, at a fraction of the cost for each id: the writes, and then `after`. All
   * must be safe to repeat, and answer with a number.
   */
  async sendForEach(writes: readonly IdWrites[], after: Command): Promise<void> {
    const shards = this.#shards;
    const pipelines = new Map<Shard, IdPipeline>();
    const pipelineFor = (shard: Shard): IdPipeline =>
      pipelines.get(shard) ?? pipelines.set(shard, new IdPipeline()).get(shard)!;
    for (const { command, ids } of writes) {
      const slotOfId = shards.clustered ? slotsUnder(command.prefix) : () => 0;
      ids.forEach((bytes, start, end) => {
        pipelineFor(shards.ofSlot(slotOfId(bytes, start, end))).add(command, bytes, start, end);
      });
    }
    const withIds = [...pipelines.keys()];

    // One write for each shard, as the server pays for each.
    pipelineFor(shards.ofKey(after.key)).endWith(pipelineOf([after]));
    const replies = await settle(
      Array.from(pipelines, ([shard, pipeline]) => this.#pipeline(shard, pipeline)),
    );
    if (replies.every((ofShard) => ofShard.every((reply) => typeof reply === 'number'))) {
      for (const shard of withIds) shard.used = true;
      return;
    }
    // The long way follows a redirect, and explains any other error.
    await this.send([
      ...writes.flatMap(({ command, ids }) => ids.toBuffers().map((id) => command.for(id))),
      after,
    ]);
  }

  async call(command: Command): Promise<unknown> {
    return (await this.send([command]))[0];
  }

  /** Runs a command and, if its reply says that it wrote, waits for that primary's replicas. */
  async callReplicated(command: Command, wrote: (reply: unknown) => boolean): Promise<boolean> {
    const [{ route, reply }] = (await this.#deliver([command])) as [Delivery];
    if (!wrote(reply)) return false;
    await route.shard.primary.waitForReplicas();
    return true;
  }

  /**
   * Resolves once all that this connection has written or read is on the replicas as well.
   * `touch` makes a real write in a given slot.
   */
  async confirm(touch: (slot: number) => Command): Promise<void> {
    await settle(this.#usedShards().map((shard) => this.#confirmShard(shard, touch)));
  }

  /** A round trip to each primary that has served data, as a reader would make. */
  async ping(): Promise<void> {
    await settle(this.#usedShards().map((shard) => this.#pipeline(shard, PING)));
  }

  /** Sections of INFO from each primary that has served data, by its address. Empty if it is refused. */
  async infoOfUsed(sections: readonly string[]): Promise<[address: string, info: Info][]> {
    const info = pipelineOf([{ name: 'info', args: sections }]);
    return settle(
      this.#usedShards().map(async (shard): Promise<[string, Info]> => {
        const [reply] = await this.#pipeline(shard, info);
        return [shard.primary.address, Buffer.isBuffer(reply) ? parseInfo(reply.toString()) : {}];
      }),
    );
  }

  /** Past this time on the monotonic clock, nothing is sent and the sockets are dropped. */
  setDeadline(deadline: number): void {
    this.#assertOpen();
    this.#deadline = deadline;
    clearTimeout(this.#deadlineTimer);
    this.#deadlineTimer = setTimeout(() => this.close(deadlinePassed()), deadline - performance.now());
  }

  clearDeadline(): void {
    this.#deadline = Number.POSITIVE_INFINITY;
    clearTimeout(this.#deadlineTimer);
  }

  close(reason: Error = new CohortSyncError('Interrupted', 'The connection to Redis was closed.')): void {
    this.#closedBecause ??= reason;
    clearTimeout(this.#deadlineTimer);
    for (const { primary } of this.#shards.all()) primary.close();
  }

  async #deliver(commands: readonly Command[]): Promise<Delivery[]> {
    const deliveries = commands.map(
      (command): Delivery => ({ command, route: { shard: this.#shards.ofKey(command.key), asking: false } }),
    );

    let pending = deliveries;
    for (let round = 0; pending.length > 0; round++) {
      if (round > MAX_REDIRECTS) {
        throw new CohortSyncError(
          'RedisUnavailable',
          'The cluster keeps redirecting a command. Try again shortly.',
        );
      }
      const batches = [...new Set(pending.map(({ route }) => route.shard))].map((shard) =>
        this.#sendBatch(
          shard,
          pending.filter(({ route }) => route.shard === shard),
        ),
      );
      pending = (await settle(batches)).flat();
    }
    return deliveries;
  }

  /** Returns the deliveries that were redirected. */
  async #sendBatch(shard: Shard, batch: readonly Delivery[]): Promise<Delivery[]> {
    const wire: WireCommand[] = [];
    const ends = batch.map(({ command, route }) =>
      wire.push(...(route.asking ? [ASKING] : []), ...(command.before ?? []), command),
    );
    const replies = await this.#pipeline(shard, pipelineOf(wire));

    return batch.filter((delivery, index) => {
      const own = replies.slice(ends[index - 1] ?? 0, ends[index]);
      // A transaction's reply holds its commands' replies, errors included.
      const error = (delivery.command.before ? own.flat() : own).find((reply) => reply instanceof Error);
      delivery.reply = own.at(-1);
      if (error) delivery.route = this.#shards.follow(shard, error);
      else shard.used = true;
      return error !== undefined;
    });
  }

  async #pipeline(shard: Shard, pipeline: Pipeline): Promise<unknown[]> {
    try {
      const primary = await this.#connect(shard);
      this.#assertOpen();
      return await primary.pipeline(pipeline);
    } catch (error) {
      // What was sent may still land. Closing everything keeps a worker from saying that it has stopped.
      this.close(explainRedisError(error, shard.primary.address));
      throw this.#closedBecause;
    }
  }

  /** The write must not follow a redirect: a primary that has been replaced has to fail here. */
  async #confirmShard(shard: Shard, touch: (slot: number) => Command): Promise<void> {
    const owned = this.#shards.slotsOf(shard);
    // A slot that is migrating away takes no new key, so there is more than one to try.
    const slots = [owned[0], owned[owned.length >> 1], owned.at(-1), shard.importing];
    let refusal: unknown = new Error('it no longer owns a slot');
    for (const slot of slots.filter((candidate) => candidate !== undefined)) {
      const commands = this.#shards.clustered ? [ASKING, touch(slot)] : [touch(slot)];
      refusal = (await this.#pipeline(shard, pipelineOf(commands))).at(-1);
      if (!(refusal instanceof Error)) return shard.primary.waitForReplicas();
    }
    throw explainRedisError(refusal, shard.primary.address);
  }

  #connect(shard: Shard): Promise<Primary> {
    this.#assertOpen();
    return this.#shards.connect(shard);
  }

  #assertOpen(): void {
    // The timer alone would not do: a process that was frozen resumes here before timers fire.
    if (performance.now() >= this.#deadline) this.close(deadlinePassed());
    if (this.#closedBecause) throw this.#closedBecause;
  }

  #usedShards(): Shard[] {
    return this.#shards.all().filter(({ used }) => used);
  }
}

function deadlinePassed(): CohortSyncError {
  return new CohortSyncError(
    'RedisUnavailable',
    'The writer lease could not be renewed in time, so the worker stopped. If this repeats, raise --lease.',
  );
}

/** Like `Promise.all`, but nothing is still running when it rejects. */
async function settle<T>(promises: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}
