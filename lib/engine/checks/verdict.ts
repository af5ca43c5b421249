// The results with which Commit ends a request that starts no move.

import type { Outcome, Result } from '../../contract/result.js';
import { isJudged, type Job, listOf } from '../../contract/steps.js';
import { contentDigestOf } from '../../core/content.js';
import { type CohortRecord, versionOf } from '../../core/record.js';
import { readingOf, resultOf } from '../../core/results.js';
import type { Versions } from '../../store/compare.js';
import { type DiffEstimate, sizeAfter } from './estimate.js';

const SAMPLES_SHOWN = 5;

/** What Commit found out about a move. */
export interface Verdict {
  readonly versions: Versions;
  readonly estimate: DiffEstimate;
  /** Why the brake holds the move, if it does. */
  readonly reason: string | undefined;
}

export function heldResult(record: CohortRecord, job: Job, verdict: Verdict): Result {
  return {
    ...figuresOf(record, job, 'held', verdict),
    pushed: listOf(job.content) && true,
  };
}

/** The result of a dry run or a verify. */
export function readOnlyResult(record: CohortRecord, job: Job, verdict: Verdict, showsIds = false): Result {
  const { added, removed, addedSample, removedSample } = verdict.estimate;
  const outcome = job.action === 'dry-run' ? 'planned' : added + removed > 0 ? 'drifted' : 'unchanged';
  const shown = (ids: readonly Buffer[]): string[] => ids.slice(0, SAMPLES_SHOWN).map(String);
  const result = figuresOf(record, job, outcome, verdict);
  if (showsIds) result.samples = { added: shown(addedSample), removed: shown(removedSample) };
  if (outcome === 'drifted' && record.move)
    result.reason = `The index is part way through an unfinished ${record.move.action}, which a repair would finish.`;
  return result;
}

function figuresOf(
  record: CohortRecord,
  job: Job,
  outcome: Outcome,
  { versions, estimate, reason }: Verdict,
): Result {
  const version = versionOf(record, versions.to.version);
  const size = sizeAfter(estimate);
  const { added, removed } = estimate;
  const reading = isJudged(job) && readingOf(version, size);
  return resultOf(record, job, outcome, {
    size,
    added,
    removed,
    digest: isJudged(job) ? contentDigestOf(record, versions.to.version) : version?.digest,
    ...reading,
    reason,
  });
}
