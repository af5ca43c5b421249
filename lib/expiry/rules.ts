import type { CohortRecord } from '../core/record.js';
import { keepsContent } from '../core/targets.js';
import { lacksPins } from '../pins/rules.js';

/**
 * What a cohort needs whose pins were due at this time, and have been taken away. One that only a person can help
 * needs nothing here: `status` shows that its pins wait, and GC goes on trying.
 */
export function needAfterExpiry(record: CohortRecord, dueAt: number): 'reconcile' | 'patience' | 'nothing' {
  const { lease, waiters, move, paused, lastError, live } = record;
  // A first load may have read the pins just before.
  if (lease && !live && !move) return 'patience';
  if (!lacksPins(record, live) && !lacksPins(record, move?.to)) return 'nothing';
  if ([lease, ...waiters].some((request) => request?.action === 'reconcile')) return 'patience';
  if (paused && move && !keepsContent(record, move)) return lease ? 'patience' : 'nothing';
  const hasFailed =
    lastError?.action === 'reconcile' && lastError.name !== 'Interrupted' && lastError.at > dueAt;
  return hasFailed ? 'nothing' : 'reconcile';
}
