import { Command } from 'commander';
import { describeHistory } from '../describe-history.js';
import { cohortId } from '../options.js';
import { Session } from '../session.js';

export function historyCommand(): Command {
  return new Command('history')
    .description("list a cohort's versions of the last 90 days, newest first")
    .argument('<cohort>', "the cohort's id", cohortId)
    .action(async (cohort: string, _options: unknown, command: Command) => {
      const session = await Session.open(command);
      const entries = await session.client().history(cohort);
      session.print(entries, describeHistory(entries, process.stdout.isTTY));
    });
}
