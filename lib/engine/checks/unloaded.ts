import type { Run } from '../../contract/steps.js';
import { MissingRecord } from '../../store/record-store.js';
import { done } from '../run.js';

/** A scheduled verify may come before a cohort's first load or after its deletion. Any other error is thrown again. */
export function excuseUnloaded(run: Run, error: unknown): Run {
  const { cohort, action, automatic } = run.job;
  if (!(error instanceof MissingRecord && action === 'verify' && automatic)) throw error;
  const reason = 'The cohort is not loaded, so there is nothing to verify.';
  return done(run, { cohort, action, outcome: 'unchanged', size: 0, added: 0, removed: 0, reason });
}
