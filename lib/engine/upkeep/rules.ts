// Changes that come from outside a request's steps: a failure and GC.

import { isError } from '../../contract/errors.js';
import { resolveSettings, type SettingOverrides } from '../../contract/settings.js';
import { isReadOnly } from '../../core/actions.js';
import { leaveWaiters } from '../../core/admission.js';
import { definedSettings } from '../../core/definition.js';
import { addToTotal } from '../../core/health.js';
import { dropHeldVersion } from '../../core/hold.js';
import { reclaimLapsedLease, releaseLease } from '../../core/leases.js';
import type { CohortRecord, Draft } from '../../core/record.js';
import { keepsContent } from '../../core/targets.js';
import { canTakeEdits, hasOutdatedVersion, waitingEdits } from '../inputs.js';

/** A move that keeps failing needs a person, who has been told each time. */
const MAX_RESTARTS = 3;

/** Gives back what a failed request holds, and keeps the reason for `status`. Its move stays. */
export function noteFailure(record: Draft, id: string, now: number, error: Error): void {
  leaveWaiters(record, { id });
  if (record.lease?.id !== id) return;

  if (!isReadOnly(record.lease) && !isError(error, 'WrongState')) {
    record.lastError = { name: error.name, message: error.message, at: now, action: record.lease.action };
    if (record.lease.action !== 'reconcile') record.held = undefined;
    addToTotal(record, 'failures', 1);
  }
  releaseLease(record, now);
}

/**
 * Takes back a lease that has lapsed. A reconcile that died with nothing left to do is not kept as a failure, because
 * no later request might ever clear it.
 */
export function noteLapse(record: Draft, now: number): void {
  reclaimLapsedLease(record, now);
  const { name, action } = record.lastError ?? {};
  const isDue = record.move !== undefined || hasOutdatedVersion(record) || waitingEdits(record).length > 0;
  if (name === 'Interrupted' && action === 'reconcile' && !isDue) record.lastError = undefined;
}

/** Drops the pointers to what a dead request had staged, and to spare versions that have aged out. */
export function dropAbandoned(record: Draft, now: number, settings: SettingOverrides | undefined): void {
  noteLapse(record, now);
  const { lease, waiters, move, previous, hold } = record;
  if (hold && !lease && hold.keepUntil <= now) dropHeldVersion(record);
  // A rollback that waits has been promised the previous version.
  if (!previous || lease || waiters.some(({ action }) => action === 'rollback')) return;
  const keep = settings?.keepPrevious;
  const keepUntil = keep === undefined ? previous.keepUntil : previous.retiredAt + keep * 1000;
  if (keepUntil <= now && move?.action !== 'rollback') record.previous = undefined;
}

/** Counts a restart of a move that nobody has owned for one lease. Returns whether there is one to make. */
export function claimRestart(record: Draft, now: number, settings: SettingOverrides | undefined): boolean {
  const { lease, move, paused, damage, waiters } = record;
  if (!move || lease || (paused && !keepsContent(record, move)) || damage || waiters.length > 0) return false;
  const graceEnds = (move.idleSince ?? 0) + resolveSettings(definedSettings(record), settings).lease * 1000;
  if (now < graceEnds || move.restarts >= MAX_RESTARTS) return false;
  move.restarts += 1;
  move.idleSince = now;
  return true;
}

/** Whether edits wait that no request is about to apply. A pause holds only those that change the content. */
export function hasAbandonedEdits(record: CohortRecord): boolean {
  const { lease, move, damage, waiters } = record;
  const isDue = !move && (canTakeEdits(record) || (!damage && hasOutdatedVersion(record)));
  return (isDue || record.returning !== undefined) && !lease && waiters.length === 0;
}
