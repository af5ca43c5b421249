import { Command } from 'commander';
import * as z from 'zod';
import { formatCount } from '../../../contract/figures.js';
import { parseInput } from '../../../contract/parse.js';
import type { Execution } from '../../remote/executions.js';
import { cohortId } from '../options.js';
import { Session } from '../session.js';

const error = 'must be a whole number from 1 to 1000';
const limitSchema = z.int({ error }).min(1, { error }).max(1000, { error });

interface RunsOptions {
  readonly failed?: boolean;
  readonly limit: number;
}

export function runsCommand(): Command {
  return new Command('runs')
    .description("list a deployment's executions, newest first")
    .argument('[cohort]', "the cohort's id", cohortId)
    .option('--failed', 'only those that failed, timed out or were held')
    .option(
      '--limit <count>',
      'the most to list',
      (text) => parseInput(limitSchema, Number(text), '--limit'),
      20,
    )
    .action(async (cohort: string | undefined, { failed, limit }: RunsOptions, command: Command) => {
      const session = await Session.open(command);
      const { executions, gaveUpAfter } = await session.client().runs({ cohort, failed, limit });
      session.print(executions, executions.length > 0 ? executions.flatMap(describe) : ['No executions.']);
      if (gaveUpAfter)
        session.note(`Only the newest ${formatCount(gaveUpAfter)} executions were searched in full.`);
    });
}

function describe({ startedAt, status, result, failure, name, action, cohort }: Execution): string[] {
  const ending = result?.outcome ?? (failure?.name === 'VersionHeld' ? 'held' : status.toLowerCase());
  const line = `${startedAt}  ${ending.padEnd(10)}  ${name}  ${action ?? '?'} ${cohort ?? '?'}`;
  return failure ? [line, `  ${failure.name}: ${failure.message}`] : [line];
}
