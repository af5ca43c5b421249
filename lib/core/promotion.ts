// The end of a move: the version that it went to becomes the live one.

import { sum } from '../contract/figures.js';
import type { Job } from '../contract/steps.js';
import { contentDigestOf, contentOf } from './content.js';
import { endReturn } from './damage.js';
import { dropDefinition } from './definition.js';
import { noteChange, noteDrift, noteSynced } from './health.js';
import { returnsToLive } from './moves.js';
import { previousAfter } from './previous.js';
import type { Draft, Move } from './record.js';
import { storedVersion, versionOf } from './record.js';
import { liftRejections } from './rejections.js';
import { resultOf } from './results.js';
import { isEdit, keepsContent } from './targets.js';
import type { Period, Version } from './version.js';

/** What a promotion did, for those that note it in the same write. */
export interface Promoted {
  readonly move: Move;
  readonly time: number;
  /** The version that was live, if any. `published` is its `lastModified`. */
  readonly before: { id: string; published: number; digest: string; version: Readonly<Version> } | undefined;
  readonly keptContent: boolean;
  /** The index writes that the move made, and the members after them. */
  readonly added: number;
  readonly removed: number;
  readonly size: number;
  /** When the edits came that a rollback has taken out of the cohort. */
  readonly discarded: Period | undefined;
}

interface Known {
  /** Given where the host of the index had to know it beforehand. */
  readonly lastModified?: number | undefined;
  /** Ids were seen to join or leave the content. Its digest can hide that, as it counts those that were erased. */
  readonly flipsIds: boolean;
}

export function makeLive(record: Draft, job: Job, now: number, { lastModified, flipsIds }: Known): Promoted {
  const { live, returning } = record;
  const move = record.move!;
  const total = (field: 'before' | 'added' | 'removed'): number =>
    sum(move.partitions.map((partition) => partition[field]));
  const [added, removed] = [total('added'), total('removed')];
  const size = (storedVersion(record, move.from).size ?? total('before')) + added - removed;
  // Neither pins nor an erasure make the content grow. An unerased id does, and the digest may have counted it all along.
  const grows = size - (versionOf(record, move.to)?.surplus ?? 0) > contentOf(record, live).size!;
  const promotion: Promoted = {
    move,
    time: now,
    before:
      live === undefined
        ? undefined
        : {
            id: live,
            published: record.lastModified!,
            digest: contentDigestOf(record, live)!,
            version: record.versions[live]!,
          },
    keptContent: keepsContent(record, move) && !grows,
    added,
    removed,
    size,
    discarded: takeDiscarded(record, move),
  };

  if ((move.action === 'repair' || promotion.keptContent) && returnsToLive(record, move))
    endPendingRollback(record);
  if (move.to === undefined) record.upstream = undefined;
  else record.versions[move.to]!.size = promotion.size;
  if (move.action === 'delete') {
    record.holdsIdsSince = undefined;
    dropDefinition(record);
  }
  const changesContent =
    promotion.before?.digest !== contentDigestOf(record, move.to) ||
    grows ||
    (flipsIds && !promotion.keptContent);
  record.previous = previousAfter(record, move, {
    changesContent,
    now,
    keepMs: job.settings.keepPrevious * 1000,
  });
  record.live = move.to;
  record.move = record.abandoned = undefined;
  liftRejections(record, [contentDigestOf(record, move.to)]);
  // Clients cache by it, so it must rise even for a rollback or when the clock has stepped back (rule 13).
  record.lastModified = lastModified ?? Math.max((record.lastModified ?? 0) + 1, now);
  noteChange(record, added, removed);
  if (move.rebuild) noteDrift(record, 0);
  // Content that comes back says nothing of whether the source still gives it.
  if (move.action === 'sync' && !(returning === 'content' && job.action === 'reconcile'))
    noteSynced(record, job, now);
  const isWhole = !isEdit(move.action) && move.action !== 'repair';
  if (isWhole)
    record.lastWhole = {
      version: record.lastModified,
      isEmpty: move.to === undefined || undefined,
      size: promotion.size,
      formula: versionOf(record, move.to)?.formula,
    };
  if (isWhole || returning !== 'content') endReturn(record, isWhole);
  return promotion;
}

function takeDiscarded({ versions, live }: Draft, { action, to }: Move): Period | undefined {
  if (action !== 'rollback' || !to || !live || to === live) return undefined;
  const target = versions[to]!;
  const period = target.discards ?? versions[live]!.edited;
  target.discards = undefined;
  return period;
}

/**
 * Ends a rollback whose work this promotion has done. If it were redriven later, it would find no move to undo, and go
 * back one version too far.
 */
function endPendingRollback(record: Draft): void {
  const { manual } = record.newest;
  if (manual?.action !== 'rollback') return;
  manual.result ??= resultOf(record, manual, 'superseded', {
    reason: 'A repair has undone the unfinished move.',
  });
}
