import { Command } from 'commander';
import { addApplyOptions, cohortId } from '../options.js';
import { Session } from '../session.js';
import { submit } from '../submit.js';

export function adoptCommand(): Command {
  return addApplyOptions(new Command('adopt'))
    .description("take a cohort over from Amplitude's evaluation-proxy, in place")
    .argument('<cohort>', "the cohort's id at Amplitude", cohortId)
    .action(async (cohort: string, _options: unknown, command: Command) =>
      submit(await Session.open(command), { cohort, action: 'adopt' }),
    );
}
