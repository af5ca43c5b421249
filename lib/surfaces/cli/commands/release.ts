import { Command } from 'commander';
import { addApplyOptions, cohortId } from '../options.js';
import { Session } from '../session.js';
import { submit } from '../submit.js';

export function releaseCommand(): Command {
  return addApplyOptions(new Command('release'))
    .description("hand a cohort back to Amplitude's evaluation-proxy")
    .argument('<cohort>', "the cohort's id at Amplitude", cohortId)
    .action(async (cohort: string, _options: unknown, command: Command) =>
      submit(await Session.open(command), { cohort, action: 'release' }),
    );
}
