import { type Command, Option } from 'commander';
import { secretReferenceSchema } from '../../contract/source.js';
import { checked } from './options.js';

/** For every command that takes ids. */
export function hashKeyOption(): Option {
  return new Option(
    '--hash-key <reference>',
    'hash ids with this key: env:<variable> or secretsmanager:<name>',
  ).argParser(checked(secretReferenceSchema, '--hash-key'));
}

/** For the commands that load ids, and so can fix a group type's scheme. */
export function addSchemeOptions(command: Command): Command {
  return command
    .option('--lowercase', "trim and lowercase the group type's ids")
    .addOption(new Option('--no-lowercase').hideHelp())
    .addOption(hashKeyOption())
    .option('--no-hash-key', 'do not hash ids, whatever the config says');
}
