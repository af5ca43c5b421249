import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import type { Request } from '../../contract/request.js';
import { flagOf } from '../../contract/settings.js';
import { type Source, sourceSchema } from '../../contract/source.js';
import { holdCommand } from '../../sources/places/command.js';
import type { LocalConfig } from '../client/local-config.js';
import { requireDeployablePlace } from '../client/members.js';
import { loadConfig } from './config-option.js';
import type { Session } from './session.js';
import { sourceFrom } from './source-options.js';

/** The source of a `sync`, if it can be read where the command acts. Undefined for the configured one. */
export async function sourceOf(
  location: string | undefined,
  { stack, options }: Session,
  command: Command,
): Promise<Source | undefined> {
  if (options.exec !== undefined) {
    if (stack) refuse('A deployment never runs a command. Write its output to S3, and name that.');
    if (location !== undefined) refuse('Name a source or pass --exec, not both.');
    return sourceFrom(holdCommand(options.exec, process.cwd()), options);
  }
  if (location === undefined) {
    const stray = Object.keys(sourceSchema.shape).find((key) => command.getOptionValueSource(key) === 'cli');
    if (stray) refuse(`${flagOf(stray)} says how to read a source. Name the source too, or leave it out.`);
    return undefined;
  }
  if (stack) requireDeployablePlace(location);
  return sourceFrom(location, options);
}

/** The config file, if the source is to come from it. A deployment has its own. */
export async function configFor(
  source: Source | undefined,
  { stack, options }: Session,
  command: Command,
): Promise<LocalConfig | undefined> {
  const givenBy = command.getOptionValueSource('config');
  if (source || stack) {
    if (givenBy === 'cli')
      refuse(`--config does not go with ${source ? 'a source' : '--stack'}. Leave it out.`);
    return undefined;
  }
  if (givenBy === 'default' && !existsSync(options.config))
    refuse(`There is no ${options.config} in this folder. Name a source, or a config with --config.`);
  return loadConfig(options.config);
}

export function configuredRequest({ requests }: LocalConfig, cohort: string, { options }: Session): Request {
  return (
    requests.get(cohort) ??
    refuse(`Cohort ${quoted(cohort)} is not in ${options.config}. Add it, or name a source.`)
  );
}

function refuse(message: string): never {
  throw new CohortSyncError('InvalidRequest', message);
}
