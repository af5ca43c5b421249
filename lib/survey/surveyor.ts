// Making a survey: what one cohort's scan of the index keeps for the other cohorts.
import { inBatches } from '../contract/batches.js';
import { type CohortRecord, newId } from '../core/record.js';
import { readGenerationsOfEach } from '../store/markers.js';
import { MemberIndex } from '../store/member-index.js';
import { countEvictions, tightestShard } from '../store/memory.js';
import { readRecords } from '../store/record-store.js';
import { inCohortBatches, listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { type Surveyed, surveyedOf } from './rules.js';
import { SurveyStore } from './store.js';

/** One page for each cohort is in memory at a time. */
const PAGE_BYTES = 16 * 1024;
const PAGES_AT_ONCE = 16;
/** What JSON puts around an id. */
const BYTES_BESIDE_AN_ID = 3;
/** Of the free memory. The rebuilds themselves need the rest. */
const MOST_MEMORY_USED = 0.25;

interface OpenExtract {
  readonly cohort: string;
  readonly surveyed: Surveyed;
  pages: number;
  ids: string[];
  bytes: number;
}

export class Surveyor {
  readonly #id = newId();
  readonly #store: Store;
  readonly #survey: SurveyStore;
  readonly #index: MemberIndex;
  readonly #own: CohortRecord;
  readonly #open = new Map<string, OpenExtract>();
  /** Every cohort that is heard of. The registry may have been on the wiped shard. */
  readonly #named = new Set<string>();
  #missingSince = new Map<string, number>();
  #evictions = 0;
  #bytesLeft = 0;
  #hasPlanted = false;

  private constructor(store: Store, own: CohortRecord) {
    this.#store = store;
    this.#survey = new SurveyStore(store, own.groupType);
    this.#index = new MemberIndex(store, own);
    this.#own = own;
  }

  /** Notes how the other cohorts stand. Only what is scanned after that counts. */
  static async begin(store: Store, own: CohortRecord): Promise<Surveyor> {
    const surveyor = new Surveyor(store, own);
    await surveyor.#chooseCohorts();
    return surveyor;
  }

  /** As `MemberIndex.membersAmong`, and keeps what the keys say of the other cohorts. */
  async membersAmong(keys: readonly Buffer[]): Promise<Buffer[]> {
    const members: Buffer[] = [];
    for (const { id, cohorts } of await this.#index.entriesOf(keys)) {
      const text = id.toString('latin1');
      for (const cohort of cohorts) {
        if (cohort === this.#own.cohort) members.push(id);
        else this.#keep(cohort, text);
      }
    }
    await this.#writePages(PAGE_BYTES);
    return members;
  }

  /** Offers the extracts of a whole scan, during which no slot moved. */
  async finish(): Promise<void> {
    await this.#writePages(1);
    if (this.#hasPlanted && !(await this.#survey.hasTokens(this.#id))) return;
    for (const batch of inCohortBatches([...this.#open.values()])) {
      await this.#survey.writeExtracts(
        batch.map(({ cohort, surveyed, pages }) => [
          cohort,
          { survey: this.#id, surveyed, evictions: this.#evictions, pages },
        ]),
      );
    }
    await this.#noteMissingRecords();
  }

  async #chooseCohorts(): Promise<void> {
    const store = this.#store;
    this.#missingSince = await this.#survey.readMissing();
    for (const cohort of [...(await listCohorts(store)), ...this.#missingSince.keys()])
      this.#named.add(cohort);
    this.#named.delete(this.#own.cohort);
    if (this.#named.size === 0) return;

    await this.#plantTokens();
    this.#evictions = await countEvictions(store);
    const { free, share } = await tightestShard(store);
    this.#bytesLeft = (free / share) * MOST_MEMORY_USED;
    for (const cohorts of inCohortBatches([...this.#named])) {
      const readings = await readRecords(store, cohorts);
      const generations = await readGenerationsOfEach(store, cohorts);
      for (const [at, cohort] of cohorts.entries()) {
        const reading = readings[at]!;
        if (reading instanceof Error) continue;
        if (reading.record && reading.record.groupType !== this.#own.groupType) continue;
        const missingSince = this.#missingSince.get(cohort);
        const surveyed = surveyedOf({ ...reading, generations: generations[at]!, missingSince });
        if (surveyed) this.#open.set(cohort, { cohort, surveyed, pages: 0, ids: [], bytes: 0 });
      }
    }
  }

  async #plantTokens(): Promise<void> {
    if (!this.#hasPlanted) await this.#survey.plantTokens(this.#id);
    this.#hasPlanted = true;
  }

  #keep(cohort: string, id: string): void {
    this.#named.add(cohort);
    const extract = this.#open.get(cohort);
    if (!extract) return;
    extract.ids.push(id);
    extract.bytes += id.length + BYTES_BESIDE_AN_ID;
  }

  async #writePages(leastBytes: number): Promise<void> {
    const due = [...this.#open.values()].filter(({ bytes }) => bytes >= leastBytes);
    for (const extracts of inBatches(due, PAGES_AT_ONCE)) {
      const pages = extracts.map((extract) => {
        this.#bytesLeft -= extract.bytes;
        extract.bytes = 0;
        return [extract.cohort, extract.pages++, { survey: this.#id, ids: extract.ids.splice(0) }] as const;
      });
      if (this.#bytesLeft < 0) return this.abandon();
      await this.#survey.writePages(pages);
    }
  }

  /** Gives up the extracts, so each of their cohorts scans for itself. */
  async abandon(): Promise<void> {
    for (const { cohort, pages } of this.#open.values()) await this.#survey.removeExtract(cohort, pages);
    this.#open.clear();
  }

  /** Their writers may still be at work (rule 8). A survey that begins one lease from now can include them. */
  async #noteMissingRecords(): Promise<void> {
    if (this.#named.size === 0) return;
    await this.#plantTokens();
    const since = new Map<string, number>();
    for (const cohorts of inCohortBatches([...this.#named])) {
      for (const [at, reading] of (await readRecords(this.#store, cohorts)).entries()) {
        const cohort = cohorts[at]!;
        if (!(reading instanceof Error || reading.record))
          since.set(cohort, this.#missingSince.get(cohort) ?? reading.now);
      }
    }
    await this.#survey.writeMissing(this.#id, since);
  }
}
