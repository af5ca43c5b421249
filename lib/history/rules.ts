// How a cohort's history grows with each promotion, and is cut back. history-schema.ts defines the terms.
import { encodeNumbers } from '../blocks/bucket-lists.js';
import { BUCKET_COUNT } from '../blocks/hash.js';
import { totalOf } from '../blocks/manifest.js';
import { sum } from '../contract/figures.js';
import type { Settings } from '../contract/settings.js';
import { type CohortRecord, type Draft, type Move, type Partition, storedVersion } from '../core/record.js';
import type { ChangeSet, Entry, History } from './entries.js';

/** Enough for 90 days of hourly promotions. */
export const MAX_ENTRIES = 2500;
const KEEP_ENTRIES_MS = 90 * 86_400_000;
const DEFAULT_KEEP_CHANGES_SECONDS = 2 * 86_400;
const LEAST_DEFAULT_MAX_BYTES = 16 * 1024 * 1024;
/** Roughly what Redis and the record spend on a change set beside its keys. */
const BYTES_A_CHANGE_SET = 300;

export type Recorded = NonNullable<Partition['recorded']>;
export const NOTHING_RECORDED: Recorded = { buckets: 0, blocks: 0, bytes: 0, joined: 0, left: 0 };

/** A first load and a delete record nothing. */
export function beginRecording(record: Draft, move: Move, settings: Settings): void {
  abandonRecording(record);
  if (!record.live || !move.to || keepMsOf(settings) === 0) return;
  const history = historyOf(record);
  const maxBytes = maxBytesOf(record, move.to, settings);
  history.recording = { id: `${history.next}-${move.id}`, move: move.id, maxBytes };
}

/** Dooms the change set of a move that is no longer the record's. */
export function abandonRecording({ history, move }: Draft): void {
  if (!history?.recording || history.recording.move === move?.id) return;
  history.abandoned.push(history.recording.id);
  history.recording = undefined;
}

/** What the workers have written of the move's change set, if that is all of it. */
export function recordedInFull({ history, move }: CohortRecord): Recorded | undefined {
  if (!move || history?.recording?.move !== move.id) return undefined;
  const total = (field: keyof Recorded): number =>
    sum(move.partitions.map(({ recorded = NOTHING_RECORDED }) => recorded[field]));
  if (total('buckets') !== BUCKET_COUNT) return undefined;
  const [blocks, bytes, joined, left] = [total('blocks'), total('bytes'), total('joined'), total('left')];
  return { buckets: BUCKET_COUNT, blocks, bytes, joined, left };
}

export interface Promoted {
  readonly entry: Entry;
  /** The version that was live before, if any. */
  readonly from: { readonly version: number; readonly digest: string } | undefined;
  /** Present if the change set is whole. */
  readonly changes: { readonly buckets: readonly number[]; readonly bytes: number } | undefined;
  readonly isFirstLoad: boolean;
}

/** Call it once the version is live. */
export function addToHistory(
  record: Draft,
  { entry, from, changes, isFirstLoad }: Promoted,
  settings: Settings,
): void {
  const history = historyOf(record);
  const last = history.newest?.entry;
  // A release of format 1 promotes without a word to history.
  const followsLast = last !== undefined && last.version === from?.version;
  if (!followsLast) cutReach(history);

  const changeSet: ChangeSet | undefined = from &&
    changes && {
      id: history.recording!.id,
      version: entry.version,
      time: entry.time,
      from: { ...from, time: followsLast ? last.time : from.version },
      buckets: encodeNumbers(changes.buckets),
      bytes: changes.bytes + BYTES_A_CHANGE_SET,
      keepUntil: entry.time + keepMsOf(settings),
    };
  history.next += 1;
  history.newest = { entry, changeSet };
  history.maxBytes = maxBytesOf(record, record.live, settings);
  if (isFirstLoad) history.firstLoad = entry.version;
  if (!changeSet) return cutReach(history);
  history.bytes += changeSet.bytes;
  history.recording = undefined;
}

export function clearHistory({ history }: Draft): void {
  if (!history) return;
  cutReach(history);
  history.first = history.next;
  history.newest = history.firstLoad = undefined;
}

/** Some of the oldest entries and change sets, by number. */
export interface OldestHistory {
  readonly entries: ReadonlyMap<number, Entry>;
  readonly changeSets: ReadonlyMap<number, ChangeSet>;
}

/** Drops those of `oldest` that have aged out or are past a cap. Returns whether there were any. */
export function trimHistory({ history }: Draft, now: number, oldest: OldestHistory): boolean {
  if (!history) return false;
  const before = history.first + history.reach;
  const isEntryDue = (number: number, time: number): boolean =>
    number < history.next - MAX_ENTRIES || (time + KEEP_ENTRIES_MS <= now && number < history.next - 1);

  for (let set = oldest.changeSets.get(history.reach); set; set = oldest.changeSets.get(history.reach)) {
    if (set.keepUntil > now && history.bytes <= history.maxBytes && !isEntryDue(history.reach, set.time))
      break;
    history.bytes -= set.bytes;
    history.reach += 1;
  }
  for (let entry = oldest.entries.get(history.first); entry; entry = oldest.entries.get(history.first)) {
    if (history.first === history.reach || !isEntryDue(history.first, entry.time)) break;
    history.first += 1;
  }
  return history.first + history.reach > before;
}

/** For doomed change sets whose keys are gone: those below the number, and those abandoned ones. */
export function forgetChangeSets({ history }: Draft, below: number, abandoned: readonly string[]): void {
  if (!history) return;
  history.unlinked = Math.max(history.unlinked, Math.min(below, history.reach));
  history.abandoned = history.abandoned.filter((id) => !abandoned.includes(id));
}

function cutReach(history: History): void {
  history.reach = history.next;
  history.bytes = 0;
}

function historyOf(record: Draft): History {
  record.history ??= { next: 0, first: 0, reach: 0, unlinked: 0, bytes: 0, maxBytes: 0, abandoned: [] };
  return record.history;
}

function keepMsOf({ keepChanges = DEFAULT_KEEP_CHANGES_SECONDS }: Settings): number {
  return keepChanges * 1000;
}

function maxBytesOf(record: CohortRecord, version: string | undefined, { maxChangeBytes }: Settings): number {
  const half = Math.floor(totalOf(storedVersion(record, version).manifest, 'bytes') / 2);
  return maxChangeBytes ?? Math.max(half, LEAST_DEFAULT_MAX_BYTES);
}
