import { Command } from 'commander';
import { addApplyOptions, cohortId } from '../options.js';
import { Session } from '../session.js';
import { submit } from '../submit.js';

export function adoptCommand(): Command {
  return addApplyOptions(new Command('adopt'))
    .description("take a cohort over from Amplitude's evaluation-proxy, in place")
    .argument('<cohort>', "the cohort's id at Amplitude", cohortId)
    .action((cohort: string, _options: unknown, command: Command) =>
      submit(new Session(command), { cohort, action: 'adopt' }),
    );
}
