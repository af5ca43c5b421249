// Versions that are being made: a staged one from a source, a scratch one from a scan or for a dry run, and a
// derived one from another version.

import { dropHeldVersion } from './hold.js';
import { hasWriters } from './leases.js';
import { type CohortRecord, type Draft } from './record.js';
import { Replan } from './replan.js';
import type { ExportMark, Holds, Version } from './version.js';

export type NewVersionRole = 'staged' | 'scratch' | 'derived';

/** Lists a version before its first write. The one that had its role is doomed (rule 9). */
export function beginVersion(record: Draft, role: NewVersionRole, id: string): void {
  if (role === 'staged' && record.move) throw new Replan();
  // A held version counts as the cohort's one working copy. It gives way when a sync needs that for shares or a scan.
  const needsTwoCopies = role === 'staged' ? record.split : role === 'scratch' && record.staged;
  if (needsTwoCopies) dropHeldVersion(record);
  record.split = undefined;
  record[role] = id;
  record.versions[id] = role === 'derived' ? { owners: '' } : {};
}

export function saveVersion(record: Draft, id: string, version: Version): void {
  record.versions[id] = version;
}

/** A record that went back in time may list a version as it was before its step ended (rule 14). */
export function isFinished(record: CohortRecord, id: string): boolean {
  const version = record.versions[id];
  return version?.manifest !== undefined && version.resumeAt === undefined;
}

/**
 * Takes a snapshot's position and manifest out of the record. Should the invocation then fail, having written
 * blocks that the manifest does not count, its retry finds no position and begins a new snapshot.
 */
export function takeScanPosition(record: Draft, id: string | undefined): Version | undefined {
  if (hasWriters(record)) throw new Replan();
  if (id === undefined || record.scratch !== id) return undefined;
  const soFar = record.versions[id];
  if (!soFar?.resumeAt) return undefined;
  record.versions[id] = {};
  return soFar;
}

export function saveDerived(record: Draft, id: string, version: Version): void {
  if (record.derived !== id) throw new Replan();
  saveVersion(record, id, version);
}

/** Notes that a version holds these revisions, when it turned out to need no change for them. */
export function markUpToDate(record: Draft, id: string | undefined, holds: Holds): void {
  if (id) record.versions[id]!.holds = holds;
  record.derived = undefined;
}

export function markExported(record: Draft, id: string, exported: ExportMark): void {
  record.versions[id]!.exported = exported;
}

/** The versions that are kept in case a person asks for them: the previous one, and one that the brake has held. */
export function sparesOf({ previous, hold }: CohortRecord): string[] {
  return [previous?.version, hold?.version].filter((id) => id !== undefined);
}

/** Puts a version that was derived from a spare one in its place. With none, that spare is dropped. */
export function replaceSpare(record: Draft, old: string, id: string | undefined, sizeGain = 0): void {
  const { previous, hold, versions, derived } = record;
  if (!sparesOf(record).includes(old) || (id !== undefined && id !== derived)) throw new Replan();
  record.derived = undefined;
  if (hold?.version === old) {
    hold.version = id;
    const rows = id && versions[id]!.rows;
    if (rows) rows.erased = (rows.erased ?? 0) - sizeGain;
  } else {
    record.previous = id === undefined ? undefined : { ...previous!, version: id };
    if (id) versions[id]!.size = versions[old]!.size! + sizeGain;
  }
}
