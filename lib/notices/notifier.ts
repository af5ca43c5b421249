// Compares each cohort's troubles with what the team was last told, which Redis keeps for all copies of `run`.
// A notice is noted as told only once it has been taken, so one that fails is simply still due.

import { inBatches } from '../contract/batches.js';
import { toError } from '../contract/errors.js';
import type { CohortStatus } from '../contract/status.js';
import { command } from '../redis/commands.js';
import { type Store, type StoreLocation, withStore } from '../store/store.js';
import { swapFields } from '../store/swap.js';
import { postNotice, readNoticeUrl } from './post.js';
import { eventOf, type Notice, noticeOf, type Trouble, troublesOf } from './rules.js';

const LEAST_GAP_MS = 2000;
/** A look reads every cohort's status, so a larger fleet is looked at less often. */
const GAP_MS_A_COHORT = 50;
const LONGEST_BACK_OFF_MS = 15_000;

export interface NotifierOptions {
  readonly location: StoreLocation;
  readonly readStatuses: (signal: AbortSignal) => Promise<CohortStatus[]>;
  readonly warn: (message: string) => void;
}

export class Notifier {
  readonly #options: NotifierOptions;
  #cohorts = 0;
  /** Looks in a row whose notice was not taken. */
  #failures = 0;
  /** Where the next look starts, so that a notice which is always refused holds up no other. */
  #first = 0;

  constructor(options: NotifierOptions) {
    this.#options = options;
  }

  /** From one look to the next. */
  get gapMs(): number {
    return Math.max(
      Math.min(LEAST_GAP_MS * 2 ** this.#failures, LONGEST_BACK_OFF_MS),
      this.#cohorts * GAP_MS_A_COHORT,
    );
  }

  /** Only one copy may look at a time. `reference` names the secret with the URL. */
  async look(reference: string, signal: AbortSignal): Promise<void> {
    const { location, readStatuses } = this.#options;
    const statuses = (await readStatuses(signal)).filter(({ deleted }) => !deleted);
    this.#cohorts = statuses.length;
    let url: Promise<URL> | undefined;
    const post = async (notice: Notice): Promise<void> =>
      postNotice(await (url ??= readNoticeUrl(reference)), notice, signal);
    await withStore(location, (store) => this.#tell(store, statuses, post), signal);
  }

  async #tell(
    store: Store,
    statuses: readonly CohortStatus[],
    post: (notice: Notice) => Promise<void>,
  ): Promise<void> {
    const allTold = await readTold(store);
    for (const status of [...statuses.slice(this.#first), ...statuses.slice(0, this.#first)]) {
      const told = allTold.get(status.cohort) ?? [];
      allTold.delete(status.cohort);
      const troubles = troublesOf(status, told);
      const event = eventOf(troubles, told);
      try {
        if (event) await post(noticeOf(event, status, store.keys.prefix));
      } catch (error) {
        this.#first = statuses.indexOf(status) + 1;
        if (this.#failures++ === 0)
          this.#options.warn(`Notices are waiting, and will be sent again. ${toError(error).message}`);
        return;
      }
      if (troubles.join() !== told.join()) await noteTold(store, status.cohort, troubles);
    }
    this.#failures = 0;
    // A cohort that was deleted has not recovered.
    for (const cohort of allTold.keys()) await noteTold(store, cohort, []);
  }
}

async function readTold(store: Store): Promise<Map<string, Trouble[]>> {
  const reply = (await store.redis.call(command('hgetall', keyOf(store)))) as Buffer[];
  return new Map(
    inBatches(reply.map(String), 2).map(([cohort, told]) => [cohort!, told!.split(',') as Trouble[]]),
  );
}

async function noteTold(store: Store, cohort: string, troubles: readonly Trouble[]): Promise<void> {
  await swapFields(store, keyOf(store), {
    expected: {},
    changed: { [cohort]: troubles.join() || undefined },
  });
}

function keyOf({ keys }: Store): string {
  return `${keys.prefix}:notices`;
}
