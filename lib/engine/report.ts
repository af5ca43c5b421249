import { describeDamage } from '../contract/damage.js';
import { quoted } from '../contract/errors.js';
import type { Result } from '../contract/result.js';
import type { StepContext } from './context.js';

/** Logs a result and counts it. */
export function reportResult({ log, count }: StepContext, result: Result): Result {
  // The samples are members' ids, which do not belong in logs.
  log.info(`The ${result.action} ended as ${result.outcome}.`, { result: { ...result, samples: undefined } });

  const { action, outcome } = result;
  if (action === 'verify') count('Drift', result.added + result.removed);
  else if (outcome === 'held') count('Held', 1);
  else if (outcome === 'promoted' || outcome === 'unchanged') {
    if (action === 'sync') count('Refreshed', 1);
    if (outcome === 'promoted') count('Promoted', 1);
    count('Size', result.size);
    count('Added', result.added);
    count('Removed', result.removed);
  }
  return result;
}

/** Every takeover begins as damage, which is no cause for a warning. */
export function reportDamage({ log, count }: StepContext, cohort: string, damage: string): void {
  if (damage === 'taking-over') return;
  log.warn(`The index of cohort ${quoted(cohort)} needs a rebuild, because ${describeDamage(damage)}.`);
  count('Damage', 1);
}
