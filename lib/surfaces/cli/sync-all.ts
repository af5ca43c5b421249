import { formatCount } from '../../contract/figures.js';
import type { Result } from '../../contract/result.js';
import type { SyncAllOptions } from '../client/options.js';
import { warningsOf } from './describe-notes.js';
import { describeForLog } from './describe-result.js';
import { exitCodeOfOutcome, FAILED } from './exit-codes.js';
import { goOnWithoutOutput, interruptibly } from './interrupt.js';
import type { Session } from './session.js';

/** Refreshes the cohorts of the config, or without one those of the deployment, and sums up. */
export async function syncAll(session: Session, options: SyncAllOptions): Promise<void> {
  goOnWithoutOutput();
  const onResult = (result: Result): void => {
    if (!session.options.json) console.log(describeForLog(result));
    for (const warning of warningsOf(result)) session.warn(`${result.cohort}: ${warning}`);
  };
  const cohorts = session.stack
    ? undefined
    : session.requireConfig().cohorts.map(({ id }) => ({ cohort: id }));
  const { results, problems } = await interruptibly((signal) =>
    session.clientForMany().syncAll(cohorts, { ...options, onResult, signal }),
  );

  const outcomes = [...results.map(({ outcome }) => outcome), ...problems.map(() => 'failed')];
  const counts = [...new Set(outcomes)].map(
    (outcome) => `${formatCount(outcomes.filter((other) => other === outcome).length)} ${outcome}`,
  );
  const total = `${formatCount(outcomes.length)} ${outcomes.length === 1 ? 'cohort' : 'cohorts'}`;
  for (const problem of problems) session.note(`error: ${problem}`);
  session.print({ results, problems }, [
    outcomes.length > 0 ? `${total}: ${counts.join(', ')}.` : 'No cohorts are configured.',
  ]);
  process.exitCode =
    problems.length > 0 ? FAILED : Math.max(0, ...results.map(({ outcome }) => exitCodeOfOutcome(outcome)));
}
