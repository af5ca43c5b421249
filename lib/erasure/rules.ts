// How far a cohort is rid of erased ids. Each version holds the revision of the list that it has been checked against.
// The cohort is *purged* once they all have been, and whatever else keeps its ids too.

import * as z from 'zod';
import { hasWriters } from '../core/leases.js';
import { partOfRecord } from '../core/part.js';
import type { CohortRecord, Draft } from '../core/record.js';
import { heldBy } from '../core/record.js';
import type { Holds } from '../core/version.js';
import type { ListHead } from './list-head.js';
import { typeOn } from './list-head.js';

export const ERASURE = 'erasure';

export const erasurePart = partOfRecord(
  ERASURE,
  z.object({
    /** The revisions at which ids of the cohort's group type were last erased, and unerased. */
    erasedAt: z.number(),
    unerasedAt: z.number(),
    /** The revision up to which it was purged, and the record's count of losses then. */
    purged: z.number(),
    losses: z.number(),
  }),
);

export function noteErasures(record: Draft, head: ListHead): void {
  if (knowsOfErasures(record, head)) return;
  const { erasedAt, unerasedAt } = typeOn(head, record.groupType)!;
  const known = erasurePart.of(record) ?? { erasedAt: 0, unerasedAt: 0, purged: 0, losses: 0 };
  erasurePart.set(record, {
    ...known,
    erasedAt: Math.max(known.erasedAt, erasedAt),
    unerasedAt: Math.max(known.unerasedAt, unerasedAt),
  });
}

export function knowsOfErasures(record: CohortRecord, head: ListHead): boolean {
  const { erasedAt = 0, unerasedAt = 0 } = typeOn(head, record.groupType) ?? {};
  const known = erasurePart.of(record);
  return erasedAt <= (known?.erasedAt ?? 0) && unerasedAt <= (known?.unerasedAt ?? 0);
}

/** A shard that has gone back since the purge may have brought erased ids with it. */
export function purgedUpTo(record: CohortRecord): number {
  const state = erasurePart.of(record);
  return state?.losses === (record.losses ?? 0) ? state.purged : 0;
}

export function isErasing(record: CohortRecord): boolean {
  return purgedUpTo(record) < (erasurePart.of(record)?.erasedAt ?? 0);
}

export function mayHoldErased(record: CohortRecord, id: string | undefined): boolean {
  return id !== undefined && heldBy(record, id, ERASURE).revision < (erasurePart.of(record)?.erasedAt ?? 0);
}

/** Ids have been unerased since the live version's source was read, so it must be read and compared again. */
export function mayLackUnerased(record: CohortRecord): boolean {
  return (heldBy(record, record.live, ERASURE).whenRead ?? 0) < (erasurePart.of(record)?.unerasedAt ?? 0);
}

/** What a version holds whose rows went through the list at this revision. */
export function sievedWith(revision: number): Holds | undefined {
  return revision > 0 ? { [ERASURE]: { revision, whenRead: revision } } : undefined;
}

/** Notes that these versions were searched, and hold no erased id. Any of them may have been dropped meanwhile. */
export function markChecked(record: Draft, ids: readonly string[], revision: number): void {
  for (const id of ids) {
    const [version, held] = [record.versions[id], heldBy(record, id, ERASURE)];
    if (version && held.revision < revision)
      version.holds = { ...version.holds, [ERASURE]: { ...held, revision } };
  }
}

/** Whether neither a version nor a worker can have an erased id any more. */
export function isReadyToPurge(record: CohortRecord): boolean {
  const { move, damage, lost, versions } = record;
  if (move || damage || lost || hasWriters(record)) return false;
  return !Object.keys(versions).some((id) => mayHoldErased(record, id));
}

/** `seen` is the record that was ready. After a loss since then, the purge may have been undone. */
export function markPurged(record: Draft, seen: CohortRecord): void {
  const state = erasurePart.edit(record);
  if (!state || record.id !== seen.id || record.losses !== seen.losses || record.damage) return;
  state.purged = Math.max(purgedUpTo(record), erasurePart.of(seen)!.erasedAt);
  state.losses = record.losses ?? 0;
}
