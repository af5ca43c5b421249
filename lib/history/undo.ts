// How a rollback to a named version changes the content of the live one.

import type { Edit } from '../blocks/revise.js';
import type { CohortRecord } from '../core/record.js';
import type { CohortLease } from '../engine/cohort-lease.js';
import type { ContentEdit } from '../engine/derive.js';
import { readEntries } from './store.js';
import { stretchSince } from './stretch.js';

/** The content has changed wherever exactly one of the members and the overrides has. */
export async function undoSince(
  { store }: CohortLease,
  record: CohortRecord,
  version: number,
): Promise<ContentEdit> {
  const stretch = await stretchSince(store, record, version);
  const { next = 0 } = record.history ?? {};
  const undone = await readEntries(store, record.cohort, next - stretch.sets.length, next);
  const pushes = [...undone.values()].flatMap(({ pushed }) => pushed ?? []);
  const discards = pushes[0] && { from: pushes[0].from, to: pushes.at(-1)!.to };
  return {
    buckets: stretch.buckets,
    of: async (bucket) => {
      const { members, overrides } = await stretch.netChange(bucket);
      const flipped = [...members.keys(), ...overrides].filter((id) => members.has(id) !== overrides.has(id));
      return new Map<string, Edit>(flipped.map((id) => [id, 'flip']));
    },
    labels: { source: `version ${version}`, discards },
    digest: stretch.sets.at(-1)?.from.digest,
    sharesNothing: (record.minReader ?? 1) === 1,
  };
}
