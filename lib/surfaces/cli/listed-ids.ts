// For the commands that take ids: as arguments, or from a source.

import { Argument, type Command } from 'commander';
import { memberIdSchema } from '../../contract/names.js';
import type { ListedIds } from '../client/listed-ids.js';
import { checked } from './options.js';
import { hashKeyOption } from './scheme-options.js';
import { addSourceOptions, sourceFrom } from './source-options.js';

const memberId = checked(memberIdSchema, 'The id');

export function addListedIds(command: Command): Command {
  const ids = new Argument('[id...]', "the members' ids").argParser((id, before: string[] | undefined) => [
    ...(before ?? []),
    memberId(id),
  ]);
  command
    .addArgument(ids)
    .addOption(hashKeyOption())
    .option('--from <source>', 'read the ids from a file or a URL, or - for standard input');
  return addSourceOptions(command);
}

export async function listedIdsOf(ids: string[], command: Command): Promise<ListedIds> {
  const options = command.opts<{ from?: string }>();
  if (options.from === undefined)
    return ids.length > 0 ? ids : command.error('error: give ids, or --from <source>');
  if (ids.length > 0) command.error('error: give ids or --from, not both');
  return sourceFrom(options.from, options);
}
