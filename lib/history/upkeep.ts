// Cutting history back, and history's other duties as a feature.

import { forEachChange } from '../blocks/changes.js';
import type { IdSieve } from '../blocks/erased-ids.js';
import { BUCKETS } from '../blocks/hash.js';
import { recountUndo } from '../core/previous.js';
import type { CohortRecord } from '../core/record.js';
import { purgeBlocks } from '../erasure/purge.js';
import type { Feature } from '../feature/feature.js';
import { readChangeBlocks } from '../store/change-blocks.js';
import type { ParsedKey } from '../store/keys.js';
import { updateRecord } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import type { ChangeSet, ChangeSetKeys } from './entries.js';
import { historyPart, numberOf } from './entries.js';
import { changesKey, parseChangesKey } from './keys.js';
import type { OldestHistory } from './rules.js';
import { abandonedChangeSets, hasDoomedChanges, trimHistory } from './rules.js';
import { changeSetKeys, FIELDS_A_PAGE, readChangeSets, readEntries, readPast } from './store.js';

const BYTES_AN_ENTRY = 300;

export const historyFeature: Feature = {
  purge,
  readStatus: async () => (status, record) => ({
    ...status,
    storedBytes: status.storedBytes! + historyBytesOf(record),
  }),
  keyKind: { parse: parseChangesKey, listed: listedChanges },
};

function historyBytesOf(record: CohortRecord): number {
  const { bytes = 0, reach = 0, first = 0, next = 0 } = historyPart.of(record) ?? {};
  const undo = record.previous?.undo;
  return (next - first) * BYTES_AN_ENTRY + bytes + (undo && numberOf(undo.id) < reach ? undo.bytes : 0);
}

export async function doomedChangeKeys(store: Store, record: CohortRecord): Promise<string[]> {
  if (!hasDoomedChanges(record)) return [];
  const { cohort } = record;
  const { unlinked, reach } = historyPart.of(record)!;
  const sets = await readChangeSets(store, cohort, unlinked, reach);
  return [
    ...besidesUndo(record, sets).flatMap((set) => changeSetKeys(store, cohort, set)),
    ...abandonedChangeSets(record).flatMap((id) =>
      BUCKETS.map((bucket) => changesKey(store.keys, cohort, id, bucket)),
    ),
  ];
}

function besidesUndo({ previous }: CohortRecord, sets: ReadonlyMap<number, ChangeSet>): ChangeSet[] {
  return [...sets.values()].filter(({ id }) => id !== previous?.undo?.id);
}

/** Dooms what has aged out of a cohort's history or is past a cap, and gives the record after that. */
export async function cutHistory(store: Store, found: CohortRecord, now: number): Promise<CohortRecord> {
  let record = found;
  // Most often one change set is due, or none.
  for (let count = 2; ; count = FIELDS_A_PAGE) {
    const oldest = await readOldest(store, record, count);
    if (!trimHistory(structuredClone(record), now, oldest)) return record;
    ({ record } = await updateRecord(store, record.cohort, (current, at) => {
      if (current.id === found.id) trimHistory(current, Math.max(at, now), oldest);
    }));
    if (record.id !== found.id) return record;
  }
}

export async function readOldest(store: Store, record: CohortRecord, count: number): Promise<OldestHistory> {
  const { first = 0, reach = 0, next = 0, past: kept = { first: 0, next: 0 } } = historyPart.of(record) ?? {};
  const [past, entries, changeSets] = await Promise.all([
    readPast(store, record.cohort, kept.first, Math.min(kept.first + count, kept.next)),
    readEntries(store, record.cohort, first, Math.min(first + count, next)),
    readChangeSets(store, record.cohort, reach, Math.min(reach + count, next)),
  ]);
  return { past, entries, changeSets };
}

async function purge(
  store: Store,
  record: CohortRecord,
  erased: IdSieve,
  buckets: ReadonlySet<number>,
): Promise<void> {
  const { reach = 0, next = 0 } = historyPart.of(record) ?? {};
  const { cohort, previous } = record;
  const keysOf = (set: ChangeSetKeys): string[] => changeSetKeys(store, cohort, set, buckets);
  const sets = await readChangeSets(store, cohort, reach, next);
  await purgeBlocks(store, besidesUndo(record, sets).flatMap(keysOf), erased);

  const undo = previous?.undo;
  if (!undo || !(await purgeBlocks(store, keysOf(undo), erased))) return;
  let growth = 0;
  for (const key of changeSetKeys(store, cohort, undo)) {
    forEachChange((await readChangeBlocks(store, key)) ?? [], (kind) => {
      growth += Number(kind === 'joined') - Number(kind === 'left');
    });
  }
  await updateRecord(store, cohort, (current) => recountUndo(current, undo.id, growth));
}

async function listedChanges(
  store: Store,
  { cohort, id }: ParsedKey,
  record: CohortRecord | undefined,
): Promise<() => boolean> {
  const history = record && historyPart.of(record);
  const number = numberOf(id);
  const isListed =
    history?.recording?.id === id ||
    history?.abandoned.includes(id) ||
    (await readChangeSets(store, cohort, number, number + 1)).get(number)?.id === id;
  return () => isListed;
}
