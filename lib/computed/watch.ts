import { command } from '../redis/commands.js';
import { inCohortBatches } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { judge } from './behind.js';
import { downstreamOf, type Link } from './links.js';

/** Finds the due cohorts again and again. While no record changes, a look reads one short field of each. */
export class BehindWatch {
  #seen = new Map<string, string>();
  /** They may become due with no change to any record, as when a lease runs out. */
  #behind: readonly string[] = [];

  async look(store: Store, links: readonly Link[]): Promise<string[]> {
    const revisions = new Map<string, string>();
    for (const cohorts of inCohortBatches([...new Set(links.flat())])) {
      const replies = await store.redis.send(
        cohorts.map((cohort) => command('hget', store.keys.record(cohort), 'revision')),
      );
      for (const [at, cohort] of cohorts.entries()) revisions.set(cohort, String(replies[at]));
    }
    const changed = [...revisions.keys()].filter(
      (cohort) => revisions.get(cohort) !== this.#seen.get(cohort),
    );
    const cohorts = downstreamOf(links, [...changed, ...this.#behind]);
    const { due, behind } = await judge(store, [...cohorts], { isAwaited: false });
    [this.#seen, this.#behind] = [revisions, behind];
    return due;
  }
}
