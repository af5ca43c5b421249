import { Command } from 'commander';
import { describeStatus } from '../describe-status.js';
import { cohortId } from '../options.js';
import { Session } from '../session.js';

export function pauseCommand(): Command {
  return switchCommand('pause').description("stop a cohort's automatic refreshes");
}

export function resumeCommand(): Command {
  return switchCommand('resume').description("let a cohort's automatic refreshes go on");
}

function switchCommand(name: 'pause' | 'resume'): Command {
  return new Command(name)
    .argument('<cohort>', "the cohort's id", cohortId)
    .action(async (cohort: string, _options: unknown, command: Command) => {
      const session = await Session.open(command);
      const status = await session.client()[name](cohort);
      session.print(status, describeStatus(status));
    });
}
