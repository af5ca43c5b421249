// How far a cohort is rid of erased ids. Each version says against which revision of the list it has been checked.
// The cohort is *purged* once they all have, and its change sets, pins and inbox too.

import { hasWriters } from '../core/leases.js';
import { type CohortRecord, type Draft, versionOf } from '../core/record.js';
import { Replan } from '../core/replan.js';
import { requireFormat } from '../store/format/format.js';
import { type ListHead, typeOn } from './list-head.js';

/** A command of format 1 would load erased ids again. */
export function noteErasures(record: Draft, head: ListHead): void {
  if (isUpToDate(record, head)) return;
  const { erasedAt, unerasedAt } = typeOn(head, record.groupType)!;
  const known = record.erasures ?? { erasedAt: 0, unerasedAt: 0, purged: 0 };
  record.erasures = {
    ...known,
    erasedAt: Math.max(known.erasedAt, erasedAt),
    unerasedAt: Math.max(known.unerasedAt, unerasedAt),
  };
  requireFormat(record, { writer: 2 });
}

export function isUpToDate({ groupType, erasures }: CohortRecord, head: ListHead): boolean {
  const { erasedAt = 0, unerasedAt = 0 } = typeOn(head, groupType) ?? {};
  return erasedAt <= (erasures?.erasedAt ?? 0) && unerasedAt <= (erasures?.unerasedAt ?? 0);
}

export function isErasing({ erasures }: CohortRecord): boolean {
  return erasures !== undefined && erasures.purged < erasures.erasedAt;
}

export function mayHoldErased(record: CohortRecord, id: string | undefined): boolean {
  return id !== undefined && (record.versions[id]!.checked ?? 0) < (record.erasures?.erasedAt ?? 0);
}

/** Ids have been unerased since the live version's source was read, so it must be read and compared again. */
export function mayLackUnerased(record: CohortRecord): boolean {
  return (versionOf(record, record.live)?.sieved ?? 0) < (record.erasures?.unerasedAt ?? 0);
}

/** For versions that were searched, and hold no erased id. Any may have been dropped meanwhile. */
export function markChecked(record: Draft, ids: readonly string[], revision: number): void {
  for (const version of ids.flatMap((id) => record.versions[id] ?? []))
    version.checked = Math.max(version.checked ?? 0, revision);
}

/** Whether neither a version nor a worker can have an erased id any more. */
export function isReadyToPurge(record: CohortRecord): boolean {
  const { move, damage, lost, versions } = record;
  if (move || damage || lost || hasWriters(record)) return false;
  return !Object.keys(versions).some((id) => mayHoldErased(record, id));
}

/** `seen` is the record that was ready. After a loss since then, the purge may have been undone. */
export function markPurged(record: Draft, seen: CohortRecord): void {
  const { erasures } = record;
  if (!erasures || record.id !== seen.id || record.damage) return;
  erasures.purged = Math.max(erasures.purged, seen.erasures!.erasedAt);
}

/** Puts a version that was derived from the previous one in its place. With none, there is no previous version. */
export function replacePrevious(record: Draft, old: string, id: string | undefined, sizeGain = 0): void {
  const { previous, versions, derived } = record;
  if (previous?.version !== old || (id !== undefined && id !== derived)) throw new Replan();
  record.previous = id === undefined ? undefined : { ...previous, version: id };
  if (id) versions[id]!.size = versions[old]!.size! + sizeGain;
  record.derived = undefined;
}

/** For a deep GC that has scanned every key. */
export function forgetOrphans(record: Draft): void {
  if (!record.damage) record.hasOrphans = undefined;
}
