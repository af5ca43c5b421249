// Work that no schedule starts: `run` looks in Redis for the cohorts that are due, whichever process has made them so.

import { sleepUnlessAborted } from '../../consumers/timing.js';
import { isError, PASSING_ERRORS, quoted, toError } from '../../contract/errors.js';
import type { Request } from '../../contract/request.js';
import { type Store, type StoreLocation, withStore } from '../../store/store.js';
import type { Services } from './duties.js';
import type { Stop } from './scheduler.js';

/** A connection knows the replicas, and has the login, of when it was opened. */
const CONNECTION_MS = 60_000;
const RETRY_PASSING_MS = 1000;
const RETRY_MS = 30_000;
const COHORTS_AT_ONCE = 16;

export type WatchServices = Omit<Services, 'onGcPass'> & { readonly location: StoreLocation };

export interface DueWork {
  /** As in "<name> is waiting". */
  readonly name: string;
  readonly lookMs: number;
  readonly findDue: (store: Store) => Promise<readonly string[]>;
  /** It is run for each cohort that is due. */
  readonly request: Omit<Request, 'cohort'>;
}

export async function watchDue(
  { location, client, log, onResult }: WatchServices,
  { asked, forced }: Stop,
  { name, lookMs, findDue, request }: DueWork,
): Promise<void> {
  const running = new Map<string, Promise<void>>();
  const outwait = (subject: string) => (error: unknown) => {
    // The scheduler tells of a Redis that is away.
    const isPassing = asked.aborted || isError(error, ...PASSING_ERRORS);
    if (!isPassing) log.warn(`${subject} ${toError(error).message}`);
    return sleepUnlessAborted(isPassing ? RETRY_PASSING_MS : RETRY_MS, asked);
  };
  const apply = async (cohort: string): Promise<void> => {
    await client
      .run({ cohort, ...request }, { signal: forced })
      .then(onResult, outwait(`${name} failed for ${quoted(cohort)}.`));
    running.delete(cohort);
  };
  const watch = async (store: Store): Promise<void> => {
    for (const until = performance.now() + CONNECTION_MS; !asked.aborted && performance.now() < until; ) {
      for (const cohort of await findDue(store))
        if (!running.has(cohort) && running.size < COHORTS_AT_ONCE) running.set(cohort, apply(cohort));
      await sleepUnlessAborted(lookMs, asked);
    }
  };
  while (!asked.aborted) await withStore(location, watch, forced).catch(outwait(`${name} is waiting.`));
  await Promise.all(running.values());
}
