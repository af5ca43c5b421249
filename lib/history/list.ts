import { readPublished } from '../store/published.js';
import type { ReadStore } from '../store/store.js';
import { unknownCohort } from '../store/unknown-cohort.js';
import { type ChangeSet, type Entry, historyPart } from './entries.js';
import { folded } from './past.js';
import { MAX_ENTRIES } from './rules.js';
import type { HistoryEntry } from './schema.js';
import { countStored, readEntries, readPast } from './store.js';
import { walkBack } from './stretch.js';

const RECENT = 30;
/** Fits in a Lambda's answer. */
const MOST_LISTED = 10_000;

/** Oldest first. An unknown cohort has none. */
export async function readRecentSizes(store: ReadStore, cohort: string): Promise<number[]> {
  const record = await readPublished(store, cohort);
  const { first = 0, cleared = 0, next = 0 } = (record && historyPart.of(record)) ?? {};
  const entries = await readEntries(store, cohort, Math.max(first, cleared, next - RECENT), next);
  return [...entries.values()].map(({ size }) => size);
}

/** A cohort's promotions, newest first. */
export async function readHistory(store: ReadStore, cohort: string): Promise<HistoryEntry[]> {
  const record = await readPublished(store, cohort);
  if (!record) throw await unknownCohort(store, cohort);
  const { first = 0, cleared = 0, next = 0, past = { first: 0, next: 0 } } = historyPart.of(record) ?? {};
  const entries: Entry[] = [...(await readPast(store, cohort, past.first, past.next)).values()];
  for (const [number, entry] of await readEntries(store, cohort, Math.max(first, cleared), next)) {
    // These are still in reach, and are shown as they will be kept.
    const both = next - number > MAX_ENTRIES ? folded(entries.at(-1), entry) : undefined;
    entries[entries.length - (both ? 1 : 0)] = both ?? entry;
  }

  const sets: ChangeSet[] = [];
  for await (const set of walkBack(store, record)) sets.push(set);
  const stored = sets.slice(0, await countStored(store, cohort, sets));
  const inReach = new Set([record.lastModified, ...stored.map(({ from }) => from.version)]);
  return entries
    .slice(-MOST_LISTED)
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
