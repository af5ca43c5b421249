// GET /v1/cohorts/{cohort}/changes
import type { Context } from 'hono';
import * as z from 'zod';
import { isError } from '../../contract/errors.js';
import { cohortIdSchema } from '../../contract/names.js';
import { parseInput } from '../../contract/parse.js';
import { type PageQuery, readChangePage } from '../../history/change-pages.js';
import { type ChangePage, HistoryTooShort, pageTokenSchema, sinceTextSchema } from '../../history/schema.js';
import type { ReadStore } from '../../store/store.js';
import type { Turnstile } from './turnstile.js';

/** Requests that may wait for their page to be built. */
const MOST_WAITING = 256;

const querySchema = z.object({
  cohort: cohortIdSchema,
  since: sinceTextSchema.optional(),
  page: pageTokenSchema.optional(),
});

/** Builds one page at a time. After a promotion a fleet asks for the same one, and shares it. */
export class ChangesRoute {
  readonly #store: () => Promise<ReadStore>;
  readonly #turnstile: Turnstile;
  readonly #waiting = new Map<string, Promise<string>>();
  #lastBuild: Promise<unknown> = Promise.resolve();

  constructor(store: () => Promise<ReadStore>, turnstile: Turnstile) {
    this.#store = store;
    this.#turnstile = turnstile;
  }

  async answer(c: Context, cohort: string): Promise<Response> {
    if (this.#waiting.size >= MOST_WAITING)
      return c.json({ error: 'Too many requests for changes at the moment.' }, 503, { 'Retry-After': '1' });
    try {
      const query = parseInput(querySchema, { ...c.req.query(), cohort }, 'The request');
      return c.body(await this.#page(query), 200, { 'Content-Type': 'application/json' });
    } catch (error) {
      if (error instanceof HistoryTooShort)
        return c.json({ error: error.message, oldestVersion: error.oldestVersion }, 410);
      if (!isError(error, 'InvalidRequest', 'WrongState')) throw error;
      return c.json({ error: error.message }, error.name === 'WrongState' ? 404 : 400);
    }
  }

  #page(query: PageQuery): Promise<string> {
    const key = JSON.stringify([query.cohort, query.since, query.page]);
    const known = this.#waiting.get(key);
    if (known) return known;
    const page = this.#lastBuild.then(async () => {
      // Whoever asks from now on may know of a newer version than this page will.
      this.#waiting.delete(key);
      return JSON.stringify(await this.#build(query));
    });
    this.#waiting.set(key, page);
    this.#lastBuild = page.catch(() => {});
    return page;
  }

  async #build(query: PageQuery): Promise<ChangePage> {
    return readChangePage(await this.#store(), query, () => this.#turnstile.turn());
  }
}
