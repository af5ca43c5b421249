// What a plain rollback returns to: the content from before its last change.
//
// That is kept as a copy, or only as the change set that replaced it. Later promotions, such as those of pins, leave
// the content alone, so undoing that one change set in the live version gives it back, whatever history has since lost.

import { contentOf } from './content.js';
import { type CohortRecord, type Draft, type Move, type Undo, versionOf } from './record.js';
import { provenanceOf } from './version.js';

interface Retirement {
  readonly changesContent: boolean;
  readonly now: number;
  readonly keepMs: number;
}

/** It begins as a copy, which history may drop in the same write. */
export function previousAfter(
  record: CohortRecord,
  move: Move,
  { changesContent, now, keepMs }: Retirement,
): Draft['previous'] {
  if (!move.to) return undefined;
  if (!changesContent && record.previous?.version !== move.to) return record.previous;
  const retired = versionOf(record, record.live);
  if (!retired || retired.damaged || keepMs === 0) return undefined;
  return { version: record.live!, retiredAt: now, keepUntil: now + keepMs };
}

/** Lets go of the copy, in favour of the change set that leads from it to the live version. */
export function dropCopy(record: Draft, changes: Omit<Undo, 'provenance' | 'surplus'>): void {
  const { version, ...times } = record.previous!;
  const provenance = provenanceOf(record.versions[version!]!);
  const { surplus } = record.versions[record.live!]!;
  record.previous = { ...times, undo: { ...changes, surplus, provenance } };
}

/** Its members, less any that have been erased since. */
export function previousSize(record: CohortRecord): number {
  const { version, undo } = record.previous!;
  if (!undo) return versionOf(record, version)!.size!;
  return contentOf(record, record.live).size! + (undo.surplus ?? 0) - undo.growth;
}

/** For a change set that has lost erased ids. */
export function recountUndo(record: Draft, id: string, growth: number): void {
  if (record.previous?.undo?.id === id) record.previous.undo.growth = growth;
}
