// What a request is waiting for, and when it looks again.
import type { Job } from '../contract/steps.js';
import { hasWriters } from './leases.js';
import type { CohortRecord } from './record.js';

export const LONGEST_WAIT_SECONDS = 30;

export interface Wait {
  /** The words that follow "Waiting for". */
  readonly what: string;
  /** When it ends at the latest, where that is known. */
  readonly until?: number | undefined;
}

/** For a request that does not hold the cohort's lease. */
export function waitForLease({ lease }: CohortRecord): Wait {
  if (!lease) return { what: 'an earlier request for this cohort' };
  return {
    what: `the ${lease.action} that holds this cohort to end, or if it has died, for its lease to run out`,
  };
}

export function waitForWriters(record: CohortRecord): Wait | undefined {
  if (!hasWriters(record)) return undefined;
  return {
    what: "an earlier worker's last writes, which may still be on their way to Redis",
    until: Math.max(...Object.values(record.writers)),
  };
}

export function describeWait({ what, until }: Wait): string {
  return until === undefined ? what : `${what}, until ${new Date(until).toISOString()} at the latest`;
}

/** A tenth of the time waited so far, which keeps a long wait well inside the limit on history events. */
export function secondsToNextLook({ startedAt }: Job, now: number, until = Number.POSITIVE_INFINITY): number {
  const backOff = Math.min(Math.round((now - startedAt) / 10_000), LONGEST_WAIT_SECONDS);
  return Math.max(Math.min(backOff, Math.ceil((until - now) / 1000)), 1);
}

/** How long a waiting request keeps its lease or its place in line: until its next look, and one lease more. */
export function holdMs(job: Job, now: number): number {
  return (secondsToNextLook(job, now) + job.settings.lease) * 1000;
}
