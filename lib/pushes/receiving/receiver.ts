import { randomUUID } from 'node:crypto';
import { CohortSyncError, isError, toError } from '../../contract/errors.js';
import { resolveSettings } from '../../contract/settings.js';
import type { KeyHolder } from '../../keyring/scope.js';
import { Connection } from '../../redis/connection.js';
import { Keys } from '../../store/keys.js';
import type { Store, StoreLocation } from '../../store/store.js';
import { claimInbox, releaseClaim } from '../inbox/inbox.js';
import type { Push, PushReceipt } from '../schema.js';
import type { PushTerms } from './admit.js';

/** A sender is better off with a 503 than with a longer wait. */
const PATIENCE_MS = 3000;
const RETRY_WITHIN_MS = 1000;
/** A connection knows the replicas, and has the login, of when it was opened. */
const CONNECTION_MS = 60_000;

export interface ReceiverOptions {
  readonly locate: () => Promise<StoreLocation>;
  readonly terms: (cohort: string) => PushTerms;
  /** Stores a push, and resolves once no loss of Redis can undo that. */
  readonly accept: (store: Store, push: Push, terms: PushTerms) => Promise<PushReceipt>;
  /** Starts an automatic reconcile, and need not wait for its end. */
  readonly start: (cohort: string) => Promise<void> | void;
  readonly onError: (error: Error) => void;
}

interface Link {
  readonly store: Promise<Store>;
  readonly until: number;
  users: number;
  isBroken?: boolean;
}

/** Takes pushes on one shared connection, and starts the requests that apply them. */
export class Receiver {
  readonly #options: ReceiverOptions;
  #link: Link | undefined;

  constructor(options: ReceiverOptions) {
    this.#options = options;
  }

  async take(push: Push, sender?: KeyHolder): Promise<PushReceipt> {
    const { start, onError } = this.#options;
    const terms = { ...this.#options.terms(push.cohort), mayCreate: sender?.create };
    const { lease } = resolveSettings(terms.config?.settings, terms.settings);
    // With a key, a second try cannot store it twice.
    const named = { ...push, key: push.key ?? randomUUID(), by: sender?.name };
    const { receipt, mustStart } = await this.#withRetry(async (store) => ({
      receipt: await this.#options.accept(store, named, terms),
      mustStart: await claimInbox(store, push.cohort, lease * 1000),
    }));
    try {
      if (mustStart) await start(push.cohort);
    } catch (error) {
      // The push is stored, so the sender must not hear of this. Without the claim, the next push tries again.
      onError(toError(error));
      await this.#withStore((store) => store.redis.call(releaseClaim(store, push.cohort))).catch(() => {});
    }
    return receipt;
  }

  close(): void {
    const link = this.#link;
    this.#link = undefined;
    if (link?.users === 0) hangUp(link);
  }

  /** A connection that lay idle may have been closed by a restart or a failover, which only its next use shows. */
  async #withRetry<T>(work: (store: Store) => Promise<T>): Promise<T> {
    const [wasOpen, startedAt] = [this.#link !== undefined, performance.now()];
    try {
      return await this.#withStore(work);
    } catch (error) {
      const isQuick = performance.now() - startedAt < RETRY_WITHIN_MS;
      if (wasOpen && isQuick && isError(error, 'RedisUnavailable')) return this.#withStore(work);
      throw error;
    }
  }

  async #withStore<T>(work: (store: Store) => Promise<T>): Promise<T> {
    if (this.#link && (this.#link.isBroken || Date.now() > this.#link.until)) this.close();
    this.#link ??= { store: this.#open(), until: Date.now() + CONNECTION_MS, users: 0 };
    const link = this.#link;
    link.users++;
    let timer: NodeJS.Timeout | undefined;
    const tooSlow = new Promise<never>((_, reject) => {
      const message = `Redis did not take a push within ${PATIENCE_MS / 1000} s.`;
      timer = setTimeout(() => reject(new CohortSyncError('RedisUnavailable', message)), PATIENCE_MS);
    });
    try {
      return await Promise.race([link.store.then(work), tooSlow]);
    } catch (error) {
      link.isBroken ||= !isError(
        error,
        'InvalidRequest',
        'WrongState',
        'InboxFull',
        'WrongHashKey',
        'NotKept',
      );
      throw error;
    } finally {
      clearTimeout(timer);
      if (--link.users === 0 && (link.isBroken || link !== this.#link)) hangUp(link);
    }
  }

  async #open(): Promise<Store> {
    const location = await this.#options.locate();
    const redis = new Connection(location.endpoint);
    await redis.open().catch((error: unknown) => {
      redis.close();
      throw error;
    });
    return {
      location,
      redis,
      keys: new Keys(location.prefix, location.hostedIndex),
      schemeOptions: location.schemeOptions,
    };
  }
}

function hangUp({ store }: Link): void {
  store.then(
    ({ redis }) => redis.close(),
    () => {},
  );
}
