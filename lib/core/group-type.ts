// When a cohort's group type may change (rule 10). No id of the old type may outlast that.

import type { CohortRecord, Draft } from './record.js';

/** Why a deleted cohort is paused. */
export const DELETED = 'it was deleted';

/** Whether anything is stored under the cohort's group type, or may be. */
export function hasStoredIds(record: CohortRecord): boolean {
  return mayHaveMembers(record) || record.holdsIdsSince !== undefined;
}

/** What a deleted cohort has been sent since does not count, or a steady sender would fix its type for ever. */
export function mayChangeType(record: CohortRecord): boolean {
  return !hasStoredIds(record) || (record.paused?.reason === DELETED && !mayHaveMembers(record));
}

/** For the write before an input stores an id outside the versions. */
export function holdIds(record: Draft, now: number): void {
  record.holdsIdsSince ??= now;
}

/** Whether ids that were made for the cohort as it stood still fit it. After a delete, they may not. */
export function takesSameIds(before: CohortRecord, after: CohortRecord | undefined): boolean {
  const isSame = before.groupType === after?.groupType && before.holdsIdsSince === after.holdsIdsSince;
  return isSame && !after.lease?.changesType;
}

export function beginTypeChange(record: Draft): void {
  record.lease!.changesType = true;
}

/** For a cohort whose inputs have been removed. */
export function endTypeChange(record: Draft, groupType: string): void {
  record.groupType = groupType;
  record.holdsIdsSince = record.lease!.changesType = undefined;
}

export function mayHaveMembers({ live, move, damage }: CohortRecord): boolean {
  return Boolean(live || move || damage);
}
