import * as z from 'zod';
import { CohortSyncError, isError, toError } from '../../contract/errors.js';
import { parseInput } from '../../contract/parse.js';
import { count } from '../../contract/settings.js';
import type { CohortReader } from './client.js';
import { MembershipCache } from './membership-cache.js';

/** A look-up that has timed out still waits in the client. With so many there, no more are sent. */
const MAX_OVERDUE = 1000;
const REPEAT_WARNING_MS = 5000;

export interface CohortHookOptions {
  /**
   * The attribute of the context that holds the id.
   * @default 'targetingKey'
   */
  readonly idAttribute?: string | undefined;
  /**
   * The attribute that is set to the list of cohorts.
   * @default 'cohorts'
   */
  readonly attribute?: string | undefined;
  /**
   * How long an evaluation waits for Redis.
   * @default 100
   */
  readonly timeoutMs?: number | undefined;
  /**
   * What an evaluation does when Redis fails, is too slow or cannot tell. With `error` it gives the caller's default value,
   * and with `empty` it goes on as if the id were in no cohort.
   * @default 'error'
   */
  readonly whenUnavailable?: 'error' | 'empty' | undefined;
  /**
   * The longest that an answer is used again. 0 turns the cache off.
   * @default 10000
   */
  readonly cacheMs?: number | undefined;
  /**
   * The most ids whose answers are kept.
   * @default 10000
   */
  readonly cacheSize?: number | undefined;
}

const optionsSchema = z.strictObject({
  idAttribute: z.string().min(1).default('targetingKey'),
  attribute: z.string().min(1).default('cohorts'),
  timeoutMs: count(1, 60_000).default(100),
  whenUnavailable: z.enum(['error', 'empty']).default('error'),
  cacheMs: count(0, 3_600_000).default(10_000),
  cacheSize: count(1, 1_000_000).default(10_000),
});

/** The part of OpenFeature's `HookContext` that is used, so that the package does not depend on its SDK. */
interface Evaluation {
  readonly context: Readonly<Record<string, unknown>>;
  readonly logger: { warn(message: string): void };
}

/** A hook for OpenFeature's server SDK, which puts an id's cohorts into the evaluation context. */
export class CohortHook {
  readonly #reader: CohortReader;
  readonly #options: z.output<typeof optionsSchema>;
  readonly #cache: MembershipCache | undefined;
  readonly #quietUntil = new Map<string, number>();
  #overdue = 0;

  constructor(reader: CohortReader, options: CohortHookOptions = {}) {
    this.#reader = reader;
    this.#options = parseInput(optionsSchema, options, "The hook's configuration");
    this.#cache = this.#options.cacheMs > 0 ? new MembershipCache(reader, this.#options) : undefined;
  }

  /** The attribute is always set, so that no caller can claim a cohort by passing it. */
  async before(evaluation: Evaluation): Promise<Record<string, string[]>> {
    return { [this.#options.attribute]: await this.#cohortsFor(evaluation) };
  }

  /** Closes the connection on which the cache hears of promotions. The reader's client stays open. */
  close(): void {
    this.#cache?.close();
  }

  async #cohortsFor({ context, logger }: Evaluation): Promise<string[]> {
    const { idAttribute, whenUnavailable, cacheMs } = this.#options;
    // The reader refuses an id that is not a string.
    const id = context[idAttribute] as string | null | undefined;
    if (id === undefined || id === null) return [];

    this.#cache?.listen((error) =>
      this.#warn(logger, `Promotions cannot be heard, so cohorts may be ${cacheMs} ms out of date.`, error),
    );
    try {
      const lookUp = (): Promise<string[]> => this.#lookUp(id);
      // A copy, as other hooks and the provider may change it.
      return [...(await (this.#cache?.get(id, lookUp) ?? lookUp()))];
    } catch (error) {
      if (whenUnavailable === 'error' || isError(error, 'InvalidRequest', 'WrongHashKey')) throw error;
      this.#warn(logger, 'Flags are being evaluated without cohorts.', toError(error));
      return [];
    }
  }

  async #lookUp(id: string): Promise<string[]> {
    if (this.#overdue >= MAX_OVERDUE) throw this.#tooSlow();
    const answer = this.#reader.cohortsOf(id);
    const cohorts = await within(this.#options.timeoutMs, answer);
    if (cohorts) return cohorts;

    this.#overdue++;
    const settle = (): number => this.#overdue--;
    answer.then(settle, settle);
    throw this.#tooSlow();
  }

  #tooSlow(): CohortSyncError {
    return new CohortSyncError(
      'RedisUnavailable',
      `Redis did not give the cohorts within ${this.#options.timeoutMs} ms.`,
    );
  }

  /** An outage fails every evaluation in the same way. */
  #warn(logger: Evaluation['logger'], effect: string, cause: Error): void {
    const now = performance.now();
    if (now < (this.#quietUntil.get(effect) ?? 0)) return;
    this.#quietUntil.set(effect, now + REPEAT_WARNING_MS);
    logger.warn(`cohort-sync: ${effect} ${cause.message}`);
  }
}

/** Undefined if time runs out first. */
function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    // If it is this process that was held up, the answer is waiting to be read, and that comes before an immediate.
    const timer = setTimeout(() => setImmediate(resolve, undefined), ms);
    work.finally(() => clearTimeout(timer)).then(resolve, reject);
  });
}
