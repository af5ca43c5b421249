import { readPublished } from '../store/published.js';
import type { ReadStore } from '../store/store.js';
import { unknownCohort } from '../store/unknown-cohort.js';
import { historyPart } from './entries.js';
import type { HistoryEntry } from './schema.js';
import { isChangeSetStored, readEntries } from './store.js';
import { walkBack } from './stretch.js';

const RECENT = 30;

/** Oldest first. An unknown cohort has none. */
export async function readRecentSizes(store: ReadStore, cohort: string): Promise<number[]> {
  const record = await readPublished(store, cohort);
  const { first = 0, next = 0 } = (record && historyPart.of(record)) ?? {};
  const entries = await readEntries(store, cohort, Math.max(first, next - RECENT), next);
  return [...entries.values()].map(({ size }) => size);
}

/** A cohort's promotions, newest first. */
export async function readHistory(store: ReadStore, cohort: string): Promise<HistoryEntry[]> {
  const record = await readPublished(store, cohort);
  if (!record) throw await unknownCohort(store, cohort);
  const { first = 0, next = 0 } = historyPart.of(record) ?? {};
  const entries = await readEntries(store, cohort, first, next);

  const inReach = new Set([record.lastModified]);
  for await (const set of walkBack(store, record)) {
    if (!(await isChangeSetStored(store, cohort, set))) break;
    inReach.add(set.from.version);
  }
  return [...entries.values()]
    .reverse()
    .map(({ version, time, action, size, added, removed, digest, source }) => ({
      version,
      time: new Date(time).toISOString(),
      action,
      size,
      added,
      removed,
      digest,
      source: source ?? null,
      inReach: inReach.has(version),
    }));
}
