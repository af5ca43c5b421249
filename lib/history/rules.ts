// How a cohort's history grows with each promotion, and is cut back. entries.ts defines the terms.

import { encodeNumbers } from '../blocks/bucket-lists.js';
import { BUCKET_COUNT } from '../blocks/hash.js';
import { totalOf } from '../blocks/manifest.js';
import { sum } from '../contract/figures.js';
import type { Settings } from '../contract/settings.js';
import { describeLocation, locationOf } from '../contract/source.js';
import { storedBytesOf } from '../core/content.js';
import { hasWriters } from '../core/leases.js';
import { attach } from '../core/part.js';
import { dropCopy } from '../core/previous.js';
import type { Promoted } from '../core/promotion.js';
import { type CohortRecord, type Draft, type Move, storedVersion, versionOf } from '../core/record.js';
import type { ChangeSet, Entry, History } from './entries.js';
import { changeSetField, entryField, historyPart, numberOf } from './entries.js';
import { addToPast, trimPast } from './past.js';

/** Enough for 90 days of hourly promotions. The past has as many again. */
export const MAX_ENTRIES = 2500;
/** Enough for two days of a round of pushes every 5 s. */
export const MAX_CHANGE_SETS = 40_000;
const FORGOTTEN_AT_ONCE = 1000;
const KEEP_ENTRIES_MS = 90 * 86_400_000;
const DEFAULT_KEEP_CHANGES_SECONDS = 2 * 86_400;
const LEAST_DEFAULT_MAX_BYTES = 16 * 1024 * 1024;
/** Roughly what Redis and the record spend on a change set beside its keys, with its entry. */
const BYTES_A_CHANGE_SET = 500;

/**
 * What one partition has written of a move's change set. That is whole only if `buckets` add up to all of them.
 * `flipping` counts those in which the content changed.
 */
export type Recorded = Record<'buckets' | 'flipping' | 'blocks' | 'bytes' | 'joined' | 'left', number>;

export const NOTHING_RECORDED: Recorded = {
  buckets: 0,
  flipping: 0,
  blocks: 0,
  bytes: 0,
  joined: 0,
  left: 0,
};

/** Begins a change set, in the write that starts a move. A first load and a delete record nothing. */
export function beginRecording(record: Draft, settings: Settings): void {
  const move = record.move!;
  if (!record.live || !move.to || keepMsOf(settings) === 0) return;
  const history = historyOf(record);
  history.abandoned = outOfHistory(record);
  const maxBytes = maxBytesOf(record, move.to, settings);
  history.recording = { id: `${history.next}-${move.id}`, move: move.id, maxBytes };
}

/** What the workers have written of a move's change set, if that is all of it. */
export function recordedInFull(record: CohortRecord, move: Move): Recorded | undefined {
  if (historyPart.of(record)?.recording?.move !== move.id) return undefined;
  const total = (field: keyof Recorded): number =>
    sum(move.partitions.map(({ recorded }) => recorded?.[field] ?? 0));
  if (total('buckets') !== BUCKET_COUNT) return undefined;
  const [blocks, bytes, joined, left] = [total('blocks'), total('bytes'), total('joined'), total('left')];
  return { buckets: BUCKET_COUNT, flipping: total('flipping'), blocks, bytes, joined, left };
}

interface PromotionNotes {
  /** Those in which the move's change set has a key. Absent, it has no whole change set. */
  readonly changeBuckets: readonly number[] | undefined;
  /** What changed the members, if the content stayed as it was. */
  readonly cause: string | undefined;
}

/** Adds a promotion to the history, in the write that makes its version live. */
export function addToHistory(
  record: Draft,
  promotion: Promoted,
  { changeBuckets, cause }: PromotionNotes,
  settings: Settings,
): void {
  const { move, before, time } = promotion;
  if (move.to === undefined) return clearHistory(record);
  const history = historyOf(record);
  const recorded = changeBuckets && recordedInFull(record, move);
  const entry = entryOf(record, promotion, recorded, cause);
  const changeSet: ChangeSet | undefined = before &&
    recorded && {
      id: history.recording!.id,
      version: entry.version,
      time,
      from: {
        version: before.published,
        time: history.newest?.entry.time ?? before.published,
        digest: before.digest,
      },
      buckets: encodeNumbers(changeBuckets),
      bytes: recorded.bytes + BYTES_A_CHANGE_SET,
      keepUntil: time + keepMsOf(settings),
    };

  attach(record, entryField(history.next), JSON.stringify(entry));
  attach(record, changeSetField(history.next), changeSet && JSON.stringify(changeSet));
  history.next += 1;
  history.newest = { entry, changeSet };
  history.maxBytes = maxBytesOf(record, record.live, settings);
  if (!before && !move.rebuild) history.firstLoad = entry.version;
  if (!changeSet) return cutReach(history);
  history.bytes += changeSet.bytes;
  history.recording = undefined;

  const { id, buckets, bytes } = changeSet;
  const { flipping, joined, left } = recorded!;
  // With no id to flip, undoing it would derive no version to carry the old digest.
  const hasJustRetired = record.previous?.version === before!.id && flipping > 0;
  if (hasJustRetired && bytes <= storedBytesOf(record, [before!.id]))
    dropCopy(record, { id, buckets, bytes, growth: joined - left });
}

export function clearHistory(record: Draft): void {
  const history = historyPart.edit(record);
  if (!history) return;
  cutReach(history);
  history.cleared = history.next;
  trimPast(record, history, () => true);
  history.newest = history.firstLoad = undefined;
}

