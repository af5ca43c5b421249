import { Command } from 'commander';
import { type Pin, pinNoteSchema } from '../../../pins/schema.js';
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
  { heading: 'NOTE', cell: ({ note }) => note },
];

export function addCommand(): Command {
  return withNote(pinCommand('add', 'pin ids in a cohort, whatever its exports say'));
}

export function removeCommand(): Command {
  return withNote(pinCommand('remove', 'pin ids out of a cohort, whatever its exports say'));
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
    async (cohort: string, given: string[], { note }: { note?: string }, command: Command) => {
      const session = await Session.open(command);
      const ids = await listedIdsOf(given, command);
      await printResult(session, () =>
        interruptibly((signal) => session.client()[name](cohort, ids, { note, signal })),
      );
    },
  );
}

function withNote(command: Command): Command {
  return command.option('--note <text>', 'why, for whoever lists the pins', checked(pinNoteSchema, '--note'));
}
