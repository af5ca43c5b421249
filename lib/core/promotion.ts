// The end of a move: the version that it went to becomes the live one.

import { formatCount, sum } from '../contract/figures.js';
import type { Result } from '../contract/result.js';
import { describeLocation, locationOf } from '../contract/source.js';
import type { Job } from '../contract/steps.js';
import { addToHistory, clearHistory, NOTHING_RECORDED, recordedInFull } from '../history/rules.js';
import { clearInbox, describeDiscarded, settlePushes } from '../pushes/rules.js';
import { contentDigestOf } from './content.js';
import { noteChange, noteDrift, noteSynced } from './health.js';
import { releaseLease } from './leases.js';
import { returnsToLive } from './moves.js';
import {
  type CohortRecord,
  type Draft,
  describe,
  type Move,
  type Partition,
  storedVersion,
  versionOf,
} from './record.js';
import { liftRejections } from './rejections.js';
import { readingOf, recordSuccess, resultOf } from './results.js';
import { keepsContent } from './targets.js';

/** A request that has only finished an earlier one's move keeps the lease, for its own work. */
export function endsRequest({ request }: Move, job: Job): boolean {
  return request === job.id || job.action === 'finish';
}

/** `changeBuckets` are those in which the move's change set has a key. Absent, it has no whole change set. */
export function promoteMove(record: Draft, job: Job, now: number, changeBuckets?: readonly number[]): Result {
  const move = record.move!;
  const recorded = changeBuckets && recordedInFull(record);
  const before = describe(record);
  const onlyPins = keepsContent(record, move);
  const edited =
    versionOf(record, move.to)?.pins?.sums === versionOf(record, record.live)?.pins?.sums
      ? 'an erasure'
      : 'pins';
  const discarded = takeDiscarded(record, move);
  const [leavesLive, staysLive] = [move.from === record.live, move.to === record.live];
  const from = before && { version: before.lastModified, digest: contentDigestOf(record, record.live)! };
  const total = (field: Exclude<keyof Partition, 'recorded'>): number =>
    sum(move.partitions.map((partition) => partition[field]));
  const [added, removed] = [total('added'), total('removed')];
  const size = (storedVersion(record, move.from).size ?? total('before')) + added - removed;

  if ((move.action === 'repair' || onlyPins) && returnsToLive(record, move)) endPendingRollback(record);

  const promoted = move.to === undefined ? undefined : record.versions[move.to];
  if (promoted) promoted.size = size;
  else record.upstream = undefined;
  record.previous = previousAfter(record, move, now, job.settings.keepPrevious * 1000);
  record.live = move.to;
  record.move = record.lost = record.abandoned = undefined;
  liftRejections(record, [contentDigestOf(record, move.to)]);
  raiseLastModified(record, now);
  noteChange(record, added, removed);
  if (move.rebuild) noteDrift(record, 0);
  if (move.action === 'sync') noteSynced(record, job, now);
  settlePushes(record, move.pushes, move.action === 'sync');
  if (move.action === 'delete') {
    record.pins = undefined;
    clearInbox(record);
  }

  if (promoted) {
    // What a rebuild or a reversed move wrote to the index is not how the members changed.
    const counted = leavesLive ? undefined : (recorded ?? (staysLive ? NOTHING_RECORDED : undefined));
    const { joined, left } = counted ?? { joined: added, left: removed };
    const { digest, origin } = promoted;
    const source = onlyPins ? edited : (promoted.source ?? (origin && describeLocation(locationOf(origin))));
    const entry = { version: record.lastModified!, time: now, action: move.action, size };
    addToHistory(
      record,
      {
        entry: {
          ...entry,
          added: joined,
          removed: left,
          digest: digest!,
          source,
          pushed: move.pushes && !onlyPins ? promoted.pushed : undefined,
        },
        from,
        changes: recorded && { buckets: changeBuckets, bytes: recorded.bytes },
        isFirstLoad: !before && !move.rebuild,
      },
      job.settings,
    );
  } else clearHistory(record);

  const idle = !['sync', 'rollback', 'edit', 'apply'].includes(move.action) && added + removed === 0;
  const result = resultOf(record, move, idle ? 'unchanged' : 'promoted', {
    added,
    removed,
    ...(move.action === 'sync' && readingOf(promoted, size)),
    warning: move.action === 'sync' ? massRemoval(record, size - added + removed, removed) : discarded,
    rebuilt: move.rebuild || undefined,
  });
  recordSuccess(record, move.request, result);
  if (endsRequest(move, job)) releaseLease(record, now);
  return result;
}

/** What a rollback should say of the pushes that it takes out of the cohort. */
function takeDiscarded({ versions, live }: Draft, { action, to }: Move): string | undefined {
  if (action !== 'rollback' || !to || !live || to === live) return undefined;
  const target = versions[to]!;
  const period = target.discards ?? versions[live]!.pushed;
  target.discards = undefined;
  return period && describeDiscarded(period);
}

/** The brake lets a small cohort through, and whatever is forced. */
function massRemoval({ previous }: Draft, before: number, removed: number): string | undefined {
  if (removed * 2 <= before) return undefined;
  const undo = previous ? 'run "cohort-sync rollback" with this cohort' : 'sync the earlier export again';
  return `This sync removed ${formatCount(removed)} of the ${formatCount(before)} members. To undo it, ${undo}.`;
}

/** Clients cache by it, so it must rise even for a rollback or when the clock has stepped back (rule 13). */
function raiseLastModified(record: Draft, now: number): void {
  const { takeover, generation, lastModified = 0 } = record;
  record.lastModified = takeover?.pending?.lastModified ?? Math.max(lastModified + 1, now);
  if (takeover) takeover.pending = undefined;
  if (generation) generation.lastModified = record.lastModified;
}

/** Redriven later, it would find no move to undo, and go back one version too far. */
function endPendingRollback(record: Draft): void {
  const { manual } = record.newest;
  if (manual?.action !== 'rollback') return;
  manual.result ??= resultOf(record, manual, 'superseded', {
    reason: 'A repair has undone the unfinished move.',
  });
}

function previousAfter(record: CohortRecord, move: Move, now: number, keepMs: number): Draft['previous'] {
  if (!move.to) return undefined;
  const retired = versionOf(record, record.live);
  const sameContent = contentDigestOf(record, record.live) === contentDigestOf(record, move.to);
  if (sameContent && record.previous?.version !== move.to) return record.previous;
  if (!retired || retired.damaged || keepMs === 0) return undefined;
  return { version: record.live!, retiredAt: now, keepUntil: now + keepMs };
}
