import { Command } from 'commander';
import { counted } from '../../../contract/figures.js';
import { FAILED } from '../exit-codes.js';
import { interruptibly } from '../interrupt.js';
import { addApplyOptions } from '../options.js';
import { Session } from '../session.js';

export function restoreCommand(): Command {
  return addApplyOptions(new Command('restore'))
    .description('give Redis what it lacks, from its vault or from another')
    .argument('[vault]', 'a folder or an s3:// URL, which is only read')
    .option('--accept-loss', 'go on with what Redis and the vault still have')
    .action(async (from: string | undefined, { acceptLoss }: { acceptLoss?: boolean }, command: Command) => {
      const session = await Session.open(command);
      if (acceptLoss)
        await session.confirm(
          'Go on without what has been lost? Erased and pinned-out ids may become members again.',
        );
      const restoration = await interruptibly((signal) =>
        session.clientForMany().restore({ from, acceptLoss, signal }),
      );
      const { vault, cohorts, erasedIds, problems } = restoration;
      session.print(restoration, [
        cohorts + erasedIds > 0
          ? `Restored ${counted(cohorts, 'cohort')} and ${counted(erasedIds, 'erased id')} from ${vault}.`
          : 'There was nothing to restore.',
      ]);
      for (const problem of problems) session.note(`${acceptLoss ? 'warning' : 'error'}: ${problem}`);
      if (problems.length > 0 && !acceptLoss) process.exitCode = FAILED;
    });
}
