import { Command } from 'commander';
import type { ActivityEntry } from '../../../activity/schema.js';
import { formatCount } from '../../../contract/figures.js';
import { cohortId } from '../options.js';
import { Session } from '../session.js';
import { type Column, table } from '../table.js';

const COLUMNS: readonly Column<ActivityEntry>[] = [
  { heading: 'TIME', cell: ({ time }) => toTheSecond(time) },
  { heading: 'COHORT', cell: ({ cohort }) => cohort },
  { heading: 'ACTION', cell: ({ action }) => action },
  { heading: 'BY', cell: ({ by }) => by },
  { heading: 'DETAIL', cell: describeDetail },
  { heading: 'REASON', cell: ({ reason }) => reason },
];

export function activityCommand(): Command {
  return new Command('activity')
    .description('list who changed what and why, newest first')
    .argument('[cohort]', "the cohort's id (default: all)", cohortId)
    .option('--limit <count>', 'the most entries to list', Number, 100)
    .option('--before <id or day>', 'list only what came before this')
    .action(
      async (cohort: string | undefined, options: { limit: number; before?: string }, command: Command) => {
        const session = await Session.open(command);
        const entries = await session.client().activity(cohort, options);
        session.print(entries, entries.length > 0 ? table(COLUMNS, entries) : ['No activity.']);
        if (entries.length === options.limit)
          session.note(`For older entries, add --before ${entries.at(-1)!.id}`);
      },
    );
}

function describeDetail({ detail, repeated }: ActivityEntry): string | undefined {
  const repeats = repeated && `${formatCount(repeated.count)} times until ${toTheSecond(repeated.last)}`;
  return [detail, repeats].filter(Boolean).join(', ') || undefined;
}

function toTheSecond(time: string): string {
  return time.replace(/\.\d+/, '');
}