/** Some of the oldest entries and change sets, by number. */
export interface OldestHistory {
  readonly past: ReadonlyMap<number, Entry>;
  readonly entries: ReadonlyMap<number, Entry>;
  readonly changeSets: ReadonlyMap<number, ChangeSet>;
}

/** Drops those of `oldest` that have aged out or are past a cap. Returns whether there were any. */
export function trimHistory(record: Draft, now: number, oldest: OldestHistory): boolean {
  const history = historyPart.edit(record);
  if (!history) return false;
  const dropped = (): number => history.first + history.reach + (history.past?.first ?? 0);
  const before = dropped();
  const hasAged = (time = now): boolean => time + KEEP_ENTRIES_MS <= now;
  const isEntryDue = (number: number, time: number): boolean =>
    number < (history.cleared ?? 0) || (hasAged(time) && number < history.next - 1);

  for (let set = oldest.changeSets.get(history.reach); set; set = oldest.changeSets.get(history.reach)) {
    // The one that stands in for the previous version is exempt, so that downloads can finish from it. It leaves
    // history only when the next must, and its keys stay even then.
    const [judged, bytes] =
      set.id === record.previous?.undo?.id
        ? [oldest.changeSets.get(history.reach + 1), history.bytes - set.bytes]
        : [set, history.bytes];
    if (!judged) break;
    const fits = bytes <= history.maxBytes && history.next - history.reach <= MAX_CHANGE_SETS;
    if (judged.keepUntil > now && fits && !isEntryDue(history.reach, judged.time)) break;
    history.bytes -= set.bytes;
    history.reach += 1;
  }
  for (let entry = oldest.entries.get(history.first); entry; entry = oldest.entries.get(history.first)) {
    if (history.first === history.reach) break;
    if (!isEntryDue(history.first, entry.time)) {
      if (history.next - history.first <= MAX_ENTRIES) break;
      addToPast(record, history, entry);
    }
    attach(record, entryField(history.first++), undefined);
  }
  trimPast(record, history, (number, count) => count > MAX_ENTRIES || hasAged(oldest.past.get(number)?.time));
  return dropped() > before;
}

function cutReach(history: History): void {
  history.reach = history.next;
  history.bytes = 0;
}

function historyOf(record: Draft): History {
  const none = { next: 0, first: 0, reach: 0, unlinked: 0, bytes: 0, maxBytes: 0, abandoned: [] };
  return historyPart.edit(record) ?? historyPart.set(record, none);
}

function keepMsOf({ keepChanges = DEFAULT_KEEP_CHANGES_SECONDS }: Settings): number {
  return keepChanges * 1000;
}

function maxBytesOf(record: CohortRecord, version: string | undefined, { maxChangeBytes }: Settings): number {
  const half = Math.floor(totalOf(storedVersion(record, version).manifest, 'bytes') / 2);
  return maxChangeBytes ?? Math.max(half, LEAST_DEFAULT_MAX_BYTES);
}

/** The change sets that history does not list, and that no rollback needs. */
export function abandonedChangeSets(record: CohortRecord): string[] {
  return outOfHistory(record).filter((id) => id !== record.previous?.undo?.id);
}

function outOfHistory(record: CohortRecord): string[] {
  const { recording, abandoned = [] } = historyPart.of(record) ?? {};
  return recording && recording.move !== record.move?.id ? [...abandoned, recording.id] : abandoned;
}

/** A worker that still holds a writer lease could write to one again, so those wait. */
export function hasDoomedChanges(record: CohortRecord): boolean {
  const history = historyPart.of(record);
  if (!history || hasWriters(record)) return false;
  return history.unlinked < history.reach || abandonedChangeSets(record).length > 0;
}

/** Takes change sets off the doomed list, once a sweep has unlinked their keys. False if there are too many for one write. */
export function forgetDoomedChanges(record: Draft, swept: CohortRecord): boolean {
  const history = historyPart.edit(record);
  if (!history || !hasDoomedChanges(swept)) return true;
  const end = Math.min(historyPart.of(swept)!.reach, history.reach);
  const below = Math.min(end, history.unlinked + FORGOTTEN_AT_ONCE);
  const spared = swept.previous?.undo?.id;
  if (spared && history.unlinked <= numberOf(spared) && numberOf(spared) < below)
    history.abandoned.push(spared);
  while (history.unlinked < below) attach(record, changeSetField(history.unlinked++), undefined);
  const gone = abandonedChangeSets(swept);
  history.abandoned = history.abandoned.filter((id) => !gone.includes(id));
  if (gone.includes(history.recording?.id ?? '')) history.recording = undefined;
  return below === end;
}

function entryOf(
  record: CohortRecord,
  { move, before, time, size, added, removed, keptContent }: Promoted,
  recorded: Recorded | undefined,
  cause: string | undefined,
): Entry {
  const { digest, origin, source, edited, exported } = versionOf(record, move.to)!;
  // What a rebuild or a reversed move wrote to the index is not how the members changed.
  const unwritten = recorded ?? (move.to === before?.id ? NOTHING_RECORDED : undefined);
  const { joined, left } = (move.from !== before?.id && unwritten) || { joined: added, left: removed };
  const isSync = move.action === 'sync';
  return {
    version: record.lastModified!,
    time,
    action: move.action,
    size,
    added: joined,
    removed: left,
    digest: digest!,
    source: cause ?? source ?? (origin && describeLocation(locationOf(origin))),
    pushed: isSync || (move.action === 'apply' && !keptContent) ? edited : undefined,
    exported: isSync ? exported : undefined,
  };
}
