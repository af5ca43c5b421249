// Entries that are neither in reach nor among the newest move to the *past*. There an hour's rounds of pushes become one
// entry, so that a steady stream does not crowd out the last months.

import { formatCount } from '../contract/figures.js';
import { attach } from '../core/part.js';
import type { Draft } from '../core/record.js';
import { type Entry, type History, pastField } from './entries.js';

const HOUR_MS = 3_600_000;

/** One entry for both, if they are rounds of pushes in the same hour. */
export function folded(earlier: Entry | undefined, later: Entry): Entry | undefined {
  if (!earlier || !isRound(earlier) || !isRound(later)) return undefined;
  if (Math.floor(earlier.time / HOUR_MS) !== Math.floor(later.time / HOUR_MS)) return undefined;
  const rounds = (earlier.rounds ?? 1) + (later.rounds ?? 1);
  return {
    ...later,
    added: earlier.added + later.added,
    removed: earlier.removed + later.removed,
    source: `${formatCount(rounds)} rounds of pushes`,
    rounds,
  };
}

function isRound({ action, pushed }: Entry): boolean {
  return action === 'apply' && pushed !== undefined;
}

export function addToPast(record: Draft, history: History, entry: Entry): void {
  const past = (history.past ??= { first: 0, next: 0 });
  const both = past.first < past.next ? folded(past.newest, entry) : undefined;
  past.newest = both ?? entry;
  if (!both) past.next += 1;
  attach(record, pastField(past.next - 1), JSON.stringify(past.newest));
}

/** Drops the oldest entries for as long as they are due. */
export function trimPast(
  record: Draft,
  { past }: History,
  isDue: (number: number, count: number) => boolean,
): void {
  while (past && past.first < past.next && isDue(past.first, past.next - past.first))
    attach(record, pastField(past.first++), undefined);
}
