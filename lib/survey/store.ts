// The keys of a survey, which all expire. lib/survey/rules.ts says what a survey is.

import * as z from 'zod';
import type { Feature } from '../feature/feature.js';
import { type Command, command } from '../redis/commands.js';
import type { Store } from '../store/store.js';
import type { SurveyKeys } from './keys.js';
import { surveyKeys } from './keys.js';
import { surveyedSchema } from './rules.js';

/** Long enough for every hourly refresh to come by. */
const TTL_SECONDS = 2 * 60 * 60;
const PAGES_AT_ONCE = 16;

const extractSchema = z.object({
  survey: z.string(),
  surveyed: surveyedSchema,
  /** The servers' count when the survey began. */
  evictions: z.number(),
  pages: z.number(),
});
export type Extract = z.infer<typeof extractSchema>;

/** Its ids are in Latin-1, which keeps any bytes as they are. */
const pageSchema = z.object({ survey: z.string(), ids: z.array(z.string()) });
export type ExtractPage = z.infer<typeof pageSchema>;

/** The cohorts that have no record, and since when that is known. */
const missingSchema = z.object({ survey: z.string(), since: z.array(z.tuple([z.string(), z.number()])) });

/** The latest survey of one group type. Each overwrites the one before, so a cohort never has two extracts. */
export class SurveyStore {
  readonly #redis: Store['redis'];
  readonly #keys: SurveyKeys;

  constructor({ redis, keys }: Store, groupType: string) {
    this.#redis = redis;
    this.#keys = surveyKeys(keys, groupType);
  }

  /** Takes or renews the turn to survey. It only saves work: two surveys at once spoil each other's extracts. */
  async takeTurn(cohort: string, keepMs: number): Promise<boolean> {
    const { turn } = this.#keys;
    const holder = (await this.#redis.call(
      command('set', turn, cohort, 'NX', 'GET', 'PX', keepMs),
    )) as Buffer | null;
    if (holder === null) return true;
    return String(holder) === cohort && (await this.#redis.call(command('pexpire', turn, keepMs))) === 1;
  }

  async endTurn(cohort: string): Promise<void> {
    const { turn } = this.#keys;
    if (String(await this.#redis.call(command('get', turn))) === cohort)
      await this.#redis.call(command('unlink', turn));
  }

  async plantTokens(survey: string): Promise<void> {
    await this.#redis.send(this.#keys.tokens.map((key) => expiring(key, survey)));
  }

  /** False once a shard has been wiped, or has gone back to before this survey. */
  async hasTokens(survey: string): Promise<boolean> {
    const tokens = await this.#redis.send(this.#keys.tokens.map((key) => command('get', key)));
    return tokens.every((token) => String(token) === survey);
  }

  async writePages(
    pages: readonly (readonly [cohort: string, at: number, page: ExtractPage])[],
  ): Promise<void> {
    await this.#redis.send(
      pages.map(([cohort, at, page]) => expiring(this.#keys.page(cohort, at), JSON.stringify(page))),
    );
  }

  /** Undefined if it has been lost or overwritten. */
  async readPage(cohort: string, { survey }: Extract, at: number): Promise<Buffer[] | undefined> {
    const page = await this.#read(this.#keys.page(cohort, at), pageSchema);
    return page?.survey === survey ? page.ids.map((id) => Buffer.from(id, 'latin1')) : undefined;
  }

  async writeExtracts(extracts: readonly (readonly [cohort: string, extract: Extract])[]): Promise<void> {
    await this.#redis.send(
      extracts.map(([cohort, extract]) => expiring(this.#keys.extract(cohort), JSON.stringify(extract))),
    );
  }

  readExtract(cohort: string): Promise<Extract | undefined> {
    return this.#read(this.#keys.extract(cohort), extractSchema);
  }

  async removeExtract(cohort: string, pages: number): Promise<void> {
    await this.#redis.call(command('unlink', this.#keys.extract(cohort)));
    for (let at = 0; at < pages; at++) await this.#redis.call(command('unlink', this.#keys.page(cohort, at)));
  }

  /** Also removes the pages of a survey that never finished, whose number is not known. */
  async removeAnyExtract(cohort: string): Promise<void> {
    await this.#redis.call(command('unlink', this.#keys.extract(cohort)));
    for (let start = 0, found = true; found; start += PAGES_AT_ONCE) {
      const pages = Array.from({ length: PAGES_AT_ONCE }, (_, at) => this.#keys.page(cohort, start + at));
      found = (await this.#redis.send(pages.map((key) => command('unlink', key)))).includes(1);
    }
  }

  async writeMissing(survey: string, since: ReadonlyMap<string, number>): Promise<void> {
    await this.#redis.call(expiring(this.#keys.missing, JSON.stringify({ survey, since: [...since] })));
  }

  /** Empty after a further loss, as a record may have been made and lost again. */
  async readMissing(): Promise<Map<string, number>> {
    const missing = await this.#read(this.#keys.missing, missingSchema);
    return new Map(missing && (await this.hasTokens(missing.survey)) ? missing.since : []);
  }

  async #read<T>(key: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const text = (await this.#redis.call(command('get', key))) as Buffer | null;
    return text ? schema.safeParse(JSON.parse(text.toString())).data : undefined;
  }
}

function expiring(key: string, value: string): Command {
  return command('set', key, value, 'EX', TTL_SECONDS);
}

/** A cohort's extract can always be dropped, because the cohort then scans the index itself. */
export const surveyFeature: Feature = {
  purge: (store, { groupType, cohort }) => new SurveyStore(store, groupType).removeAnyExtract(cohort),
};
