import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import * as z from 'zod';
import type { Refresher } from '../contract/channels.js';
import { CohortSyncError, quoted, toError } from '../contract/errors.js';
import { cohortIdSchema } from '../contract/names.js';
import { explained } from '../redis/client.js';
import { ChannelIntake } from './channel/intake.js';
import { Consumer } from './consumer.js';
import type { ConsumerOptions, Context } from './context.js';
import { type Message, UnusableMessage } from './message.js';
import { runScript } from './scripts.js';
import { timeoutMs } from './settings.js';
import { atMost, every, sleepUnlessAborted } from './timing.js';

const requestSchema = z.strictObject({ message_id: z.unknown(), cohort: cohortIdSchema });
const UNKNOWN_KEPT = 1000;
/** Longer than the listeners from before a deploy live. */
const UNKNOWN_KEPT_MS = 900_000;

export interface ListenerOptions extends Omit<ConsumerOptions, 'handler'>, Refresher {
  /** Those that a message may name. */
  readonly cohorts: readonly string[];
}

/**
 * Starts refreshes on request. A message only sets its cohort's flag in Redis, so a burst becomes one
 * waiting refresh, which starts once the running one has ended. Both outlive the listener that took them.
 */
export class Listener {
  readonly #options: ListenerOptions;
  readonly #group: Consumer;
  #context!: Context;
  readonly #stopping = new AbortController();
  readonly #running = new Map<string, Promise<void>>();
  /** The run of each cohort that has ended here, until Redis knows. */
  readonly #finished = new Map<string, string>();
  #turns: Promise<void> = Promise.resolve();
  #failing = false;

  constructor(options: ListenerOptions) {
    this.#options = options;
    // Every running refresh listens to it, and each cohort can have one.
    setMaxListeners(0, this.#stopping.signal);
    this.#group = new Consumer({ ...options, handler: (message) => this.#request(message) }, (parts) => {
      this.#context = parts.context;
      return new ChannelIntake(parts);
    });
  }

  get id(): string {
    return this.#group.id;
  }

  async start(): Promise<void> {
    const leaseMs = this.#context.settings.lease * 1000;
    await this.#group.start();
    this.#turns = every(leaseMs / 10, this.#stopping.signal, () => this.#takeTurn(leaseMs));
  }

  /** Hands its running refreshes to the next listener. */
  async stop(): Promise<void> {
    this.#stopping.abort(new CohortSyncError('Interrupted', 'The listener was stopped.'));
    await Promise.all([this.#group.stop(), ...this.#running.values()]);
    await atMost(
      timeoutMs(this.#context.settings),
      this.#turns.then(() => this.#takeTurn(0)),
    );
  }

  async #request({ text }: Message): Promise<void> {
    const { redis, keys } = this.#context;
    const request = requestSchema.safeParse(JSON.parse(text));
    if (!request.success)
      throw new UnusableMessage('A request has a message_id and a cohort, and nothing else.');
    const { cohort } = request.data;
    if (!this.#options.cohorts.includes(cohort)) {
      // A listener with a newer configuration may have it.
      await runScript(redis, 'push-capped', [keys.unknownCohorts], [UNKNOWN_KEPT, UNKNOWN_KEPT_MS, cohort]);
      throw new UnusableMessage(`Cohort ${quoted(cohort)} is not configured.`);
    }
    await explained(redis, redis.hset(keys.refreshRequests, `waiting:${cohort}`, 1));
  }

  async #takeTurn(holdMs: number): Promise<void> {
    const { redis, keys, log } = this.#context;
    const { signal } = this.#stopping;
    const finished = new Map(this.#finished);
    const mayStart = signal.aborted
      ? []
      : this.#options.cohorts.filter((cohort) => !this.#running.has(cohort));
    const lists = [mayStart, Object.fromEntries(finished)].map((list) => JSON.stringify(list));
    try {
      const args = [this.id, Math.ceil(holdMs), randomBytes(6).toString('hex'), ...lists];
      const requests = [keys.refreshRequests, keys.unknownCohorts];
      const held = (await runScript(redis, 'refresh-requests', requests, args)) as Buffer[][];
      this.#failing = false;
      for (const cohort of finished.keys()) this.#finished.delete(cohort);
      for (const [cohort = '', run = ''] of held.map((pair) => pair.map(String))) {
        if (signal.aborted || !mayStart.includes(cohort)) continue;
        this.#running.set(
          cohort,
          this.#refresh(cohort, run).finally(() => this.#running.delete(cohort)),
        );
      }
    } catch (error) {
      if (!this.#failing) log.warn(toError(error).message);
      this.#failing = true;
    }
  }

  async #refresh(cohort: string, run: string): Promise<void> {
    const { log, settings } = this.#context;
    const { signal } = this.#stopping;
    try {
      const result = await this.#options.refresh(cohort, run, signal);
      const reason = result.reason ? ` ${result.reason}` : '';
      log[result.outcome === 'held' ? 'warn' : 'info'](
        `The refresh of ${quoted(cohort)} ended as ${result.outcome}.${reason}`,
        { result },
      );
    } catch (error) {
      if (signal.aborted) return;
      const passing = this.#options.isPassing(error);
      log.warn(
        `The refresh of ${quoted(cohort)} failed${passing ? ', and will be tried again' : ''}. ${toError(error).message}`,
      );
      if (passing) return sleepUnlessAborted(settings.lease * 1000, signal);
    }
    this.#finished.set(cohort, run);
  }
}
