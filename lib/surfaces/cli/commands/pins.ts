import { Command, Option } from 'commander';
import { parseInput } from '../../../contract/parse.js';
import { spanSchema } from '../../../contract/spans.js';
import { type Pin, pinEndSchema, pinNoteSchema } from '../../../pins/schema.js';
import type { PinOptions } from '../../client/options.js';
import { interruptibly } from '../interrupt.js';
import { addListedIds, listedIdsOf } from '../listed-ids.js';
import { addApplyOptions, checked, cohortId } from '../options.js';
import { Session } from '../session.js';
import { printResult } from '../submit.js';
import { type Column, table } from '../table.js';

const COLUMNS: readonly Column<Pin>[] = [
  { heading: 'ID', cell: ({ id }) => id },
  { heading: 'PIN', cell: ({ pin }) => pin },
  { heading: 'SINCE', cell: ({ time }) => time.replace(/\.\d+/, '') },
  { heading: 'UNTIL', cell: ({ until }) => until?.replace(/\.\d+/, '') },
  { heading: 'NOTE', cell: ({ note }) => note },
];

export function addCommand(): Command {
  return withTerms(pinCommand('add', 'pin ids in a cohort, whatever its exports say'));
}

export function removeCommand(): Command {
  return withTerms(pinCommand('remove', 'pin ids out of a cohort, whatever its exports say'));
}

export function unpinCommand(): Command {
  return pinCommand('unpin', "let a cohort's exports decide about these ids again");
}

export function pinsCommand(): Command {
  return new Command('pins')
    .description("list a cohort's pins, newest first")
    .argument('<cohort>', "the cohort's id", cohortId)
    .action(async (cohort: string, _options: unknown, command: Command) => {
      const session = await Session.open(command);
      const pins = await session.client().pins(cohort);
      session.print(pins, pins.length > 0 ? table(COLUMNS, pins) : ['No pins.']);
    });
}

function pinCommand(name: 'add' | 'remove' | 'unpin', description: string): Command {
  const base = new Command(name).description(description).argument('<cohort>', "the cohort's id", cohortId);
  return addListedIds(addApplyOptions(base)).action(
    async (
      cohort: string,
      given: string[],
      options: Pick<PinOptions, 'note' | 'for' | 'until'>,
      command: Command,
    ) => {
      const session = await Session.open(command);
      const ids = await listedIdsOf(given, command);
      await printResult(session, () =>
        interruptibly((signal) =>
          session
            .client()
            [name](cohort, ids, { note: options.note, for: options.for, until: options.until, signal }),
        ),
      );
    },
  );
}

function withTerms(command: Command): Command {
  return command
    .option('--note <text>', 'why, for whoever lists the pins', checked(pinNoteSchema, '--note'))
    .option('--for <time>', 'unpin them after so long, such as "14 days"', (text) =>
      parseInput(spanSchema, text, '--for'),
    )
    .addOption(
      new Option('--until <time>', 'unpin them then, such as 2027-01-31T18:00:00Z')
        .argParser(checked(pinEndSchema, '--until'))
        .conflicts('for'),
    );
}
