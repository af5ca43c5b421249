import { Command } from 'commander';
import prettyBytes from 'pretty-bytes';
import { quoted } from '../../../contract/errors.js';
import { formatCount } from '../../../contract/figures.js';
import { FAILED } from '../exit-codes.js';
import { interruptibly } from '../interrupt.js';
import { addApplyOptions } from '../options.js';
import { Session } from '../session.js';

export function gcCommand(): Command {
  return addApplyOptions(new Command('gc'))
    .description('remove versions that are no longer needed, and finish refreshes that died')
    .option(
      '--deep',
      'also scan every primary for buckets that no record lists, and for what a proxy has leaked',
    )
    .option('--dry-run', 'only report')
    .action(async ({ deep, dryRun = false }: { deep?: boolean; dryRun?: boolean }, command: Command) => {
      const session = await Session.open(command);
      const report = await interruptibly((signal) => session.client().gc({ deep, dryRun, signal }));

      session.print({ ...report, dryRun }, [
        ...(report.proxyKeys ?? []).map(
          ({ key, bytes }) => `${prettyBytes(bytes).padStart(12)}  ${quoted(key)}`,
        ),
        `${dryRun ? 'Would reclaim' : 'Reclaimed'} ${formatCount(report.keys)} keys, ${prettyBytes(report.bytes)}.`,
        ...report.restart.map(
          (cohort) => `${dryRun ? 'Would take' : 'Took'} up the unfinished work on ${quoted(cohort)}.`,
        ),
      ]);
      for (const problem of report.problems) session.note(`error: ${problem}`);
      if (report.problems.length > 0) process.exitCode = FAILED;
    });
}
