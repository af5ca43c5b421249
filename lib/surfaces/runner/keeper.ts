// `run` as the prefix's keeper: it notices losses, restores, and keeps what every process does.

import { sleepUnlessAborted } from '../../consumers/timing.js';
import { mapAtOnce } from '../../contract/at-once.js';
import { VARIABLES } from '../../contract/deployment.js';
import { CohortSyncError, isError, PASSING_ERRORS, quoted, toError } from '../../contract/errors.js';
import type { Result } from '../../contract/result.js';
import type { Settings } from '../../contract/settings.js';
import { isJustRestored, keepWaiting, listDue } from '../../engine/upkeep/keeping.js';
import type { WorkContext } from '../../feature/work.js';
import type { Store, StoreLocation } from '../../store/store.js';
import { withStore } from '../../store/store.js';
import { announceKeeper, withdrawKeeper } from '../../vault/board.js';
import { requireDecisions } from '../../vault/gate.js';
import { PROBE } from '../../vault/layout.js';
import { openShelf } from '../../vault/shelf/shelf.js';
import { describeStranger, readSituation, watched } from '../../vault/situation.js';
import { CohortClient } from '../client/client.js';
import type { RunnerLog } from './duty.js';
import type { Stop } from './scheduler.js';

const WATCH_MS = 1000;
/** Another process's command or push waits for these looks. */
const LOOK_MS = 100;
/** A connection knows the replicas, and has the login, of when it was opened. */
const CONNECTION_MS = 60_000;
const MOST_TRUSTED_MS = 30_000;
const RETRY_RETURN_MS = 30_000;

export interface KeeperOptions {
  readonly location: StoreLocation;
  readonly client: CohortClient;
  readonly log: RunnerLog;
  readonly settings: () => Settings;
  readonly onResult: (result: Result) => void;
}

export class Keeper {
  readonly #options: KeeperOptions;
  /** By cohort. An entry stays for a while after a failure. */
  readonly #returning = new Map<string, Promise<void>>();

  #wasStranger = false;

  constructor(options: KeeperOptions) {
    this.#options = options;
  }

  /** Restores Redis or starts a vault. It throws if this process is to have one and cannot write it. */
  async start(signal: AbortSignal): Promise<void> {
    const { location } = this.#options;
    if (!location.vault) return;
    try {
      await (await openShelf(location.vault.location)).put(PROBE, Buffer.alloc(0));
      await (await openShelf(location.vault.location)).remove([PROBE]);
      await withStore(location, (store) => this.#look(this.#contextOf(store, signal)), signal);
    } catch (error) {
      // A loss that cannot be mended here is for status to show, and perhaps for another copy to mend.
      if (isError(error, 'DataDamaged')) return;
      if (!isError(error, 'VaultUnavailable')) throw error;
      throw new CohortSyncError(
        'VaultUnavailable',
        `${error.message} Name a folder that lasts, or s3://…, with --vault or ${VARIABLES.vault}. Under systemd, set StateDirectory=.`,
      );
    }
  }

  /** `ended` aborts once nothing more will be done that needs keeping. */
  async run({ asked, forced }: Stop, ended: AbortSignal): Promise<void> {
    const { location } = this.#options;
    if (!location.vault) return;
    const keeping = (which: 'awaited' | 'unawaited' | 'all') => (context: WorkContext) =>
      keepWaiting(context, which);
    await Promise.all([
      this.#repeat(
        () => Math.min(WATCH_MS, this.#trustedMs / 3),
        ended,
        forced,
        async (context) => {
          const due = (await this.#look(context)) ? await listDue(context.store) : [];
          if (!asked.aborted) this.#bringBack(due, { asked, forced });
        },
      ),
      this.#repeat(() => LOOK_MS, ended, forced, keeping('awaited')),
      this.#repeat(() => WATCH_MS, ended, forced, keeping('unawaited')),
    ]);
    await Promise.all(this.#returning.values());
    await withStore(
      location,
      async (store) => {
        if ((await readSituation(store, location.vault!)).kind !== 'own') return;
        await keepWaiting(this.#contextOf(store, forced), 'all');
        await withdrawKeeper(store);
      },
      forced,
    ).catch(() => {});
  }

  isJustRestored(cohort: string, signal: AbortSignal): Promise<boolean> {
    return withStore(
      this.#options.location,
      (store) => isJustRestored(this.#contextOf(store, signal), cohort),
      signal,
    );
  }

  get #trustedMs(): number {
    return Math.min(this.#options.settings().lease * 1000, MOST_TRUSTED_MS);
  }

  /** Says whether this process has the vault. A copy that has not stands by. */
  async #look(context: WorkContext): Promise<boolean> {
    const situation = await requireDecisions(context);
    if (situation?.kind === 'unreachable') throw situation.error;
    const isStranger = situation?.kind === 'stranger';
    if (isStranger && !this.#wasStranger) context.log.warn(describeStranger(situation.vault));
    this.#wasStranger = isStranger;
    if (situation?.kind !== 'own') return isStranger;
    watched.add(situation.seals.sealed.id);
    await announceKeeper(context.store, LOOK_MS, this.#trustedMs);
    return true;
  }

  #bringBack(due: readonly string[], { asked, forced }: Stop): void {
    const { client, log, settings, onResult } = this.#options;
    const cohorts = due.filter((cohort) => !this.#returning.has(cohort));
    const all = mapAtOnce(cohorts, settings().maxRefreshes, async (cohort) => {
      try {
        if (!asked.aborted)
          onResult(await client.run({ cohort, action: 'reconcile', automatic: true }, { signal: forced }));
        this.#returning.delete(cohort);
      } catch (error) {
        log.warn(`Cohort ${quoted(cohort)} was not restored. ${toError(error).message}`);
        const pauseMs = isError(error, ...PASSING_ERRORS) ? 0 : RETRY_RETURN_MS;
        setTimeout(() => this.#returning.delete(cohort), pauseMs).unref();
      }
    }).then(() => {});
    for (const cohort of cohorts) this.#returning.set(cohort, all);
  }

  /** Each failure is said once, until the work succeeds again. The scheduler tells of a Redis that is away. */
  async #repeat(
    gapMs: () => number,
    ended: AbortSignal,
    forced: AbortSignal,
    work: (context: WorkContext) => Promise<void>,
  ): Promise<void> {
    const { location, log } = this.#options;
    let said: string | undefined;
    while (!ended.aborted) {
      const until = performance.now() + CONNECTION_MS;
      const onOneConnection = async (store: Store): Promise<void> => {
        while (!ended.aborted && performance.now() < until) {
          await work(this.#contextOf(store, forced));
          said = undefined;
          await sleepUnlessAborted(gapMs(), ended);
        }
      };
      await withStore(location, onOneConnection, forced).catch(async (error: unknown) => {
        const { message } = toError(error);
        if (message !== said && !forced.aborted && !isError(error, ...PASSING_ERRORS)) log.warn(message);
        said = message;
        await sleepUnlessAborted(WATCH_MS, ended);
      });
    }
  }

  #contextOf(store: Store, signal: AbortSignal): WorkContext {
    return { store, signal, log: this.#options.log, count: () => {}, timeIsShort: () => false };
  }
}
