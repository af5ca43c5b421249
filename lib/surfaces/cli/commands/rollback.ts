import { Command } from 'commander';
import { quoted } from '../../../contract/errors.js';
import { formatCount } from '../../../contract/figures.js';
import { parseInput } from '../../../contract/parse.js';
import type { CohortStatus } from '../../../contract/status.js';
import { type HistoryEntry, versionTextSchema } from '../../../history/schema.js';
import { addApplyOptions, cohortId } from '../options.js';
import { Session } from '../session.js';
import { submit } from '../submit.js';

export function rollbackCommand(): Command {
  return addApplyOptions(new Command('rollback'))
    .description('undo the last refresh, finished or not, and pause automatic ones')
    .argument('<cohort>', "the cohort's id", cohortId)
    .option('--to <version>', 'go back to this version from history instead', (text) =>
      parseInput(versionTextSchema, text, '--to'),
    )
    .action(async (cohort: string, { to }: { to?: number }, command: Command) => {
      const session = await Session.open(command);
      const asks = !session.options.yes;
      if (asks && to !== undefined)
        await session.confirm(questionAbout(cohort, to, await session.client().history(cohort)));
      const shown = asks && to === undefined ? await session.client().status(cohort) : undefined;
      if (shown) await session.confirm(questionFor(shown));
      // A refresh may come between the question and the answer.
      await submit(session, { cohort, action: 'rollback', to, rollbackToken: shown?.rollbackToken });
    });
}

/** Whether the version is in reach is the request's to judge: one from before history began has no entry. */
function questionAbout(cohort: string, to: number, history: readonly HistoryEntry[]): string {
  const about = (entry: HistoryEntry | undefined): string =>
    entry ? ` (${formatCount(entry.size)} members, from ${entry.time})` : '';
  const target = history.find(({ version }) => version === to);
  return `Replace the live version of cohort ${quoted(cohort)}${about(history[0])} with version ${to}${about(target)}?`;
}

/** A refresh that was held, or is still reading, has changed nothing: it is the live version that would go. */
function questionFor(status: CohortStatus): string {
  const { cohort, size, lastChanged, previous, unfinished, rollbackRestores } = status;
  const name = `cohort ${quoted(cohort)}`;
  if (unfinished?.action === 'rollback') return `Finish the rollback of ${name}?`;
  if (rollbackRestores === 'live')
    return `Undo the unfinished ${unfinished?.action ?? 'refresh'} of ${name}?`;
  if (!previous) return `Undo the last refresh of ${name}?`;
  return (
    `Replace the live version of ${name} (${formatCount(size)} members, since ${lastChanged}) ` +
    `with the previous one (${formatCount(previous.size)} members)?`
  );
}
