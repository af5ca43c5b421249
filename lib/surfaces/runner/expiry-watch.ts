// `run` ends the pins that expire, whichever process has made them.

import { sleepUnlessAborted } from '../../consumers/timing.js';
import { isError, PASSING_ERRORS, quoted, toError } from '../../contract/errors.js';
import { expirePins } from '../../engine/upkeep/expiring.js';
import { AFTER_EXPIRY } from '../../expiry/schema.js';
import { type Store, type StoreLocation, withStore } from '../../store/store.js';
import type { Services } from './duties.js';
import type { Stop } from './scheduler.js';

const LOOK_MS = 1000;
/** A connection knows the replicas, and has the login, of when it was opened. */
const CONNECTION_MS = 60_000;
const RETRY_MS = 30_000;
const COHORTS_AT_ONCE = 16;

export async function watchExpiries(
  { location, client, log, onResult }: Omit<Services, 'onGcPass'> & { readonly location: StoreLocation },
  { asked, forced }: Stop,
): Promise<void> {
  const running = new Map<string, Promise<void>>();
  const outwait = (subject: string) => (error: unknown) => {
    // The scheduler tells of a Redis that is away.
    const isPassing = asked.aborted || isError(error, ...PASSING_ERRORS);
    if (!isPassing) log.warn(`${subject} ${toError(error).message}`);
    return sleepUnlessAborted(isPassing ? LOOK_MS : RETRY_MS, asked);
  };
  const apply = async (cohort: string): Promise<void> => {
    await client
      .run({ cohort, ...AFTER_EXPIRY }, { signal: forced })
      .then(onResult, outwait(`The expired pins of ${quoted(cohort)} still apply.`));
    running.delete(cohort);
  };
  const watch = async (store: Store): Promise<void> => {
    for (const until = performance.now() + CONNECTION_MS; !asked.aborted && performance.now() < until; ) {
      for (const cohort of await expirePins({ store, log, signal: forced, count: () => {} }))
        if (!running.has(cohort) && running.size < COHORTS_AT_ONCE) running.set(cohort, apply(cohort));
      await sleepUnlessAborted(LOOK_MS, asked);
    }
  };
  while (!asked.aborted) await withStore(location, watch, forced).catch(outwait('Pins are not expiring.'));
  await Promise.all(running.values());
}
