// A rebuild's part in a survey: it uses the extract that one has left for it, or else makes the next.
import { setTimeout as sleep } from 'node:timers/promises';
import type { CohortRecord } from '../core/record.js';
import type { Lease } from '../feature/work.js';
import { readGenerations } from '../store/markers.js';
import { joinsSurvey, showsWipedShard, stillHolds } from './rules.js';
import { type Extract, SurveyStore } from './store.js';

/** Short, as the others wait this long for a surveyor that has died. */
const TURN_MS = 5000;
const LOOK_GAP_MS = 100;

/** One Snapshot invocation's part. It joins, then may copy its extract, and always leaves. */
export class Participant {
  readonly #lease: Lease;
  #survey: SurveyStore | undefined;
  #extract: Extract | undefined;
  #holds = false;
  #renewal: NodeJS.Timeout | undefined;

  constructor(lease: Lease) {
    this.#lease = lease;
  }

  /** Whether this cohort's scan is to be the next survey. */
  get surveys(): boolean {
    return this.#renewal !== undefined;
  }

  /** Waits for a survey that is under way, and judges its extract by the markers as the loss left them. */
  async join(record: CohortRecord): Promise<void> {
    const { store, job, context, signal } = this.#lease;
    if (!joinsSurvey(record, job) || !showsWipedShard(await readGenerations(store, job.cohort))) return;
    const survey = new SurveyStore(store, record.groupType);
    this.#survey = survey;
    for (;;) {
      if (context.timeIsShort()) return;
      if (await survey.takeTurn(job.cohort, TURN_MS)) break;
      await sleep(LOOK_GAP_MS, undefined, { signal });
    }
    this.#renewal = setInterval(() => void survey.takeTurn(job.cohort, TURN_MS).catch(() => {}), TURN_MS / 5);

    this.#extract = await survey.readExtract(job.cohort);
    if (!this.#extract) return;
    const generations = await readGenerations(store, job.cohort);
    this.#holds = stillHolds(this.#extract.surveyed, await this.#lease.renew(), job, generations);
  }

  /**
   * Hands over the ids of the cohort's extract, and returns whether they are all that the index has. The survey's
   * tokens vouch for the time until the markers were planted anew, and the markers for the rest.
   */
  async copyExtract(record: CohortRecord, keep: (ids: Buffer[]) => Promise<void>): Promise<boolean> {
    const [survey, extract] = [this.#survey, this.#extract];
    if (!survey || !extract || !this.#holds) return false;
    if (extract.evictions !== record.evictions || !(await survey.hasTokens(extract.survey))) return false;

    await this.#endTurn();
    for (let at = 0; at < extract.pages; at++) {
      const ids = await survey.readPage(record.cohort, extract, at);
      if (!ids) return false;
      await keep(ids);
    }
    return true;
  }

  /** If this fails, the keys expire instead. */
  async leave(): Promise<void> {
    const { cohort } = this.#lease.job;
    await this.#endTurn().catch(() => {});
    if (this.#extract) await this.#survey?.removeExtract(cohort, this.#extract.pages).catch(() => {});
  }

  async #endTurn(): Promise<void> {
    if (!this.surveys) return;
    clearInterval(this.#renewal);
    this.#renewal = undefined;
    await this.#survey?.endTurn(this.#lease.job.cohort);
  }
}
