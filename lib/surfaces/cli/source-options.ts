import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { unescape } from 'node:querystring';
import { type Command, Option, type OptionValues } from 'commander';
import { CohortSyncError } from '../../contract/errors.js';
import {
  AMPLITUDE_REGIONS,
  COMMAND_TIMEOUT_SECONDS,
  DELIMITERS,
  FORMATS,
  locationKindOf,
  SOURCE_DEFAULTS,
  type Source,
  sourceSchema,
} from '../../contract/source.js';
import { unreadable } from '../../sources/places/local.js';
import { holdSecret } from '../../sources/secrets.js';
import { RARE_SOURCE_OPTIONS } from './help.js';

const EVERYDAY_OPTIONS = ['--column', '--no-header', '--id-pattern'];

/** Adds the options that say how to read a source. */
export function addSourceOptions(command: Command): Command {
  const options = [
    new Option('--column <name or number>', 'the column or field that holds the ids'),
    new Option('--sheet <name or number>', 'the sheet of a workbook that holds the ids'),
    new Option('--format <format>', 'how to read the files, if not by their content').choices(FORMATS),
    new Option('--header', 'the files have a header'),
    new Option('--no-header', 'the first row is data'),
    new Option('--delimiter <delimiter>', Object.keys(DELIMITERS).join(', ')).argParser(delimiterName),
    new Option('--encoding <encoding>', 'such as windows-1252 or utf-16le (default: utf-8)'),
    new Option('--id-pattern <regex>', 'what the whole of every id looks like; anything else fails'),
    new Option('--newest-folder', 'read only the newest dated folder under the source'),
    new Option('--no-newest-folder', 'read all dated folders as one cohort'),
    new Option('--one-export', "a folder's files are the whole of one export, whatever their names"),
    new Option('--success-marker', 'load a folder only once it has a _SUCCESS file'),
    new Option('--no-success-marker', "load Spark's parts even without a _SUCCESS file"),
    inSeconds(
      'settle',
      `how long an unmarked export must lie unchanged (default: ${SOURCE_DEFAULTS.settle} on S3, ${SOURCE_DEFAULTS.manualSettle} for files, ${SOURCE_DEFAULTS.automaticSettle} if automatic)`,
    ),
    inSeconds(
      'max-part-gap',
      `longest pause between one export's parts (default: ${SOURCE_DEFAULTS.maxPartGap})`,
    ),
    inSeconds(
      'source-timeout',
      `how long a source may stay silent (default: ${SOURCE_DEFAULTS.sourceTimeout}, or ${COMMAND_TIMEOUT_SECONDS} for --exec)`,
    ),
    new Option('--max-source-age <time>', 'fail if the source was written longer ago, such as "2 days"'),
    new Option('--secret <reference>', 'env:<variable> or secretsmanager:<name> with the credentials'),
    new Option('--query-secret <reference>', "the same, with a signed URL's query"),
    setting('amplitude-region', '<region>', "Amplitude's data centre (default: us)").choices(
      AMPLITUDE_REGIONS,
    ),
    setting('amplitude-url', '<url>', "base URL of a server that speaks Amplitude's cohort download"),
  ];
  for (const option of options) {
    command.addOption(
      option.helpGroup(EVERYDAY_OPTIONS.includes(option.long!) ? 'Source options:' : RARE_SOURCE_OPTIONS),
    );
  }
  return command;
}

/** The source that a command line names, in a form that is safe to store and to send. */
export async function sourceFrom(location: string, options: OptionValues): Promise<Source> {
  const given = Object.keys(sourceSchema.shape).flatMap((key) =>
    options[key] === undefined ? [] : [[key, options[key]]],
  );
  const parsed = sourceSchema.safeParse({
    ...Object.fromEntries(given),
    ...withoutSecrets(location, options),
  });
  if (!parsed.success) {
    const { path, message } = parsed.error.issues[0]!;
    const subject = path[0] === 'location' ? 'The source' : flagOf(String(path[0]));
    throw new CohortSyncError('InvalidRequest', `${subject} ${message}.`);
  }
  const source = parsed.data;
  requireCoherent(source);
  if (locationKindOf(location) !== 'local') return source;
  // A mistyped path should leave no trace, but a schedule's missing file is a failure of its cohort.
  // A held version is accepted without its file.
  if (!options.automatic && !options.accept)
    await stat(location).catch((error: unknown) => Promise.reject(unreadable(location, error)));
  return { ...source, location: resolve(location) };
}

function setting(name: string, value: string, description: string): Option {
  return new Option(`--${name} ${value}`, description).env(
    `COHORT_SYNC_${name.toUpperCase().replaceAll('-', '_')}`,
  );
}

function inSeconds(name: string, description: string): Option {
  return setting(name, '<seconds>', description).argParser((text) =>
    text.trim() === '' ? Number.NaN : Number(text),
  );
}

function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

/** People give a delimiter by its name, as itself or as an escape. */
function delimiterName(text: string): string {
  const character = /^(\\x01|\\001|\\u0001|\^A)$/.test(text) ? '\x01' : text === '\\t' ? '\t' : text;
  const found = Object.entries(DELIMITERS).find((entry) => entry.includes(character as never));
  if (found) return found[0];
  throw new CohortSyncError(
    'InvalidRequest',
    `--delimiter must be one of ${Object.keys(DELIMITERS).join(', ')}.`,
  );
}

/** A URL's query and credentials stay in this process, and the source only names them. */
function withoutSecrets(location: string, options: OptionValues): Partial<Source> {
  if (locationKindOf(location) !== 'https' || !URL.canParse(location)) return { location };
  const { origin, pathname, search, username, password } = new URL(location);
  if ((search && options.querySecret) || ((username || password) && options.secret)) {
    throw new CohortSyncError(
      'InvalidRequest',
      'The URL holds what a secret also gives. Leave out one of the two.',
    );
  }
  const basic = (): string => Buffer.from(`${unescape(username)}:${unescape(password)}`).toString('base64');
  return {
    location: origin + pathname,
    ...(search && { querySecret: holdSecret(search) }),
    ...((username || password) && { secret: holdSecret(`Basic ${basic()}`) }),
  };
}

function requireCoherent({ location, format, delimiter, secret, querySecret, maxSourceAge }: Source): void {
  const kind = locationKindOf(location);
  const problem =
    (delimiter && format && format !== 'csv' && `--delimiter does not go with --format ${format}`) ||
    (secret &&
      kind !== 'https' &&
      kind !== 'amplitude' &&
      '--secret is for https:// and amplitude:// sources') ||
    (maxSourceAge &&
      (kind === 'stdin' || kind === 'command') &&
      '--max-source-age is for sources that say when they were written') ||
    (querySecret && kind !== 'https' && '--query-secret is for https:// sources');
  if (problem) throw new CohortSyncError('InvalidRequest', `${problem}. Leave it out.`);
}
