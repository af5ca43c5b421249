import type { Command } from 'commander';
import { CohortSyncError } from '../../contract/errors.js';
import type { Formula } from '../../contract/formula.js';
import { flagOf } from '../../contract/settings.js';
import { type Source, sourceSchema } from '../../contract/source.js';
import { holdCommand } from '../../sources/places/command.js';
import { requireDeployableLocation } from '../client/members.js';
import { formulaFrom } from './formula-options.js';
import type { Session } from './session.js';
import { sourceFrom } from './source-options.js';

/** The source of a `sync`, if it can be read where the command acts. Undefined for the configured one. */
export async function syncSourceOf(
  location: string | undefined,
  { stack, options }: Session,
  command: Command,
): Promise<Source | Formula | undefined> {
  const formula = formulaFrom(options);
  if (formula && location !== undefined) refuse('Name a source or give a formula, not both.');
  if (options.exec !== undefined) {
    if (stack) refuse('A deployment never runs a command. Write its output to S3, and name that.');
    if (location !== undefined) refuse('Name a source or pass --exec, not both.');
    return sourceFrom(holdCommand(options.exec, process.cwd()), options);
  }
  if (location === undefined) {
    const stray = Object.keys(sourceSchema.shape).find((key) => command.getOptionValueSource(key) === 'cli');
    if (stray) refuse(`${flagOf(stray)} says how to read a source. Name the source too, or leave it out.`);
    return formula;
  }
  if (stack) requireDeployableLocation(location);
  return sourceFrom(location, options);
}

function refuse(message: string): never {
  throw new CohortSyncError('InvalidRequest', message);
}
