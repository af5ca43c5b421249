import { inBatches } from '../contract/batches.js';
import { inCohortBatches, isRegistered, listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { unknownCohort } from '../store/unknown-cohort.js';
import type { StoredEntry } from './log.js';
import { readHeads, readLog } from './log.js';
import { type ActivityEntry, type ActivityQuery, ENTRIES_A_PAGE } from './schema.js';

const LOGS_AT_ONCE = 16;

/** One page, newest first. It reads only the logs whose newest entry could be on it. */
export async function listActivity(store: Store, query: ActivityQuery): Promise<ActivityEntry[]> {
  const { before, cohort } = query;
  const limit = Math.min(query.limit, ENTRIES_A_PAGE);
  const logs = await logsByAge(
    store,
    cohort === undefined ? [undefined, ...(await listCohorts(store))] : [cohort],
  );
  if (cohort !== undefined && logs.length === 0 && !(await isRegistered(store, cohort)))
    throw await unknownCohort(store, cohort);

  let page: ActivityEntry[] = [];
  for (const some of inBatches(logs, LOGS_AT_ONCE)) {
    if (page.length === limit && Date.parse(page.at(-1)!.time) > some[0]!.newest) break;
    const found = await Promise.all(
      some.map(async (log) => (await readLog(store, log.cohort)).map((entry) => shown(log.cohort, entry))),
    );
    page = [...page, ...found.flat().filter(({ id }) => before === undefined || id < before)]
      .sort((a, b) => Number(a.id < b.id) - Number(a.id > b.id))
      .slice(0, limit);
  }
  return page;
}

async function logsByAge(
  store: Store,
  all: readonly (string | undefined)[],
): Promise<{ cohort: string | undefined; newest: number }[]> {
  const logs = [];
  for (const cohorts of inCohortBatches(all))
    logs.push(
      ...(await readHeads(store, cohorts)).map(({ newest }, at) => ({ cohort: cohorts[at], newest })),
    );
  return logs.filter(({ newest }) => newest > 0).sort((a, b) => b.newest - a.newest);
}

function shown(cohort: string | undefined, { name, time, last, count, deed }: StoredEntry): ActivityEntry {
  const first = new Date(time).toISOString();
  const repeated = count > 1 ? { count, last: new Date(last).toISOString() } : undefined;
  return { id: `${first}_${name}`, time: first, cohort, ...deed, repeated };
}
