// What the record keeps only for `status` and the metrics. No decision about the index rests on any of it.
import { secondsIn } from '../contract/spans.js';
import type { Job } from '../contract/steps.js';
import { ACTIONS } from './actions.js';
import type { CohortRecord, Draft } from './record.js';

/** A request that does not say leaves it as it was. */
export function expectSyncs(record: Draft, staleAfter: Job['staleAfter'], now: number): void {
  if (staleAfter === undefined) return;
  const since = record.expected?.since ?? now;
  record.expected = staleAfter === false ? undefined : { staleAfter: secondsIn(staleAfter), since };
}

/** A cohort that has never been synced gets the whole time for its first. */
export function isStale(record: CohortRecord, now: number): boolean {
  const { expected, lastChecked } = record;
  if (!expected || isDeleted(record)) return false;
  return now - (lastChecked ?? expected.since) > expected.staleAfter * 1000;
}

export function isDeleted({ live, paused }: CohortRecord): boolean {
  return !live && paused?.reason === ACTIONS.delete.pausing;
}

/** A sync has found or made the index equal to its source. */
export function noteSynced(record: Draft, { startedAt }: Job, now: number): void {
  record.lastChecked = now;
  record.lastSync = { at: now, seconds: Math.max(0, now - startedAt) / 1000 };
}

/** The live version's source has been written again, with the same content. */
export function noteRewritten({ versions, live }: Draft, written: number | undefined): void {
  const version = versions[live!];
  if (version) version.written = written;
}

/** For a promotion, once it has its `lastModified`. */
export function noteChange(record: Draft, added: number, removed: number): void {
  record.lastChange = { at: record.lastModified!, added, removed };
  addToTotal(record, 'added', added);
  addToTotal(record, 'removed', removed);
}

/** What a verify found. An unfinished move explains any difference, and its end removes it. */
export function noteDrift(record: Draft, entries: number): void {
  if (!record.move) record.drift = entries || undefined;
}

export function addToTotal(record: Draft, total: 'added' | 'removed' | 'failures', count: number): void {
  record.totals = { added: 0, removed: 0, failures: 0, ...record.totals };
  record.totals[total] += count;
}
