import { Command } from 'commander';
import { counted } from '../../../contract/figures.js';
import { describeStatus } from '../describe-status.js';
import { FAILED } from '../exit-codes.js';
import { cohortId } from '../options.js';
import { Session } from '../session.js';

export function pauseCommand(): Command {
  return switchCommand('pause', 'pause every cohort').description("stop a cohort's automatic refreshes");
}

export function resumeCommand(): Command {
  return switchCommand('resume', 'lift the pauses that pause --all made').description(
    "let a cohort's automatic refreshes go on",
  );
}

function switchCommand(name: 'pause' | 'resume', forAll: string): Command {
  return new Command(name)
    .argument('[cohort]', "the cohort's id", cohortId)
    .option('--all', forAll)
    .action(async (cohort: string | undefined, { all = false }: { all?: boolean }, command: Command) => {
      if (all === (cohort !== undefined))
        command.error('error: name one cohort, or pass --all, but not both');
      const session = await Session.open(command);
      if (cohort === undefined) return switchAll(session, name);
      const status = await session.client()[name](cohort);
      session.print(status, describeStatus(status));
    });
}

async function switchAll(session: Session, name: 'pause' | 'resume'): Promise<void> {
  const switched = await session.clientForMany()[`${name}All`]();
  for (const problem of switched.problems) session.note(`error: ${problem}`);
  const others = name === 'pause' ? 'Any other was paused already.' : 'Any other pause stays.';
  session.print(switched, [`${counted(switched.cohorts.length, 'cohort')} ${name}d. ${others}`]);
  if (switched.problems.length > 0) process.exitCode = FAILED;
}
