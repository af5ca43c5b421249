import type { Outcome, Result } from '../contract/result.js';
import { reportedActionOf } from '../contract/steps.js';
import { type CohortRecord, type Draft, versionOf } from './record.js';
import { isEdit } from './targets.js';
import type { Version } from './version.js';

/** A result that describes the live version, unless `details` says otherwise. */
export function resultOf(
  record: CohortRecord,
  of: Parameters<typeof reportedActionOf>[0],
  outcome: Outcome,
  details: Partial<Result> = {},
): Result {
  const live = versionOf(record, record.live);
  return {
    cohort: record.cohort,
    action: reportedActionOf(of),
    outcome,
    size: live?.size ?? 0,
    added: 0,
    removed: 0,
    digest: live?.digest,
    paused: record.paused ? true : undefined,
    ...details,
  };
}

/** What a result says about the reading of a version's source. */
export function readingOf(
  version: Version | undefined,
  size: number,
): Pick<Result, 'rows' | 'erased' | 'notes'> {
  if (!version?.rows) return { notes: version?.notes };
  const { read, empty, erased } = version.rows;
  const repeated = read - empty - (erased ?? 0) - size + (version.surplus ?? 0);
  return { rows: { read, empty, repeated }, erased, notes: version.notes };
}

/** Remembers a success, so that a replay of the request finds its work done. */
export function recordSuccess(record: Draft, request: string, result: Result): void {
  for (const admitted of Object.values(record.newest)) if (admitted?.id === request) admitted.result = result;
  // An edit says nothing of whether the cohort's export is sound.
  if (!isEdit(result.action)) record.held = record.lastError = undefined;
  else if (record.lastError?.action === 'reconcile') record.lastError = undefined;
}
