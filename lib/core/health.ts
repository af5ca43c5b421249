// What the record keeps only for `status` and the metrics. No decision about the index rests on any of it.

import { isFromTheFuture } from '../contract/spans.js';
import type { Job } from '../contract/steps.js';
import { staleAfterIn } from './definition.js';
import { DELETED } from './group-type.js';
import type { CohortRecord, Draft } from './record.js';

type Figures = NonNullable<Draft['figures']>;

/** A cohort that has never been synced is stale only once the full time has passed without a first sync. */
export function isStale(record: CohortRecord, now: number): boolean {
  const seconds = staleAfterIn(record);
  if (!seconds || isDeleted(record)) return false;
  const since = record.lastChecked ?? record.definition!.staleSince!;
  // Nobody can tell how long ago that really was.
  return isFromTheFuture(since, now) || now - since > seconds * 1000;
}

export function isDeleted({ live, paused }: CohortRecord): boolean {
  return !live && paused?.reason === DELETED;
}

/** A sync has found or made the index equal to its source. */
export function noteSynced(record: Draft, { startedAt }: Job, now: number): void {
  record.lastChecked = now;
  figuresOf(record).lastSyncSeconds = Math.max(0, now - startedAt) / 1000;
}

/** The live version's source has been written again, with the same content. */
export function noteRewritten({ versions, live }: Draft, written: number | undefined): void {
  const version = versions[live!];
  if (version) version.written = written;
}

export function noteChange(record: Draft, added: number, removed: number): void {
  figuresOf(record).lastChange = { added, removed };
  addToTotal(record, 'added', added);
  addToTotal(record, 'removed', removed);
}

/** What a verify found. An unfinished move explains any difference, and its end removes it. */
export function noteDrift(record: Draft, entries: number): void {
  if (!record.move && (entries || record.figures)) figuresOf(record).drift = entries || undefined;
}

export function addToTotal(record: Draft, total: 'added' | 'removed' | 'failures', count: number): void {
  const totals = (figuresOf(record).totals ??= { added: 0, removed: 0, failures: 0 });
  totals[total] += count;
}

function figuresOf(record: Draft): Figures {
  return (record.figures ??= {});
}
