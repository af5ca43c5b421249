import { Command } from 'commander';
import { CohortSyncError } from '../../../contract/errors.js';
import { formatCount } from '../../../contract/figures.js';
import { describeResult } from '../describe-result.js';
import { FAILED } from '../exit-codes.js';
import { interruptibly } from '../interrupt.js';
import { addApplyOptions, cohortId } from '../options.js';
import { Session } from '../session.js';
import { submit } from '../submit.js';

interface VerifyOptions {
  readonly all?: boolean;
  readonly repair?: boolean;
}

export function verifyCommand(): Command {
  return addApplyOptions(new Command('verify'))
    .description('scan the index and compare it with the live version')
    .argument('[cohort]', "the cohort's id", cohortId)
    .option('--all', 'check every cohort, in one pass over the index')
    .option('--repair', 'put right what differs')
    .action(
      async (
        cohort: string | undefined,
        { all = false, repair = false }: VerifyOptions,
        command: Command,
      ) => {
        if (all === (cohort !== undefined))
          throw new CohortSyncError('InvalidRequest', 'Name one cohort, or pass --all, but not both.');
        const session = await Session.open(command);
        const action = repair ? 'repair' : 'verify';
        return cohort === undefined ? verifyAll(session, repair) : submit(session, { cohort, action });
      },
    );
}

async function verifyAll(session: Session, repair: boolean): Promise<void> {
  const { results, problems } = await interruptibly((signal) =>
    session.client().verifyAll({ repair, signal }),
  );
  const lines = results
    .filter(({ outcome }) => outcome !== 'unchanged')
    .flatMap((result) => describeResult(result));
  const exact = results.filter(({ outcome }) => outcome === 'unchanged').length;
  const summary = `The index was exact for ${formatCount(exact)} of ${formatCount(results.length + problems.length)} cohorts.`;
  session.print({ results, problems }, [...lines, summary]);
  for (const problem of problems) session.note(`error: ${problem}`);
  if (problems.length > 0 || results.some(({ outcome }) => outcome === 'drifted')) process.exitCode = FAILED;
}
