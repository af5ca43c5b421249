// `run` has computed cohorts follow their inputs, whichever process has changed those.

import { readLinks } from '../../computed/links.js';
import { BehindWatch } from '../../computed/watch.js';
import { sleepUnlessAborted } from '../../consumers/timing.js';
import type { ConfiguredCohort } from '../../contract/configuration.js';
import { isError, PASSING_ERRORS, quoted, toError } from '../../contract/errors.js';
import { isFormula } from '../../contract/formula.js';
import { type Store, type StoreLocation, withStore } from '../../store/store.js';
import type { Services } from './duties.js';
import type { Stop } from './scheduler.js';

const LOOK_MS = 400;
/** A connection knows the replicas, and has the login, of when it was opened. */
const CONNECTION_MS = 60_000;
const RETRY_MS = 5000;

export interface FollowerOptions extends Services {
  readonly location: StoreLocation;
  readonly listed: () => Iterable<ConfiguredCohort>;
  /** Stores the config's definitions. */
  readonly define: (signal: AbortSignal) => Promise<void>;
  readonly places: () => number;
}

export class Follower {
  readonly #options: FollowerOptions;
  readonly #running = new Map<string, Promise<void>>();
  #wake = new AbortController();

  constructor(options: FollowerOptions) {
    this.#options = options;
  }

  async run(stop: Stop): Promise<void> {
    const { location, log } = this.#options;
    stop.asked.addEventListener('abort', () => this.#wake.abort());
    while (!stop.asked.aborted) {
      await withStore(location, (store) => this.#watch(store, stop), stop.asked).catch(
        async (error: unknown) => {
          // The scheduler tells of a Redis that is away.
          const isPassing = stop.asked.aborted || isError(error, ...PASSING_ERRORS);
          if (!isPassing) log.warn(`Computed cohorts are waiting. ${toError(error).message}`);
          await sleepUnlessAborted(isPassing ? LOOK_MS : RETRY_MS, stop.asked);
        },
      );
    }
    await Promise.all(this.#running.values());
  }

  async #watch(store: Store, stop: Stop): Promise<void> {
    const { listed, define, places } = this.#options;
    const watch = new BehindWatch();
    for (
      const until = performance.now() + CONNECTION_MS;
      !stop.asked.aborted && performance.now() < until;
    ) {
      this.#wake = new AbortController();
      const links = await readLinks(store);
      // Redis has lost them. A formula has no schedule that would bring it back.
      const linked = new Set(links.map(([, dependant]) => dependant));
      if ([...listed()].some(({ cohort, source }) => isFormula(source) && !linked.has(cohort)))
        await define(stop.asked);
      for (const cohort of await watch.look(store, links)) {
        if (!this.#running.has(cohort) && this.#running.size < places() && !stop.asked.aborted)
          this.#running.set(cohort, this.#follow(cohort, stop));
      }
      await sleepUnlessAborted(LOOK_MS, this.#wake.signal);
    }
  }

  async #follow(cohort: string, { asked, forced }: Stop): Promise<void> {
    const { client, log, onResult } = this.#options;
    const startedAt = performance.now();
    try {
      const result = await client.run({ cohort, action: 'reconcile', automatic: true }, { signal: forced });
      if (result.outcome !== 'unchanged') onResult(result, (performance.now() - startedAt) / 1000);
      // The next cohort of a chain need not wait for the next look.
      if (result.outcome === 'promoted') this.#wake.abort();
    } catch (error) {
      if (!forced.aborted)
        log.warn(`Cohort ${quoted(cohort)} has not followed its inputs. ${toError(error).message}`);
      await sleepUnlessAborted(RETRY_MS, asked);
    }
    this.#running.delete(cohort);
  }
}
