import { Command } from 'commander';
import { quoted } from '../../../contract/errors.js';
import { addApplyOptions, cohortId } from '../options.js';
import { Session } from '../session.js';
import { submit } from '../submit.js';

export function deleteCommand(): Command {
  return addApplyOptions(new Command('delete'))
    .description('remove a cohort from the index, drop its versions, and pause automatic refreshes')
    .argument('<cohort>', "the cohort's id", cohortId)
    .action(async (cohort: string, _options: unknown, command: Command) => {
      const session = await Session.open(command);
      await session.confirm(`Delete cohort ${quoted(cohort)} and all its versions, with no way back?`);
      await submit(session, { cohort, action: 'delete' });
    });
}
