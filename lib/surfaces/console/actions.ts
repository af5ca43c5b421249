// Each action is one call of the client. It goes on even if its page is closed.

import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { CohortSyncError } from '../../contract/errors.js';
import { hashedHeading } from '../../contract/id-scheme.js';
import type { CohortStatus } from '../../contract/status.js';
import type { CohortClient } from '../client/client.js';
import type { CallOptions } from '../client/options.js';
import type { Progress } from '../client/progress.js';
import { Downloads } from './downloads.js';
import { newToken } from './logins.js';
import type { Action, Ending } from './protocol.js';

/** Well inside a proxy's usual limit on an answer. */
const WAIT_MS = 20_000;

export class Actions {
  readonly downloads = new Downloads();
  readonly #client: CohortClient;
  readonly #signal: AbortSignal;
  readonly #onEnd: () => void;
  readonly #tasks = new LRUCache<string, Promise<Ending>>({
    max: 1000,
    ttl: 300_000,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });
  /** By cohort. */
  readonly #progress = new Map<string, Progress>();
  readonly #running = new Set<Promise<unknown>>();

  constructor(client: CohortClient, signal: AbortSignal, onEnd: () => void) {
    this.#client = client;
    this.#signal = signal;
    this.#onEnd = onEnd;
  }

  /** Gives the task. */
  start(action: Action, author: Pick<CallOptions, 'by' | 'reason'>): string {
    const task = newToken();
    const reported = new Set<string>();
    const onProgress = (progress: Progress): void => {
      reported.add(progress.cohort);
      this.#progress.set(progress.cohort, progress);
    };
    const ending = this.#perform(action, { ...author, onProgress, signal: this.#signal }).finally(() => {
      for (const cohort of reported) this.#progress.delete(cohort);
      this.#onEnd();
    });
    const running = ending.catch(() => {}).finally(() => this.#running.delete(running));
    this.#running.add(running);
    this.#tasks.set(task, ending);
    return task;
  }

  /** Null if the task has not ended after a while. It throws the task's error. */
  async ending(task: string): Promise<Ending | null> {
    const ending = this.#tasks.get(task);
    if (ending) return Promise.race([ending, sleep(WAIT_MS, null, { ref: false })]);
    throw new CohortSyncError('WrongState', 'The console has lost track of that action. Look at the cohort.');
  }

  /** Redis learns of progress only every few seconds, so what is started here is known better. */
  withProgress(status: CohortStatus): CohortStatus {
    const [{ running }, own] = [status, this.#progress.get(status.cohort)];
    if (!running || running.phase !== own?.phase) return status;
    return { ...status, running: { ...running, percent: own.percent } };
  }

  /** After the signal, each gives back its lease. */
  async ended(): Promise<void> {
    await Promise.all(this.#running);
  }

  async #perform(action: Action, options: CallOptions): Promise<Ending> {
    const client = this.#client;
    switch (action.kind) {
      case 'pauseAll':
      case 'resumeAll':
        return { problems: (await client[action.kind](options)).problems };
      case 'pause':
      case 'resume':
        await client[action.kind](action.cohort, options);
        return {};
      case 'refresh':
      case 'preview':
        return {
          result: await client.sync(action.cohort, undefined, {
            ...options,
            dryRun: action.kind === 'preview',
          }),
        };
      case 'approve':
        return { result: await client.sync(action.cohort, undefined, { ...options, ...action }) };
      case 'rollback':
        return { result: await client.rollback(action.cohort, { ...options, ...action }) };
      case 'pin': {
        const pinning = { ...options, for: action.for, note: options.reason };
        return {
          result: await client[action.pin === 'in' ? 'add' : 'remove'](action.cohort, action.ids, pinning),
        };
      }
      case 'unpin': {
        // Under this heading, a hash is not hashed again.
        const heading = action.isStored && hashedHeading(await client.idScheme(action.cohort));
        return {
          result: await client.unpin(action.cohort, heading ? [heading, action.id] : [action.id], options),
        };
      }
      case 'download':
        return { download: await this.downloads.offer(client, action, this.#signal) };
    }
  }
}
