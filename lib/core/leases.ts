// The cohort's lease lets one request at a time work on it. A writer lease lets one invocation write to the shards.

import { isReadOnly } from './actions.js';
import { addToTotal } from './health.js';
import type { CohortRecord, Draft, LeaseProgress } from './record.js';

/** Stands for the writers that a lost or outdated record no longer lists. */
const FORGOTTEN_WRITERS = 'unknown';

export function renewLease(record: Draft, until: number, progress: LeaseProgress): void {
  // No one worker of a split export knows how far the others have come.
  const shares = progress.phase === 'reading' ? record.split?.shares : undefined;
  const ofShares = shares && {
    done: shares.filter(({ rows }) => rows !== undefined).length,
    total: shares.length,
  };
  record.lease = { ...record.lease!, until, progress: { ...progress, ...ofShares } };
}

/** Extends the lease of a holder that is about to sleep. It changes nothing if the lease has passed to another. */
export function keepLeaseUntil({ lease }: Draft, request: string, until: number): void {
  if (lease?.id === request) lease.until = until;
}

/** What was staged goes with the lease, so the next holder never meets another's half-made version. */
export function releaseLease(record: Draft, now: number): void {
  if (record.move && record.lease) record.move.idleSince = Math.min(now, record.lease.until);
  record.lease = record.staged = record.scratch = record.derived = record.split = undefined;
}

export function reclaimLapsedLease(record: Draft, now: number): void {
  const { lease } = record;
  if (!lease || lease.until > now) return;
  if (!isReadOnly(lease)) {
    record.lastError = {
      name: 'Interrupted',
      message: `A ${lease.action} stopped without finishing. Run it again, or redrive its execution.`,
      at: lease.until,
      action: lease.action,
    };
    addToTotal(record, 'failures', 1);
  }
  releaseLease(record, now);
}

export function dropExpired(record: Draft, now: number): void {
  record.waiters = record.waiters.filter(({ until }) => until > now);
  record.writers = Object.fromEntries(Object.entries(record.writers).filter(([, until]) => until > now));
}

export function grantWriter(record: Draft, writer: string, until: number): void {
  record.writers[writer] = until;
}

/** Ends the lease of a writer that has stopped. What it has sent reaches Redis by `quietAt`, or never. */
export function retireWriter(record: Draft, writer: string, now: number, quietAt: number): void {
  const until = Math.min(record.writers[writer] ?? 0, quietAt);
  if (until > now) record.writers[writer] = until;
  else delete record.writers[writer];
}

export function awaitForgottenWriters(record: Draft, until: number, now: number): void {
  if (until > now)
    grantWriter(record, FORGOTTEN_WRITERS, Math.max(until, record.writers[FORGOTTEN_WRITERS] ?? 0));
}

export function hasWriters(record: CohortRecord): boolean {
  return Object.keys(record.writers).length > 0;
}
