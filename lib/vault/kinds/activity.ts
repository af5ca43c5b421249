// The logs of activity in the vault. Each lies in its cohort's folder, and the prefix's own in that of no cohort.

import type { StoredEntry } from '../../activity/log.js';
import { readHeads, readLog } from '../../activity/log.js';
import { mergeIntoLog } from '../../activity/merge.js';
import type { Store } from '../../store/store.js';
import { cohortFolder, entriesIn, isPartial } from '../layout.js';
import type { Shelf } from '../shelf/shelf.js';
import { DamagedEntry, MissingEntry, readJson } from '../shelf/shelf.js';
import type { Own } from '../situation.js';
import { Writing } from '../writing.js';

interface KeptLog {
  readonly cohort?: string | undefined;
  readonly entries: readonly StoredEntry[];
}

export function activityFolder(cohort = ''): string {
  return `${cohortFolder(cohort)}activity/`;
}

/** A late writer's older copy counts too, as it may name someone who has been erased since. */
export async function lacksActivity(
  store: Store,
  cohort: string | undefined,
  names: readonly string[],
): Promise<boolean> {
  const [kept = 0, ...others] = entriesIn(names, activityFolder(cohort)).map(({ facts }) => Number(facts[0]));
  return others.length > 0 || (await readHeads(store, [cohort]))[0]!.revision !== kept;
}

/** Redis first gets what only the vault has, as nothing else shows a log that was evicted. */
export async function keepActivity(
  writing: Writing,
  cohort: string | undefined,
  names: readonly string[],
): Promise<void> {
  const { store, shelf } = writing;
  await restoreActivity(store, shelf, names);
  const { revision } = (await readHeads(store, [cohort]))[0]!;
  const kept: KeptLog = { cohort, entries: await readLog(store, cohort) };
  await writing.replace(activityFolder(cohort), [revision], kept);
}

export async function keepPrefixActivity(store: Store, own: Own): Promise<void> {
  const names = await own.vault.shelf.list(activityFolder());
  if (await lacksActivity(store, undefined, names))
    await keepActivity(await Writing.begin(store, own), undefined, names);
}

/** `names` are those in one cohort's folder. No member depends on a log, so one that cannot be read stops nothing. */
export async function restoreActivity(store: Store, shelf: Shelf, names: readonly string[]): Promise<void> {
  const name = names.findLast((each) => each.includes('/activity/') && !isPartial(each));
  if (name === undefined) return;
  const kept = await readJson<KeptLog>(shelf, name).catch((error: unknown) => {
    if (!(error instanceof DamagedEntry || error instanceof MissingEntry)) throw error;
  });
  if (kept) await mergeIntoLog(store, kept.cohort, kept.entries);
}
