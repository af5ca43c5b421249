import { Command } from 'commander';
import { DEFAULT_GROUP_TYPE, memberIdSchema } from '../../../contract/names.js';
import { checked, groupTypeOption } from '../options.js';
import { hashKeyOption } from '../scheme-options.js';
import { Session } from '../session.js';

export function membershipsCommand(): Command {
  return new Command('memberships')
    .description('list the cohorts that an id is in')
    .argument('<id>', "the member's id", checked(memberIdSchema, 'The id'))
    .addOption(groupTypeOption('what the id identifies').default(DEFAULT_GROUP_TYPE))
    .addOption(hashKeyOption())
    .action(async (id: string, { groupType }: { groupType: string }, command: Command) => {
      const session = await Session.open(command);
      const cohorts = await session.client().memberships(id, { groupType });
      session.print(cohorts, cohorts);
    });
}
