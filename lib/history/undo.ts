// How a rollback changes the content of the live version, where it has no stored version to go to.

import { decodeNumbers } from '../blocks/bucket-lists.js';
import type { BucketRevision, Edit } from '../blocks/revise.js';
import { CohortSyncError, quoted } from '../contract/errors.js';
import type { Job } from '../contract/steps.js';
import { contentDigestOf } from '../core/content.js';
import type { CohortRecord, Frozen, Undo } from '../core/record.js';
import { undoFor } from '../core/targets.js';
import type { ExportMark } from '../core/version.js';
import { provenanceOf } from '../core/version.js';
import type { Revision } from '../feature/input.js';
import { readChangeBlocks } from '../store/change-blocks.js';
import type { Store } from '../store/store.js';
import { historyPart } from './entries.js';
import { changesKey } from './keys.js';
import { isChangeSetStored, readEntries } from './store.js';
import { addChanges, contentFlipsOf, stretchSince } from './stretch.js';

export interface Undoing extends Revision {
  /** Each export whose load it undoes. */
  readonly exports: ExportMark[];
}

/** Undefined for a request that undoes no change set. It throws if one that it needs is gone. */
export async function findUndoing(
  store: Store,
  record: CohortRecord,
  job: Job,
): Promise<Undoing | undefined> {
  if (job.to !== undefined) return undoSince(store, record, job.to);
  const undo = undoFor(record, job);
  return undo && undoLastChange(store, record.cohort, undo);
}

async function undoLastChange(store: Store, cohort: string, undo: Frozen<Undo>): Promise<Undoing> {
  if (!(await isChangeSetStored(store, cohort, undo))) throw previousLost(cohort);
  const buckets = decodeNumbers(undo.buckets);
  return {
    buckets,
    of: async (bucket) => {
      if (!buckets.includes(bucket)) return {};
      const blocks = await readChangeBlocks(store, changesKey(store.keys, cohort, undo.id, bucket));
      if (!blocks) throw previousLost(cohort);
      return flipping(contentFlipsOf(addChanges(blocks)));
    },
    // Stored JSON omits what the version lacked, and the live version's must not take its place.
    labels: provenanceOf(undo.provenance),
    // Plan has rejected the live version's export already.
    exports: [],
  };
}

function previousLost(cohort: string): CohortSyncError {
  return new CohortSyncError(
    'DataDamaged',
    `The previous version of cohort ${quoted(cohort)} is lost or incomplete, so nothing was rolled back. ` +
      'Sync the content that you want instead.',
  );
}

function flipping(ids: readonly string[]): BucketRevision {
  return { edits: new Map<string, Edit>(ids.map((id) => [id, 'flip'])) };
}

async function undoSince(store: Store, record: CohortRecord, version: number): Promise<Undoing> {
  const stretch = await stretchSince(store, record, version);
  const { next = 0 } = historyPart.of(record) ?? {};
  const undone = [...(await readEntries(store, record.cohort, next - stretch.sets.length, next)).values()];
  const pushes = undone.flatMap(({ pushed }) => pushed ?? []);
  const discards = pushes[0] && { from: pushes[0].from, to: pushes.at(-1)!.to };
  // The digest of the content after a promotion is stored in the next change set.
  const contentAt = (at: number): string =>
    stretch.sets.find(({ from }) => from.version === at)?.from.digest ??
    contentDigestOf(record, record.live)!;
  return {
    buckets: stretch.buckets,
    of: async (bucket) => flipping(await stretch.contentFlips(bucket)),
    labels: { source: `version ${version}`, discards, contentDigest: stretch.sets.at(-1)?.from.digest },
    exports: undone
      .filter(({ action }) => action === 'sync' || action === 'rollback')
      .map((entry) => entry.exported ?? { digest: contentAt(entry.version) }),
  };
}
