import { formatCount } from '../../contract/figures.js';
import type { Context } from '../context.js';
import type { Body, Identity } from '../message.js';
import type { Reporter } from '../reporter.js';
import { runScript } from '../scripts.js';
import { sleepUnlessAborted } from '../timing.js';
import type { Ledger } from './ledger.js';

export const REDIS_RETRY_MS = 200;
/** With these, the cap on the number of dead letters also bounds their memory. */
const LETTER_BYTES = 65_536;
const ERROR_LENGTH = 1000;
const NO_EXPIRY = 0;

/** Records finished messages in batches, and keeps trying while Redis is away: dead letters first, then marks. */
export class MarkWriter<T extends Identity & { readonly body: Body }> {
  readonly #context: Context;
  readonly #ledger: Ledger;
  readonly #reporter: Reporter;
  readonly #onMarked: (messages: readonly T[]) => void;
  readonly #closed = new AbortController();
  readonly #writes = new Set<Promise<void>>();
  #unwritten = 0;
  #finished: T[] = [];
  #letters: string[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(
    context: Context,
    ledger: Ledger,
    reporter: Reporter,
    onMarked: (messages: readonly T[]) => void,
  ) {
    this.#context = context;
    this.#ledger = ledger;
    this.#reporter = reporter;
    this.#onMarked = onMarked;
  }

  done(message: T): void {
    const { batchSize, markDelay } = this.#context.settings;
    this.#unwritten++;
    if (this.#finished.push(message) >= batchSize) this.#flush();
    // The other half of `markDelay` is left for the write to reach Redis.
    else this.#timer ??= setTimeout(() => this.#flush(), markDelay * 500);
  }

  failed(message: T, error: string, attempts: number): void {
    const { channel, consumerId } = this.#context;
    const { body, id, problem } = message;
    const bytes = Buffer.from(body);
    const kept = bytes.subarray(0, LETTER_BYTES);
    this.#letters.push(
      JSON.stringify({
        id: problem === undefined ? id : undefined,
        message: kept.toString(),
        base64: typeof body === 'string' ? undefined : kept.toString('base64'),
        cutFrom: kept.length < bytes.length ? bytes.length : undefined,
        error: error.slice(0, ERROR_LENGTH),
        attempts,
        channel,
        consumer: consumerId,
        at: new Date(),
      }),
    );
    this.done(message);
  }

  /** Resolves once all that has finished is recorded. */
  async flushed(): Promise<void> {
    this.#flush();
    await Promise.all(this.#writes);
  }

  close(): void {
    this.#closed.abort();
    if (this.#unwritten === 0) return;
    this.#context.log.warn(
      `Stopped before ${formatCount(this.#unwritten)} finished messages were marked. Another consumer may repeat them.`,
    );
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#finished.length === 0) return;
    const write = this.#write(this.#finished, this.#letters).finally(() => this.#writes.delete(write));
    this.#writes.add(write);
    this.#finished = [];
    this.#letters = [];
  }

  async #write(messages: readonly T[], letters: readonly string[]): Promise<void> {
    const { redis, keys, settings } = this.#context;
    while (!this.#closed.signal.aborted) {
      try {
        if (letters.length > 0)
          await runScript(
            redis,
            'push-capped',
            [keys.deadLetters],
            [settings.deadLetters, NO_EXPIRY, ...letters],
          );
        await this.#ledger.mark(messages);
        this.#unwritten -= messages.length;
        return this.#onMarked(messages);
      } catch (error) {
        this.#reporter.redisFailed(error);
        await sleepUnlessAborted(REDIS_RETRY_MS, this.#closed.signal);
      }
    }
  }
}
