import { inBatches } from '../../contract/batches.js';
import type { Context } from '../context.js';
import { LEDGER_LANES, LEDGER_PAGES, type LedgerName } from '../group-keys.js';
import type { Identity } from '../message.js';
import { runScript } from '../scripts.js';
import { MarkWait } from './mark-wait.js';

/** The messages that are not free. After `lease`, the rest are this consumer's. */
export interface Verdicts<T> {
  readonly held: T[];
  readonly done: T[];
}

type Action = 'lease' | 'mark' | 'peek';
type Reply = [held: number[], done: number[], birth: Buffer];

/**
 * The group's leases and done marks. Ids are spread over pages, which are Redis hashes. The pages in one hash
 * slot make a lane. A batch is one command on a server, and one for each lane on a cluster.
 */
export class Ledger {
  readonly markWait: MarkWait;
  readonly #context: Context;
  readonly #pageKeys: string[][];
  readonly #birthKeys: string[];
  readonly #births: string[] = [];
  #onLoss: (() => void) | undefined;

  constructor(context: Context, name: LedgerName = 'ledger') {
    this.#context = context;
    this.markWait = new MarkWait(context.settings);
    this.#pageKeys = Array.from({ length: LEDGER_PAGES }, (_, page) =>
      context.keys.ledgerPage(name, context.channel, page),
    );
    this.#birthKeys = Array.from({ length: context.redis.isCluster ? LEDGER_LANES : 1 }, (_, lane) =>
      context.keys.ledgerBirth(name, context.channel, lane),
    );
  }

  /** Tells when Redis has lost a lane. `lease` and `peek` then fail until peers have had time to refill it. */
  watch(onLoss: () => void): void {
    this.#onLoss = onLoss;
  }

  /** Finds a loss also in lanes that this consumer is not using. */
  async probe(): Promise<void> {
    await Promise.all(this.#birthKeys.map((_, lane) => this.#send('peek', lane, [], 0)));
  }

  /** Takes or renews the lease on each id that is free. */
  lease<T extends Identity>(messages: readonly T[]): Promise<Verdicts<T>> {
    return this.#ask('lease', messages, this.#context.settings.lease);
  }

  peek<T extends Identity>(messages: readonly T[]): Promise<Verdicts<T>> {
    return this.#ask('peek', messages, 0);
  }

  async release(messages: readonly Identity[]): Promise<void> {
    await this.#run('lease', messages, 0);
  }

  async mark(messages: readonly Identity[]): Promise<void> {
    await this.#run('mark', messages, this.#context.settings.dedupe);
  }

  async #ask<T extends Identity>(
    action: Action,
    messages: readonly T[],
    seconds: number,
  ): Promise<Verdicts<T>> {
    const verdicts = await this.#run(action, messages, seconds);
    if (!this.markWait.isAfterLoss) return verdicts;
    throw new Error('Redis has lost done marks. Messages wait until the group has written them again.');
  }

  async #run<T extends Identity>(
    action: Action,
    messages: readonly T[],
    seconds: number,
  ): Promise<Verdicts<T>> {
    const verdicts: Verdicts<T> = { held: [], done: [] };
    const send = async (pages: readonly Page<T>[], lane: number): Promise<void> => {
      if (pages.length === 0) return;
      const [held, done] = await this.#send(action, lane, pages, seconds);
      if (held.length + done.length === 0) return;
      const sent = pages.flatMap((page) => page.messages);
      verdicts.held.push(...held.map((position) => sent[position]!));
      verdicts.done.push(...done.map((position) => sent[position]!));
    };
    for (const batch of inBatches(messages, this.#context.settings.batchSize)) {
      await Promise.all(lanesOf(batch, this.#birthKeys.length).map(send));
    }
    return verdicts;
  }

  async #send(
    action: Action,
    lane: number,
    pages: readonly Page<Identity>[],
    seconds: number,
  ): Promise<Reply> {
    const { redis, settings, consumerId } = this.#context;
    const generationMs = Math.ceil(Math.max(settings.dedupe, settings.lease) * 1000);
    const keys = [this.#birthKeys[lane]!, ...pages.flatMap(({ number }) => this.#pageKeys[number]!)];
    const ids = pages.map((page) => JSON.stringify(page.messages.map(({ id }) => id)));
    const args = [action, consumerId, Math.ceil(seconds * 1000), generationMs, ...ids];
    const reply = (await runScript(redis, 'ledger', keys, args)) as Reply;

    const [known, birth] = [this.#births[lane], String(reply[2])];
    this.#births[lane] = birth;
    if (known !== undefined && known !== birth && this.#onLoss) {
      this.markWait.noteLoss();
      this.#onLoss();
    }
    return reply;
  }
}

interface Page<T> {
  readonly number: number;
  readonly messages: T[];
}

function lanesOf<T extends Identity>(messages: readonly T[], laneCount: number): Page<T>[][] {
  const pages = Array.from({ length: LEDGER_PAGES }, (_, number): Page<T> => ({ number, messages: [] }));
  for (const message of messages) pages[message.hash % LEDGER_PAGES]!.messages.push(message);
  return Array.from({ length: laneCount }, (_, lane) =>
    pages.filter((page) => page.number % laneCount === lane && page.messages.length > 0),
  );
}
