import { Command } from 'commander';
import { readConfigFile } from '../../../config/file.js';
import { formatCount } from '../../../contract/figures.js';
import type { SavedErasures } from '../../../erasure/schema.js';
import { interruptibly } from '../interrupt.js';
import { Session } from '../session.js';

export function erasuresCommand(): Command {
  return new Command('erasures')
    .description('print the list of erased ids, with none in clear, or add such a list')
    .option('--restore <file>', 'add a list that this command has printed')
    .option('--force', 'after a loss, go on without the vault, as restore --accept-loss does')
    .action(async ({ restore, force }: { restore?: string; force?: boolean }, command: Command) => {
      const session = await Session.open(command);
      const client = session.clientForMany();
      if (restore === undefined && !force) return console.log(JSON.stringify(await client.saveErasures()));

      const saved =
        restore === undefined ? undefined : (readConfigFile(restore, 'the erased ids') as SavedErasures);
      if (force)
        await session.confirm(
          'Go on with a list of erased ids that may lack some? Exports will load those again.',
        );
      const added = await interruptibly((signal) => client.restoreErasures(saved, { force, signal }));
      session.print({ added }, [`Added ${formatCount(added)} to the list of erased ids, which is in force.`]);
    });
}
