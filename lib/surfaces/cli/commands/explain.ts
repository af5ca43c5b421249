import { Command } from 'commander';
import { quoted } from '../../../contract/errors.js';
import { memberIdSchema } from '../../../contract/names.js';
import type { Explanation } from '../../../history/schema.js';
import { checked, cohortId, groupTypeOption } from '../options.js';
import { hashKeyOption } from '../scheme-options.js';
import { Session } from '../session.js';

const memberId = checked(memberIdSchema, 'The id');

export function explainCommand(): Command {
  return new Command('explain')
    .description('say which cohorts an id is in, since when, and why')
    .usage('[options] [cohort] <id>')
    .argument('[cohort]', "the cohort's id (default: each that holds the id, pins it or has lately lost it)")
    .argument('[id]', "the member's id")
    .addOption(groupTypeOption('with no cohort: look only among the ids of this type'))
    .addOption(hashKeyOption())
    .action(
      async (
        first: string | undefined,
        second: string | undefined,
        options: { groupType?: string },
        command: Command,
      ) => {
        if (first === undefined) return command.error("error: missing required argument 'id'");
        if (second !== undefined && options.groupType)
          command.error('error: --group-type does not go with a cohort');
        const [cohort, id] = [second === undefined ? undefined : cohortId(first), memberId(second ?? first)];
        const session = await Session.open(command);
        if (cohort !== undefined) {
          const explanation = await session.client().explain(cohort, id);
          return session.print(explanation, describe(id, explanation));
        }
        const entries = await session.client().explain(id, options);
        const hasTypes = new Set(entries.map(({ groupType }) => groupType)).size > 1;
        const lines = entries.flatMap((entry) =>
          describe(id, entry, hasTypes ? `The ${entry.groupType} ` : ''),
        );
        session.print(
          entries,
          entries.length > 0 ? lines : [`No cohort holds ${quoted(id)}, pins it or has lately lost it.`],
        );
      },
    );
}

function describe(id: string, { cohort, member, since, reason, hint }: Explanation, type = ''): string[] {
  const answer = `${type}${quoted(id)} is ${member ? '' : 'not '}in ${cohort}${since ? `, since ${since}` : ''}.`;
  return [answer, `  ${reason}`, ...(hint ? [`  ${hint}`] : [])];
}
