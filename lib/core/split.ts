// A large export is read in shares. Each attempt at a share writes a version of its own, so that a repeated
// or late worker cannot touch what another has written. Merge copies them into one.
import type { CohortRecord, Draft } from './record.js';
import { Replan } from './replan.js';
import { beginVersion, type NewVersionRole } from './staging.js';

/** `id` is the listed version under whose keys the shares' parts are named. */
export function beginSplit(record: Draft, id: string, shares: number): void {
  record.split = { id, shares: Array.from({ length: shares }, () => ({})) };
}

/** Dooms the version of any earlier attempt (rule 9), unless that finished. */
export function beginShare(record: Draft, share: number, version: string): void {
  const { shares } = record.split!;
  if (shares[share]!.rows !== undefined) throw new Replan();
  shares[share] = { version };
  record.versions[version] = {};
}

export function finishShare(record: Draft, share: number, rows: number): void {
  record.split!.shares[share]!.rows = rows;
}

/** Forgets the shares of which Redis has lost something, so that they are read again. */
export function forgetShares(record: Draft, lost: readonly number[]): void {
  for (const share of lost) record.split!.shares[share] = {};
}

export function unreadShares({ split }: CohortRecord): number[] {
  return split!.shares.flatMap(({ rows }, share) => (rows === undefined ? [share] : []));
}

/** The shares stay until the merged version is whole, so a failed Merge reads no part again. */
export function beginMerge(record: Draft, role: NewVersionRole, id: string): void {
  const { split } = record;
  beginVersion(record, role, id);
  record.split = split;
}

export function dropSplit(record: Draft): void {
  record.split = undefined;
}
