import { pipeline } from 'node:stream/promises';
import { Command, Option } from 'commander';
import { parseInput } from '../../../contract/parse.js';
import { type ChangeBatch, type MemberChange, type Since, sinceTextSchema } from '../../../history/schema.js';
import { changesAsCsv, changesIn } from '../../../sources/export-text.js';
import { cohortId } from '../options.js';
import { jsonArray, printIds, spreadsheetOption } from '../print-ids.js';
import { Session } from '../session.js';

interface ChangesOptions {
  readonly since?: Since;
  readonly joined?: boolean;
  readonly left?: boolean;
  readonly spreadsheet?: boolean;
}

export function changesCommand(): Command {
  return new Command('changes')
    .description('print who has joined and who has left, as CSV')
    .argument('<cohort>', "the cohort's id", cohortId)
    .option(
      '--since <version or time>',
      'a version from history, or a time such as 2026-01-31T08:00:00Z (default: the version before the live one)',
      (text) => parseInput(sinceTextSchema, text, '--since'),
    )
    .addOption(new Option('--joined', 'print only the ids that joined, as export does').conflicts('left'))
    .option('--left', 'print only the ids that left, as export does')
    .addOption(spreadsheetOption())
    .action(
      async (cohort: string, { since, joined, left, spreadsheet }: ChangesOptions, command: Command) => {
        const session = await Session.open(command);
        const client = session.client();
        const batches = client.changes(cohort, { since });
        if (joined || left)
          return printIds(command, idsOf(batches, joined ? 'joined' : 'left'), () => client.idScheme(cohort));
        const { json } = session.options;
        if (json && spreadsheet) command.error('error: --spreadsheet does not go with --json');
        const rows = changesIn(batches);
        await pipeline(json ? jsonArray(rows) : changesAsCsv(rows, spreadsheet), process.stdout, {
          end: false,
        });
      },
    );
}

async function* idsOf(
  batches: AsyncIterable<ChangeBatch>,
  change: MemberChange['change'],
): AsyncIterable<string[]> {
  for await (const batch of batches) yield batch[change];
}
