// What is kept beside the entries of the list of erased ids. A *revision* follows the clock, and rises with each write.

import { BUCKETS } from '../blocks/hash.js';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { describeScheme, type IdScheme, isSameScheme } from '../contract/id-scheme.js';

export interface TypeOnList {
  /** The revisions at which ids of this group type were last erased, and unerased. */
  readonly erasedAt: number;
  readonly unerasedAt: number;
  /** The revision at which an id was last erased in every letter case. Its spellings may lie in any bucket. */
  readonly caselessAt?: number | undefined;
  /** The id scheme that its entries were made in. Absent when it has none left. */
  readonly scheme?: IdScheme | undefined;
}

export interface ListHead {
  readonly revision: number;
  /** For each bucket, the revision that last changed it, or 0. */
  readonly changed: readonly number[];
  readonly types: readonly (readonly [groupType: string, state: TypeOnList])[];
}

export const NO_LIST: ListHead = { revision: 0, changed: BUCKETS.map(() => 0), types: [] };

export function typeOn({ types }: ListHead, groupType: string): TypeOnList | undefined {
  return types.find(([name]) => name === groupType)?.[1];
}

/** An entry cannot be turned into that of another scheme, in which the erased person would load again. */
export function assertListScheme(head: ListHead, groupType: string, scheme: IdScheme): void {
  const listed = typeOn(head, groupType)?.scheme;
  if (!listed || isSameScheme(listed, scheme)) return;
  throw new CohortSyncError(
    'WrongState',
    `The erased ids of the group type ${quoted(groupType)} are ${describeScheme(listed)}. If its ids were ` +
      `${describeScheme(scheme)}, those people would come back. Check --lowercase and --hash-key, or unerase them first.`,
  );
}

export function nextRevision(head: ListHead, now: number, buckets: readonly number[]): ListHead {
  const revision = Math.max(head.revision + 1, now);
  return {
    ...head,
    revision,
    changed: head.changed.map((at, bucket) => (buckets.includes(bucket) ? revision : at)),
  };
}

function withType(head: ListHead, groupType: string, change: Partial<TypeOnList>): ListHead {
  const state = { erasedAt: 0, unerasedAt: 0, ...typeOn(head, groupType), ...change };
  return { ...head, types: [...head.types.filter(([name]) => name !== groupType), [groupType, state]] };
}

/** Those that may hold an id of this group type which has been erased since a revision. */
export function bucketsErasedSince(head: ListHead, groupType: string, revision: number): readonly number[] {
  const { erasedAt = 0, caselessAt = 0 } = typeOn(head, groupType) ?? {};
  if (erasedAt <= revision) return [];
  return caselessAt > revision ? BUCKETS : BUCKETS.filter((bucket) => head.changed[bucket]! > revision);
}

export function noteErased(
  head: ListHead,
  revision: number,
  { groupType, scheme, isCaseless }: { groupType: string; scheme: IdScheme; isCaseless: boolean },
): ListHead {
  return withType(head, groupType, {
    erasedAt: revision,
    scheme,
    ...(isCaseless && { caselessAt: revision }),
  });
}

export function noteUnerased(
  head: ListHead,
  revision: number,
  groupType: string,
  hasMore: boolean,
): ListHead {
  const emptied = { scheme: undefined, caselessAt: undefined };
  return withType(head, groupType, { unerasedAt: revision, ...(!hasMore && emptied) });
}
