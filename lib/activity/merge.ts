import type { Store } from '../store/store.js';
import type { StoredEntry } from './log.js';
import { readLog, reviseLog, withinLimit } from './log.js';
import { keepingErasedMasked, masksIn, withMaskedReason } from './masking.js';

/** Gives a log what a copy of it has and it lacks: entries, repeats, and the masking of erased ids. */
export async function mergeIntoLog(
  store: Store,
  cohort: string | undefined,
  copy: readonly StoredEntry[],
): Promise<void> {
  // This spares most calls the list of erased ids, which may be long.
  if (lackedBy(await readLog(store, cohort), copy).length === 0) return;
  await keepingErasedMasked(store, cohort, (isErasedId) =>
    reviseLog(store, cohort, (entries) =>
      lackedBy(entries, copy).map((entry) => withMaskedReason(entry, isErasedId)),
    ),
  );
}

function lackedBy(entries: readonly StoredEntry[], copy: readonly StoredEntry[]): StoredEntry[] {
  const byName = new Map(entries.map((entry) => [entry.name, entry]));
  const better = new Set(copy.filter((entry) => isBetter(entry, byName.get(entry.name))));
  for (const entry of better) byName.set(entry.name, entry);
  return withinLimit([...byName.values()]).filter((entry) => better.has(entry));
}

function isBetter(entry: StoredEntry, own: StoredEntry | undefined): boolean {
  return !own || (masksIn(entry) - masksIn(own) || entry.count - own.count) > 0;
}
