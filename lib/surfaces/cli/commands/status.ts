import { Command } from 'commander';
import { needsAttention } from '../../../contract/status.js';
import { describeStatus, describeVaultStatus } from '../describe-status.js';
import { FAILED } from '../exit-codes.js';
import { cohortId } from '../options.js';
import { Session } from '../session.js';
import { statusTable } from '../status-table.js';

interface StatusOptions {
  readonly check?: boolean;
  readonly deleted?: boolean;
}

export function statusCommand(): Command {
  return new Command('status')
    .description('show the state of one cohort, or of all')
    .argument('[cohort]', "the cohort's id", cohortId)
    .option(
      '--check',
      'exit with 1 if a cohort is failed, held or stale, or if the vault or the config has a problem',
    )
    .option('--deleted', 'list deleted cohorts too')
    .action(
      async (cohort: string | undefined, { check, deleted = false }: StatusOptions, command: Command) => {
        const session = await Session.open(command);
        const client = session.client();
        const statuses = cohort === undefined ? await client.statuses() : [await client.status(cohort)];
        // An emptied Redis has no cohort that could say it.
        const vault = statuses[0]?.vault ?? (await client.vault());
        const lines = cohort === undefined ? statusTable(statuses, deleted) : describeStatus(statuses[0]!);
        session.print(cohort === undefined ? statuses : statuses[0], [
          ...lines,
          ...describeVaultStatus(vault),
        ]);
        if (!check) return;
        // A check of the wrong name or prefix would otherwise pass for ever.
        const isUnknown = cohort === undefined ? statuses.length === 0 : statuses[0]!.groupType === undefined;
        if (isUnknown || vault?.problem || statuses.some(needsAttention)) process.exitCode = FAILED;
      },
    );
}
