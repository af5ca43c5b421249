import { type Command, Option, type OptionValues } from 'commander';
import type { z } from 'zod';
import { attributionSchema } from '../../contract/labels.js';
import {
  cohortIdSchema,
  DEFAULT_CONFIG,
  DEFAULT_PREFIX,
  groupTypeSchema,
  prefixSchema,
} from '../../contract/names.js';
import { parseInput } from '../../contract/parse.js';
import {
  DEFAULT_SETTINGS,
  flagOf,
  parseSetting,
  SETTING_NAMES,
  SETTINGS,
  type SettingName,
  variableOf,
} from '../../contract/settings.js';
import { TUNING_OPTIONS } from './help.js';

const COMMON_SETTINGS: readonly SettingName[] = ['lease', 'keepPrevious'];
const APPLY_SETTINGS: readonly SettingName[] = [
  'concurrency',
  'partitions',
  'scanCount',
  'pipelineSize',
  'maxWritesPerSecond',
  'latencyBudget',
  'maxRefreshes',
];
const SYNC_SETTINGS = SETTING_NAMES.filter((name) => ![...COMMON_SETTINGS, ...APPLY_SETTINGS].includes(name));

export interface CommonOptions extends OptionValues {
  readonly redis?: string;
  readonly redisIamCache?: string;
  readonly redisSecret?: string;
  readonly stack?: string;
  readonly config: string;
  readonly prefix?: string;
  readonly vault?: string | false;
  readonly hashKey?: string | false;
  readonly reason?: string;
  readonly json?: boolean;
  readonly yes?: boolean;
  readonly verbose?: boolean;
}

export function addCommonOptions(program: Command): void {
  program
    .addOption(
      new Option('--redis <url>', 'server or cluster: redis[s]://[user:password@]host[:port]').env(
        variableOf('redis'),
      ),
    )
    .addOption(
      new Option(
        '--redis-iam-cache <id>',
        "log in with IAM to this ElastiCache replication group, as the URL's user",
      ).env(variableOf('redisIamCache')),
    )
    .addOption(
      new Option(
        '--redis-secret <name or ARN>',
        'log in with the password in this Secrets Manager secret',
      ).env(variableOf('redisSecret')),
    )
    .addOption(new Option('--stack <name>', 'CloudFormation stack of a deployment').env(variableOf('stack')))
    .addOption(
      new Option('--prefix <prefix>', `start of every key (default: ${DEFAULT_PREFIX})`)
        .env(variableOf('prefix'))
        .argParser(checked(prefixSchema, '--prefix')),
    )
    .addOption(
      new Option('--config <file>', 'the config file, if there is one')
        .env(variableOf('config'))
        .default(DEFAULT_CONFIG),
    )
    .addOption(
      new Option(
        '--vault <folder or s3://…>',
        'holds what Redis must not lose (default: in your state folder)',
      ).env(variableOf('vault')),
    )
    .option('--no-vault', 'trust Redis, and keep nothing outside it')
    .option('--json', 'print the result as JSON')
    .option('-y, --yes', 'ask nothing')
    .option('--verbose', 'log every step as JSON on stderr');
  addSettings(program, COMMON_SETTINGS);
}

/** For every command that changes the index. */
export function addApplyOptions(command: Command): Command {
  return addSettings(command, APPLY_SETTINGS);
}

export function addSyncOptions(command: Command): Command {
  return addSettings(addApplyOptions(command), SYNC_SETTINGS);
}

/** For a command whose change `activity` lists. */
export function withReason(command: () => Command): () => Command {
  const parse = checked(attributionSchema.shape.reason.unwrap(), '--reason');
  return () => command().option('--reason <text>', 'why, for whoever reads the activity', parse);
}

export function groupTypeOption(summary: string): Option {
  return new Option('--group-type <type>', summary).argParser(checked(groupTypeSchema, '--group-type'));
}

export const cohortId: (text: string) => string = checked(cohortIdSchema, 'The cohort id');

export function checked(schema: z.ZodType<string>, subject: string): (text: string) => string {
  return (text) => parseInput(schema, text, subject);
}

function addSwitch(command: Command, name: SettingName): void {
  const variable = variableOf(name);
  command.addOption(new Option(flagOf(name), SETTINGS[name].summary).helpGroup(TUNING_OPTIONS).env(variable));
  // Commander turns a switch on if its variable has any value, even "false".
  command.hook('preAction', () => {
    if (command.getOptionValueSource(name) !== 'env') return;
    const text = process.env[variable];
    command.setOptionValueWithSource(name, text ? parseSetting(name, text, variable) : undefined, 'env');
  });
}

function addSettings(command: Command, names: readonly SettingName[]): Command {
  for (const name of names) {
    const { unit, summary } = SETTINGS[name];
    if (!unit) {
      addSwitch(command, name);
      continue;
    }
    const fallback = DEFAULT_SETTINGS[name];
    const option = new Option(
      `${flagOf(name)} <${unit}>`,
      fallback === undefined ? summary : `${summary} (default: ${fallback})`,
    );
    const givenAs = (text: string): string =>
      process.env[variableOf(name)] === text ? variableOf(name) : flagOf(name);
    command.addOption(
      option
        .helpGroup(TUNING_OPTIONS)
        .env(variableOf(name))
        .argParser((text) => parseSetting(name, text, givenAs(text))),
    );
  }
  return command;
}
