// How a rollback to a named version changes the content of the live one.

import type { Edit } from '../blocks/revise.js';
import { contentDigestOf } from '../core/content.js';
import type { CohortRecord } from '../core/record.js';
import type { ExportMark } from '../core/version.js';
import type { Revision } from '../feature/input.js';
import type { Store } from '../store/store.js';
import { historyPart } from './entries.js';
import { readEntries } from './store.js';
import { stretchSince } from './stretch.js';

export interface Undoing extends Revision {
  /** Each export whose load it undoes. */
  readonly exports: ExportMark[];
}

export async function undoSince(store: Store, record: CohortRecord, version: number): Promise<Undoing> {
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
    of: async (bucket) => {
      return { edits: new Map<string, Edit>((await stretch.contentFlips(bucket)).map((id) => [id, 'flip'])) };
    },
    labels: { source: `version ${version}`, discards, contentDigest: stretch.sets.at(-1)?.from.digest },
    exports: undone
      .filter(({ action }) => action === 'sync' || action === 'rollback')
      .map((entry) => entry.exported ?? { digest: contentAt(entry.version) }),
  };
}
