import { Command } from 'commander';
import { digestSchema } from '../../../contract/names.js';
import type { Source } from '../../../contract/source.js';
import { interruptibly } from '../interrupt.js';
import { addSyncOptions, checked, cohortId, groupTypeOption } from '../options.js';
import { addSchemeOptions } from '../scheme-options.js';
import { Session } from '../session.js';
import { addSourceOptions, sourceFrom } from '../source-options.js';
import { printResult, submit } from '../submit.js';

interface ApplyFlags {
  readonly add?: string;
  readonly remove?: string;
  readonly groupType?: string;
  readonly lowercase?: boolean;
  readonly accept?: string;
  readonly force?: boolean;
}

export function applyCommand(): Command {
  const command = new Command('apply')
    .description('add and remove ids, until the next export replaces them')
    .argument('<cohort>', "the cohort's id", cohortId)
    .option('--add <source>', 'the ids to add: a file or a URL, or - for standard input')
    .option('--remove <source>', 'the ids to remove')
    .option(
      '--accept <digest>',
      'instead, load the version that the brake has held',
      checked(digestSchema, '--accept'),
    )
    .option('--force', 'instead, load the pushes that wait, past the brake')
    .addOption(groupTypeOption('what its ids identify (a new cohort: User)'));

  return addSyncOptions(addSourceOptions(addSchemeOptions(command))).action(
    async (cohort: string, options: ApplyFlags) => {
      const { accept, force } = options;
      const hasChanges = options.add !== undefined || options.remove !== undefined;
      if (hasChanges === Boolean(accept || force))
        command.error('error: give --add, --remove or both, or else --accept or --force');
      if (options.add === '-' && options.remove === '-')
        command.error('error: only one list can be standard input');
      const session = await Session.open(command);
      if (!hasChanges) return submit(session, { cohort, action: 'reconcile', accept, force });
      const sourceAt = async (location: string | undefined): Promise<Source | undefined> =>
        location === undefined ? undefined : sourceFrom(location, options);
      const changes = { add: await sourceAt(options.add), remove: await sourceAt(options.remove) };
      await printResult(session, () =>
        interruptibly((signal) =>
          session
            .client()
            .apply(cohort, changes, { groupType: options.groupType, lowercase: options.lowercase, signal }),
        ),
      );
    },
  );
}
