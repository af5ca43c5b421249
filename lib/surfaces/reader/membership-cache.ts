import { LRUCache } from 'lru-cache';
import { toError } from '../../contract/errors.js';
import type { CohortReader } from './client.js';
import type { PromotionSubscription } from './promotions.js';

const RESUBSCRIBE_MS = 5000;

export interface CacheLimits {
  readonly cacheMs: number;
  readonly cacheSize: number;
}

/** Remembers look-ups for a short time, and forgets them all at each promotion. */
export class MembershipCache {
  readonly #reader: CohortReader;
  /** It holds promises: callers share a look-up, and one that a promotion overtakes is never kept. */
  readonly #answers: LRUCache<string, Promise<string[]>>;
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
    answer.catch(() => this.#answers.peek(id) === answer && this.#answers.delete(id));
    return answer;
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
    this.#subscription?.close();
  }
}
