import { Command } from 'commander';
import { quoted } from '../../../contract/errors.js';
import { memberIdSchema } from '../../../contract/names.js';
import { checked, cohortId } from '../options.js';
import { hashKeyOption } from '../scheme-options.js';
import { Session } from '../session.js';

export function explainCommand(): Command {
  return new Command('explain')
    .description('say whether an id is in a cohort, since when, and why')
    .argument('<cohort>', "the cohort's id", cohortId)
    .argument('<id>', "the member's id", checked(memberIdSchema, 'The id'))
    .addOption(hashKeyOption())
    .action(async (cohort: string, id: string, _options: unknown, command: Command) => {
      const session = await Session.open(command);
      const explanation = await session.client().explain(cohort, id);
      const { member, since, reason, hint } = explanation;
      const answer = `${quoted(id)} is ${member ? '' : 'not '}in ${cohort}${since ? `, since ${since}` : ''}.`;
      session.print(explanation, [answer, `  ${reason}`, ...(hint ? [`  ${hint}`] : [])]);
    });
}
