// How the reading of a source ends: with a version to judge, or with a sync that has nothing to change.

import type { Result } from '../../contract/result.js';
import type { Origin } from '../../contract/source.js';
import type { Job } from '../../contract/steps.js';
import { formulaIn, sourceOf } from '../../contract/steps.js';
import { isReadOnly } from '../../core/actions.js';
import { contentDigestOf } from '../../core/content.js';
import { endReturn } from '../../core/damage.js';
import { noteSourceRead } from '../../core/definition.js';
import { noteSynced } from '../../core/health.js';
import { dropHeldVersion } from '../../core/hold.js';
import { releaseLease } from '../../core/leases.js';
import type { CohortRecord, Draft } from '../../core/record.js';
import { Replan } from '../../core/replan.js';
import { readingOf, recordSuccess, resultOf } from '../../core/results.js';
import { saveVersion } from '../../core/staging.js';
import type { Version } from '../../core/version.js';
import { mayLackUnerased } from '../../erasure/rules.js';
import { coveredBy } from '../../feature/input.js';
import { storedSourceOf } from '../../store/defining.js';
import { hasLaterEdits, settleInputs } from '../inputs.js';

/** Keeps what Ingest read, which is undefined for "not modified". Gives a result if the sync ends here. */
export function finishIngest(
  record: Draft,
  job: Job,
  now: number,
  id: string,
  version: Version | undefined,
): Result | undefined {
  record.split = undefined;
  if (version) saveVersion(record, id, version);
  if (isReadOnly(job)) return undefined;
  const source = sourceOf(job) ?? formulaIn(job.content);
  if (source) noteSourceRead(record, storedSourceOf(source));
  if (!version) return endUnchanged(record, job, now);
  if (isOutOfDate(record, job, version.origin))
    return endUnchanged(record, job, now, { reason: 'The source gave an older version than it has before.' });
  if (version.origin?.sequence !== undefined) record.upstream = version.origin;
  const same =
    trustsLive(record, job) && contentDigestOf(record, id) === contentDigestOf(record, record.live);
  return same && !hasLaterEdits(record, job) ? endUnchanged(record, job, now, { version }) : undefined;
}

interface Evidence {
  /** What was read, if it has the same members as the live version. */
  readonly version?: Version | undefined;
  /** Why the source was ignored. */
  readonly reason?: string;
}

/** Ends a sync that has nothing to change. */
export function endUnchanged(
  record: Draft,
  job: Job,
  now: number,
  { version, reason }: Evidence = {},
): Result {
  if (record.damage) throw new Replan();
  const live = record.versions[record.live!]!;
  if (version) takeOverReading(live, version);
  if (version && job.content!.kind === 'held') dropHeldVersion(record);
  if (!(record.returning === 'content' && job.action === 'reconcile')) noteSynced(record, job, now);
  if (!reason && record.lost) record.lastWhole = { version: record.lastModified!, size: live.size };
  if (!reason) endReturn(record, true);
  if (record.lastWhole ?? live.formula)
    record.lastWhole = {
      version: record.lastModified!,
      size: live.size,
      ...record.lastWhole,
      formula: live.formula,
    };
  if (!reason) settleInputs(record, (input) => coveredBy(job.content!, input));

  const contentSize = live.size! - (live.surplus ?? 0);
  const result = resultOf(record, job, 'unchanged', { ...readingOf(version, contentSize), reason });
  recordSuccess(record, job.id, result);
  releaseLease(record, now);
  return result;
}

/** Whether the source is older than one that the cohort has already seen (rule 13). */
function isOutOfDate(
  { upstream, damage, live }: CohortRecord,
  job: Job,
  origin: Origin | undefined,
): boolean {
  if (!live || damage || job.force || origin?.sequence === undefined) return false;
  return origin.source === upstream?.source && origin.sequence < (upstream.sequence ?? 0);
}

/** Whether a source that says what the live version's said is sure to give the same members. */
export function trustsLive(record: CohortRecord, job: Job): boolean {
  return !record.damage && !record.lost && !job.force && !mayLackUnerased(record);
}

/**
 * The live version now stands for the export that was read. Its old digest may count ids that were erased, and
 * would then match a later export that really has them.
 */
function takeOverReading(live: Version, read: Version): void {
  const contentDigest = read.contentDigest ?? read.digest;
  Object.assign(live, { origin: read.origin, written: read.written, formula: read.formula, contentDigest });
  // The same members under a new heading show that the column has only been renamed.
  if (read.notes?.column) live.notes = read.notes;
  live.shapes = read.shapes ?? live.shapes;
  for (const [input, held] of Object.entries(read.holds ?? {})) {
    // Sums describe the content, which the two share.
    const own = held.sums === undefined ? live.holds?.[input] : held;
    live.holds = { ...live.holds, [input]: { revision: 0, ...own, whenRead: held.whenRead } };
  }
}
