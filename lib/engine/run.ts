import type { Result } from '../contract/result.js';
import type { Next, Run } from '../contract/steps.js';
import type { Move } from '../core/record.js';

/** Carries over only what holds for the whole execution. */
export function goTo(run: Run, next: Next, extra: Partial<Run> = {}): Run {
  const { job, rounds, looks, earlier } = run;
  return { next, job, rounds, looks, earlier, ...extra };
}

/** Plan and Wait also carry the version that was read, while the request waits for a place in which to commit it. */
export function goToWaiting(run: Run, next: 'Plan' | 'Wait', extra: Partial<Run> = {}): Run {
  return goTo(run, next, { ingested: run.ingested, ...extra });
}

export function applyMove(run: Run, { id, partitions }: Move): Run {
  const unfinished = partitions.flatMap(({ next, end }, index) => (next < end ? [index] : []));
  return goTo(run, 'Diff', { move: { id, partitions: unfinished } });
}

export function done(run: Run, result: Result): Run {
  const { owner, description } = run.job;
  return goTo(run, 'Done', { result: { ...result, owner, description, earlier: run.earlier } });
}
