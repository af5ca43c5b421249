import { Command, Option } from 'commander';
import { type Labels, labelsSchema } from '../../../contract/labels.js';
import { digestSchema } from '../../../contract/names.js';
import { parseInput } from '../../../contract/parse.js';
import { type Span, spanSchema } from '../../../contract/spans.js';
import { addFormulaOptions } from '../formula-options.js';
import { addSyncOptions, checked, cohortId, groupTypeOption } from '../options.js';
import { addSchemeOptions } from '../scheme-options.js';
import { Session } from '../session.js';
import { addSourceOptions } from '../source-options.js';
import { submit } from '../submit.js';
import { syncAll } from '../sync-all.js';
import { syncSourceOf } from '../sync-source.js';

interface SyncOptions extends Labels {
  readonly all?: boolean;
  readonly groupType?: string;
  readonly lowercase?: boolean;
  readonly dryRun?: boolean;
  readonly force?: boolean;
  readonly accept?: string;
  readonly automatic?: boolean;
  readonly staleAfter?: Span | false;
}

const GUIDE = `
Sources:
  ids.csv, exports/, -    a file, a folder of parts, or standard input
  s3://bucket/key         an object, or a prefix of parts
  https://host/ids.csv    a download
  amplitude://<id>        a cohort at Amplitude
A file may be a list of ids, CSV, JSON, Parquet or Excel, also compressed.

Examples:
  cohort-sync sync beta users.csv --column user_id
  cohort-sync sync beta s3://exports/beta/ --dry-run
  cohort-sync sync beta --exec 'psql -Atc "select id from testers"'
  cohort-sync sync promo --all-of buyers --none-of opted-out --percent 10
  cohort-sync sync --all`;

export function syncCommand(): Command {
  const { owner, description } = labelsSchema.shape;
  const command = new Command('sync')
    .description("make a cohort's members equal to a source")
    .argument('[cohort]', "the cohort's id", cohortId)
    .argument('[source]', 'where its members are (default: as it is defined)')
    .addOption(
      new Option('--all', 'sync every configured cohort').conflicts([
        'exec',
        'groupType',
        'lowercase',
        'accept',
        'staleAfter',
        'owner',
        'description',
      ]),
    )
    .addOption(groupTypeOption('what its ids identify (a new cohort: User)'))
    .option('--exec <command>', "load a shell command's output")
    .option('--dry-run', 'print what would change, and change nothing')
    .option(
      '--accept <digest>',
      'load the stored version that the brake has held',
      checked(digestSchema, '--accept'),
    )
    .option('--force', 'load whatever the source has, past the brake')
    .option('--automatic', 'run as a schedule does, and respect a pause')
    .option(
      '--stale-after <time>',
      'call it stale after so long, such as "3 hours"',
      (text) => text !== 'never' && parseInput(spanSchema, text, '--stale-after'),
    )
    .option('--owner <text>', 'whom to ask about it, from now on', checked(owner.unwrap(), '--owner'))
    .option(
      '--description <text>',
      'what it is for, from now on',
      checked(description.unwrap(), '--description'),
    )
    .addHelpText('after', GUIDE);

  return addSyncOptions(addSourceOptions(addFormulaOptions(addSchemeOptions(command)))).action(
    async (cohort: string | undefined, location: string | undefined, options: SyncOptions) => {
      const { all = false, groupType, lowercase, dryRun, force, accept, automatic, staleAfter } = options;
      if (all === (cohort !== undefined))
        command.error('error: name one cohort, or pass --all, but not both');
      const session = await Session.open(command);
      const source = await syncSourceOf(location, session, command);
      if (cohort === undefined) return syncAll(session, { dryRun, force, automatic });

      const action = dryRun ? 'dry-run' : 'sync';
      await submit(session, {
        cohort,
        source,
        groupType,
        staleAfter,
        owner: options.owner,
        description: options.description,
        action,
        lowercase,
        force,
        accept,
        automatic,
      });
    },
  );
}
