import { Command } from 'commander';
import { formatCount } from '../../../contract/figures.js';
import { interruptibly } from '../interrupt.js';
import { cohortId } from '../options.js';
import { Session } from '../session.js';

export function overlapCommand(): Command {
  return new Command('overlap')
    .description('count the members that two cohorts share')
    .argument('<first>', "a cohort's id", cohortId)
    .argument('<second>', "another cohort's id", cohortId)
    .action(async (first: string, second: string, _options: unknown, command: Command) => {
      const session = await Session.open(command);
      const overlap = await interruptibly((signal) => session.client().overlap(first, second, { signal }));
      session.print(overlap, [
        `In both: ${formatCount(overlap.both)}`,
        `Only in ${first}: ${formatCount(overlap.onlyFirst)}`,
        `Only in ${second}: ${formatCount(overlap.onlySecond)}`,
      ]);
    });
}
