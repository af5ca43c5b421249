// The write that ends a move: the core makes the version live, and the inputs and history take note.

import { formatCount } from '../contract/figures.js';
import type { Result } from '../contract/result.js';
import type { Job } from '../contract/steps.js';
import { releaseLease } from '../core/leases.js';
import { endsRequest } from '../core/moves.js';
import type { Promoted } from '../core/promotion.js';
import { makeLive } from '../core/promotion.js';
import type { CohortRecord, Draft } from '../core/record.js';
import { heldBy, versionOf } from '../core/record.js';
import { readingOf, recordSuccess, resultOf } from '../core/results.js';
import type { Period } from '../core/version.js';
import type { Input } from '../feature/input.js';
import { addToHistory, recordedInFull } from '../history/rules.js';
import { INPUTS } from './features.js';
import { forgetInputs, settleInputs } from './inputs.js';

export interface Findings {
  /** The buckets in which the move's change set has a key. Absent, it has no whole change set. */
  readonly changeBuckets?: readonly number[] | undefined;
  /** What the host of the index has been told that the version will be published as. */
  readonly lastModified?: number | undefined;
}

export function promoteMove(record: Draft, job: Job, now: number, findings: Findings = {}): Result {
  const flipsIds = Boolean(recordedInFull(record, record.move!)?.flipping);
  const promotion = makeLive(record, job, now, { lastModified: findings.lastModified, flipsIds });
  const { move, added, removed, size, discarded } = promotion;
  const isSync = move.action === 'sync';

  settleInputs(record, (input) => heldBy(record, move.to, input).revision);
  if (move.action === 'delete') forgetInputs(record);
  const cause = promotion.keptContent ? causeOfEdit(record, promotion) : undefined;
  addToHistory(record, promotion, { changeBuckets: findings.changeBuckets, cause }, job.settings);

  const isIdle = (move.action === 'repair' || move.action === 'delete') && added + removed === 0;
  const result = resultOf(record, move, isIdle ? 'unchanged' : 'promoted', {
    added,
    removed,
    ...(isSync && readingOf(versionOf(record, move.to), size)),
    warning: isSync ? massRemoval(record, promotion) : discarded && describeDiscarded(discarded),
    rebuilt: move.rebuild || undefined,
  });
  recordSuccess(record, move.request, result);
  if (endsRequest(move, job)) releaseLease(record, now);
  return result;
}

/**
 * The label that history gives to an edit: that of the first input whose revision has changed since the version
 * before, or else that of the last input.
 */
function causeOfEdit(record: CohortRecord, { move, before }: Promoted): string {
  const inputs = INPUTS.filter(({ edits }) => !edits);
  const hasMovedOn = ({ name }: Input): boolean =>
    heldBy(record, move.to, name).revision !== (before?.version.holds?.[name]?.revision ?? 0);
  return (inputs.find(hasMovedOn) ?? inputs.at(-1)!).label;
}

/**
 * A warning if the promotion removed much of the cohort. The brake does not stop that when a small cohort turns
 * over, or when forced.
 */
function massRemoval({ previous }: CohortRecord, { size, added, removed }: Promoted): string | undefined {
  const before = size - added + removed;
  if (removed * 2 <= before) return undefined;
  const undo = previous ? 'run "cohort-sync rollback" with this cohort' : 'sync the earlier export again';
  return `This sync removed ${formatCount(removed)} of the ${formatCount(before)} members. To undo it, ${undo}.`;
}

function describeDiscarded({ from, to }: Period): string {
  const [first, last] = [from, to].map((time) => new Date(time).toISOString());
  const when = first === last ? `at ${first}` : `from ${first} to ${last}`;
  return `This rollback discarded the pushes that came ${when}. Their sender will not repeat them.`;
}
