import { formatCount } from '../../contract/figures.js';
import { explained } from '../../redis/client.js';
import type { Intake, Parts } from '../consumer.js';
import { streamKey, streamLossesKey } from '../group-keys.js';
import { type Assignment, deliveryOf, type Outcomes, Worker } from '../handling/worker.js';
import { type Body, bodyOf, identify } from '../message.js';
import { runScript } from '../scripts.js';
import { timeoutMs } from '../settings.js';
import { atMost, sleepUnlessAborted } from '../timing.js';
import { CrashGuard, type StreamEntry } from './crash-guard.js';

const POLL_MS = 50;
const BUSY_POLL_MS = 2;

type RawEntry = [id: Buffer, fields: Buffer[]];
type Reply = [takenOver: RawEntry[], fresh: RawEntry[], lost: number];

/**
 * Entries of a stream group, acknowledged once their message has a done mark. One that is pending for a
 * lease's length is taken over, and the ledger tells whether its consumer is dead or only slow.
 */
export class StreamIntake implements Intake {
  readonly session = 1;
  readonly #parts: Parts;
  readonly #key: string;
  readonly #worker: Worker<StreamEntry>;
  readonly #closed = new AbortController();
  /** The ids of the entries that the worker has. */
  readonly #entries = new Set<string>();
  readonly #acknowledgements = new Set<Promise<unknown>>();
  /** How many trimmed or deleted entries this consumer has counted. */
  #lost = 0;
  #reading: Promise<void> = Promise.resolve();
  #pace = { since: 0, settled: 0, lastSecond: 0 };

  constructor(parts: Parts) {
    const { context, ledger, reporter } = parts;
    this.#parts = parts;
    this.#key = streamKey(context.prefix, context.channel);
    const outcomes: Outcomes<StreamEntry> = {
      settled: (deliveries) => this.#acknowledge(deliveries),
      // They stay pending, and come round again.
      contested: (deliveries) => this.#forget(deliveries),
    };
    this.#worker = new Worker(context, ledger, reporter, outcomes, new CrashGuard(context, reporter));
  }

  details(): { backlog: number } {
    return { backlog: this.#worker.backlog };
  }

  async open(): Promise<void> {
    await this.#read(1);
    this.#worker.start();
    this.#reading = this.#keepReading();
  }

  async close(): Promise<void> {
    const patience = timeoutMs(this.#parts.context.settings);
    this.#closed.abort();
    await atMost(patience, this.#reading);
    await this.#worker.stop();
    await atMost(patience, Promise.all(this.#acknowledgements));
  }

  async #keepReading(): Promise<void> {
    const { signal } = this.#closed;
    while (!signal.aborted) {
      const room = this.#room();
      if (room === 0) await sleepUnlessAborted(BUSY_POLL_MS, signal);
      else if ((await this.#read(room).catch(this.#parts.reporter.redisFailed)) !== room)
        await sleepUnlessAborted(POLL_MS, signal);
    }
  }

  /** About a second's work, so that a slow consumer does not sit on what others could handle. */
  #room(): number {
    const { handlers, batchSize } = this.#parts.context.settings;
    const now = performance.now();
    if (now > this.#pace.since + 1000)
      this.#pace = { since: now, settled: 0, lastSecond: this.#pace.settled };
    const wanted = Math.min(handlers + Math.max(this.#pace.settled, this.#pace.lastSecond), batchSize);
    const { backlog } = this.#worker;
    return backlog > wanted / 2 ? 0 : wanted - backlog;
  }

  async #read(most: number): Promise<number> {
    const { redis, prefix, channel, group, consumerId, settings } = this.#parts.context;
    const keys = [this.#key, streamLossesKey(prefix, channel, consumerId)];
    const args = [group, consumerId, most, Math.ceil(settings.lease * 1000), this.#lost];
    const [takenOver, fresh, lost] = (await runScript(redis, 'read-stream', keys, args)) as Reply;
    this.#countLost(Number(lost));
    for (const entry of takenOver) this.#add(entry, true);
    for (const entry of fresh) this.#add(entry, false);
    return takenOver.length + fresh.length;
  }

  #add([entryId, fields]: RawEntry, takenOver: boolean): void {
    const id = String(entryId);
    if (this.#entries.has(id)) return;
    this.#entries.add(id);
    const body = bodyOfEntry(fields);
    this.#worker.add(deliveryOf(identify(body, this.#parts.context.idOf), body, { id, takenOver }));
  }

  #countLost(total: number): void {
    const { reporter } = this.#parts;
    const more = total - this.#lost;
    if (more === 0) return;
    this.#lost = total;
    reporter.counts.overflowed += more;
    reporter.warn(
      'overflow',
      `${formatCount(more)} entries were trimmed or deleted from ${this.#key} before the group had finished them. Raise the publisher's MAXLEN, or add consumers.`,
    );
  }

  /** If it fails, the entries come round again and are found done. */
  #acknowledge(deliveries: readonly Assignment<StreamEntry>[]): void {
    if (deliveries.length === 0) return;
    const { redis, group } = this.#parts.context;
    this.#forget(deliveries);
    this.#pace.settled += deliveries.length;
    const sent = explained(redis, redis.xack(this.#key, group, ...deliveries.map(({ origin }) => origin.id)))
      .catch(this.#parts.reporter.redisFailed)
      .finally(() => this.#acknowledgements.delete(sent));
    this.#acknowledgements.add(sent);
  }

  #forget(deliveries: readonly Assignment<StreamEntry>[]): void {
    for (const { origin } of deliveries) this.#entries.delete(origin.id);
  }
}

/** A lone field `message` is the message. Any other entry is read as a JSON object of its fields. */
function bodyOfEntry(fields: readonly Buffer[]): Body {
  if (fields.length === 2 && String(fields[0]) === 'message') return bodyOf(fields[1]!);
  const pairs = fields.flatMap((field, at) =>
    at % 2 === 0 ? [[String(field), String(fields[at + 1])]] : [],
  );
  return JSON.stringify(Object.fromEntries(pairs));
}
