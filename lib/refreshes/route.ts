// POST /v1/cohorts/{cohort}/refresh, for the job that has just written a cohort's export.

import type { Hono } from 'hono';
import { isError, quoted, toError } from '../contract/errors.js';
import { cohortIdSchema } from '../contract/names.js';
import { parseInput } from '../contract/parse.js';
import type { CohortRecord } from '../core/record.js';
import type { KeySource } from '../keyring/keyring.js';
import { type KeyHolder, KeyRefused, requireCovered } from '../keyring/scope.js';
import { readPublished } from '../store/published.js';
import { type StoreLocation, withStore } from '../store/store.js';

/** A sender is better off with a 503 than with a longer wait. */
const PATIENCE_MS = 3000;

export interface RefreshRouteOptions {
  readonly keys: KeySource;
  readonly locate: () => Promise<StoreLocation>;
  /** Whether the config that the refresh will follow lists the cohort. */
  readonly isListed: (cohort: string, record: CohortRecord | undefined) => boolean;
  /** Starts an automatic sync, and does not wait for its end. */
  readonly start: (cohort: string, sender: KeyHolder) => Promise<void> | void;
  readonly onError: (error: Error) => void;
}

/** While no key may push, it answers 404. */
export function addRefreshRoute<Bindings extends object>(
  app: Hono<{ Bindings: Bindings }>,
  { keys, locate, isListed, start, onError }: RefreshRouteOptions,
): void {
  app.post('/v1/cohorts/:cohort/refresh', async (c) => {
    const keyring = await keys();
    if (!keyring.has('push')) return c.notFound();
    try {
      const sender = keyring.admit(c.req.header('Authorization'), 'push');
      const cohort = parseInput(
        cohortIdSchema,
        decodeURIComponent(c.req.path.split('/')[3]!),
        'The cohort id',
      );
      requireCovered(sender, cohort);
      const record = await withStore(
        await locate(),
        (store) => readPublished(store, cohort),
        AbortSignal.timeout(PATIENCE_MS),
      );

      // The job should hear now of what would only be logged later.
      if (!isListed(cohort, record) && !record?.definition?.source?.readable) {
        return record
          ? c.json({ error: `Cohort ${quoted(cohort)} has no source that this server can read.` }, 409)
          : c.json({ error: `There is no cohort ${quoted(cohort)}. Check its name.` }, 404);
      }
      if (record?.paused)
        return c.json({ error: `Cohort ${quoted(cohort)} is paused. Resume it first.` }, 409);
      await start(cohort, sender);
      return c.json({ cohort }, 202);
    } catch (error) {
      if (error instanceof KeyRefused) return c.json({ error: error.message }, error.code);
      if (error instanceof URIError || isError(error, 'InvalidRequest'))
        return c.json({ error: error.message }, 400);
      onError(toError(error));
      return c.json({ error: 'A refresh cannot be started at the moment.' }, 503, { 'Retry-After': '1' });
    }
  });
}
