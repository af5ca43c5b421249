import { Command } from 'commander';
import { cohortId } from '../options.js';
import { printIds, spreadsheetOption } from '../print-ids.js';
import { Session } from '../session.js';

export function exportCommand(): Command {
  return new Command('export')
    .description("print the live version's ids, in a form that sync loads back")
    .argument('<cohort>', "the cohort's id", cohortId)
    .addOption(spreadsheetOption())
    .action(async (cohort: string, _options: unknown, command: Command) => {
      const client = (await Session.open(command)).client();
      return printIds(command, client.export(cohort), () => client.idScheme(cohort));
    });
}
