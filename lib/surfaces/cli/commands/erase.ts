import { Command } from 'commander';
import { quoted } from '../../../contract/errors.js';
import { counted, formatCount } from '../../../contract/figures.js';
import { DEFAULT_GROUP_TYPE } from '../../../contract/names.js';
import type { ErasureReceipt } from '../../../erasure/schema.js';
import type { Progress } from '../../client/progress.js';
import { interruptibly } from '../interrupt.js';
import { addListedIds, listedIdsOf } from '../listed-ids.js';
import { addApplyOptions, groupTypeOption } from '../options.js';
import { Session } from '../session.js';

const NOBODY_FOUND = "Check the group type and the spelling, and give people's own ids, not hashes.";
const NOTICEABLE_WAIT_MS = 2000;

interface EraseFlags {
  readonly groupType: string;
  readonly lowercase?: boolean;
  readonly force?: boolean;
}

export function eraseCommand(): Command {
  return peopleCommand('erase', 'take people out of every cohort, and keep them out')
    .option('--force', 'put the ids on the list even if no cohort has this group type')
    .option('--lowercase', 'as for sync, if the group type has not been loaded yet')
    .action(async (given: string[], { groupType, lowercase, force }: EraseFlags, command: Command) => {
      const session = await Session.open(command);
      const ids = await listedIdsOf(given, command);
      const confirm = (count: number): Promise<void> =>
        session.confirm(
          `Erase ${counted(count, 'id')} from every cohort of the group type ${quoted(groupType)}? No rollback undoes it.`,
        );
      const onProgress = tellingWaits(session);
      const receipt = await interruptibly((signal) =>
        session.client().erase(ids, { groupType, lowercase, force, confirm, signal, onProgress }),
      );
      session.print(receipt, describeErasure(receipt));
      if (receipt.memberships === 0 && receipt.changed > 0 && receipt.cohorts)
        session.warn(`None of these ids was a member. ${NOBODY_FOUND}`);
    });
}

export function uneraseCommand(): Command {
  return peopleCommand('unerase', 'let the next export load erased ids again').action(
    async (given: string[], { groupType }: EraseFlags, command: Command) => {
      const session = await Session.open(command);
      const ids = await listedIdsOf(given, command);
      const receipt = await interruptibly((signal) =>
        session.client().unerase(ids, { groupType, signal, onProgress: tellingWaits(session) }),
      );
      session.print(receipt, [
        `Took ${formatCount(receipt.changed)} of ${counted(receipt.ids, 'id')} off the list of erased ids. The next sync may load them.`,
      ]);
    },
  );
}

/** Many cohorts change at once, so there is no bar. Only a wait that is long enough to notice is told. */
function tellingWaits(session: Session): ((progress: Progress) => void) | undefined {
  // A deployment would be asked again and again, and does not say what a request waits for.
  if (session.stack) return undefined;
  const firstSeen = new Map<string, number>();
  return ({ cohort, waitingFor }) => {
    if (waitingFor === undefined) return;
    const line = `Cohort ${quoted(cohort)} is waiting for ${waitingFor}.`;
    const since = firstSeen.get(line) ?? performance.now();
    const isDue = performance.now() - since >= NOTICEABLE_WAIT_MS;
    firstSeen.set(line, isDue ? Number.POSITIVE_INFINITY : since);
    if (isDue) session.note(line);
  };
}

function peopleCommand(name: string, description: string): Command {
  const command = new Command(name)
    .description(description)
    .addOption(groupTypeOption('what the ids identify').default(DEFAULT_GROUP_TYPE));
  return addListedIds(addApplyOptions(command));
}

function describeErasure(receipt: ErasureReceipt): string[] {
  const {
    groupType,
    ids,
    changed,
    cohorts = 0,
    memberships = 0,
    unmatched = 0,
    hiddenSpellings,
    time,
  } = receipt;
  return [
    `Erased ${counted(ids, 'id')} of the group type ${quoted(groupType)}, at ${time}.`,
    `  Searched ${counted(cohorts, 'cohort')}, and removed ${counted(memberships, 'membership')}.`,
    `  Matched nobody: ${formatCount(unmatched)}.`,
    `  New to the list of erased ids: ${formatCount(changed)}.`,
    ...(hiddenSpellings
      ? [
          `  Hashing hides other spellings of ${counted(hiddenSpellings, 'id')}. Each was erased as given, in lower ` +
            'case and in upper case. Erase any other spelling that you know of.',
        ]
      : []),
  ];
}
