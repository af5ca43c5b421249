import { Command } from 'commander';
import { DEFAULT_GROUP_TYPE, memberIdSchema } from '../../../contract/names.js';
import { spreadsheetCell, UTF8_MARK } from '../../../sources/spreadsheet.js';
import { checked, groupTypeOption } from '../options.js';
import { spreadsheetOption } from '../print-ids.js';
import { hashKeyOption } from '../scheme-options.js';
import { Session } from '../session.js';
import { addSourceOptions, sourceFrom } from '../source-options.js';

interface MembershipsOptions {
  readonly groupType: string;
  readonly from?: string;
  readonly spreadsheet?: boolean;
}

export function membershipsCommand(): Command {
  const command = new Command('memberships')
    .description('list the cohorts that an id is in')
    .argument('[id]', "the member's id", checked(memberIdSchema, 'The id'))
    .option('--from <source>', 'look up each id of a file or a URL, or - for standard input')
    .addOption(spreadsheetOption())
    .addOption(groupTypeOption('what the id identifies').default(DEFAULT_GROUP_TYPE))
    .addOption(hashKeyOption());

  return addSourceOptions(command).action(async (id: string | undefined, options: MembershipsOptions) => {
    const { groupType, from, spreadsheet } = options;
    if ((id === undefined) === (from === undefined))
      command.error('error: give an id or --from <source>, but not both');
    if (spreadsheet && (id !== undefined || command.optsWithGlobals().json))
      command.error('error: --spreadsheet goes with --from, and not with --json');
    const session = await Session.open(command);
    if (id !== undefined) {
      const cohorts = await session.client().memberships(id, { groupType });
      return session.print(cohorts, cohorts);
    }
    const found = await session.client().membershipsOfEach(await sourceFrom(from!, options), { groupType });
    // Neither an id nor a cohort's name can hold a tab.
    const lines = Array.from(found, (entry) =>
      spreadsheet ? entry.flat().map(spreadsheetCell).join(',') : entry.flat().join('\t'),
    );
    session.print(Object.fromEntries(found), spreadsheet ? [`${UTF8_MARK}id,cohorts`, ...lines] : lines);
  });
}
