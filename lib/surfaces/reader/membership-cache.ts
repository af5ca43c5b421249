import { LRUCache } from 'lru-cache';
import { isError, toError } from '../../contract/errors.js';
import type { CohortReader } from './client.js';
import type { PromotionSubscription } from './promotions.js';

const RESUBSCRIBE_MS = 5000;
/** A reader notices a loss within a second, so an answer is in doubt for a little longer than that. */
const IN_DOUBT_MS = 1100;
const CONFIRM_EVERY_MS = 500;

export interface CacheLimits {
  readonly cacheMs: number;
  readonly cacheSize: number;
}

/** Remembers look-ups for a short time, and forgets them all at each promotion. */
export class MembershipCache {
  readonly #reader: CohortReader;
  /** It holds promises: callers share a look-up, and one that a promotion overtakes is never kept. */
  readonly #answers: LRUCache<string, Promise<string[]>>;
  /** When each answer came that a loss may yet turn out to have preceded. */
  readonly #inDoubt = new Map<string, number>();
  #confirming: NodeJS.Timeout | undefined;
  #subscription: PromotionSubscription | undefined;
  #subscribeAt = 0;
  #closed = false;

  constructor(reader: CohortReader, { cacheMs, cacheSize }: CacheLimits) {
    this.#reader = reader;
    this.#answers = new LRUCache({ max: cacheSize, ttl: cacheMs, ttlResolution: 0 });
  }

  /** Gives the remembered answer, or else remembers that of `lookUp`, unless it fails. */
  get(id: string, lookUp: () => Promise<string[]>): Promise<string[]> {
    const known = this.#answers.get(id);
    if (known) return known;
    const answer = lookUp();
    this.#answers.set(id, answer);
    answer.then(
      () => this.#confirmLater(id),
      () => this.#answers.peek(id) === answer && this.#answers.delete(id),
    );
    return answer;
  }

  /** An answer from just after a flush is wrong, and must not be used again for all of `cacheMs`. */
  #confirmLater(id: string): void {
    if (this.#closed) return;
    this.#inDoubt.set(id, performance.now());
    this.#confirming ??= setInterval(() => this.#confirm(), CONFIRM_EVERY_MS).unref();
  }

  #confirm(): void {
    const now = performance.now();
    for (const [id, answeredAt] of this.#inDoubt) {
      if (now - answeredAt > IN_DOUBT_MS) this.#inDoubt.delete(id);
      this.#reader
        .check(id)
        .catch((error: unknown) => isError(error, 'CannotTell') && this.#answers.delete(id));
    }
    if (this.#inDoubt.size > 0) return;
    clearInterval(this.#confirming);
    this.#confirming = undefined;
  }

  /** Subscribes to promotions, unless that is done or has just failed. Once made, a subscription mends itself. */
  listen(onError: (error: Error) => void): void {
    if (this.#closed || performance.now() < this.#subscribeAt) return;
    this.#subscribeAt = Number.POSITIVE_INFINITY;
    const forget = (): void => this.#answers.clear();
    this.#reader.onPromotion(forget, { onGap: forget }).then(
      (subscription) => {
        this.#subscription = subscription;
        if (this.#closed) subscription.close();
        forget();
      },
      (error: unknown) => {
        this.#subscribeAt = performance.now() + RESUBSCRIBE_MS;
        onError(toError(error));
      },
    );
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#confirming);
    this.#subscription?.close();
  }
}
