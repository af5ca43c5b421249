// `--help` shows what most people need. With `--verbose`, it shows every command and option.
import { type Command, Help, type HelpConfiguration, type Option } from 'commander';

/** The options under these headings are listed only on request. */
export const TUNING_OPTIONS = 'Tuning options:';
export const RARE_SOURCE_OPTIONS = 'Further source options:';

/** In the order in which they are listed. */
export const EVERYDAY_COMMANDS =
  'sync run status console memberships explain add remove export history rollback pause resume erase doctor'.split(
    ' ',
  );
const EVERYDAY_COMMON_OPTIONS = ['--redis', '--stack', '--config', '--json', '--help', '--version'];
const RARE_OPTIONS = ['--automatic', '--stale-after', '--lowercase', '--hash-key', '--no-hash-key'];

const standard = new Help();

const wantsAll = (command: Command): boolean => Boolean(command.optsWithGlobals().verbose);
const isEverydayCommon = ({ long }: Option): boolean => EVERYDAY_COMMON_OPTIONS.includes(long!);
const isEveryday = ({ helpGroupHeading, long }: Option): boolean =>
  helpGroupHeading !== TUNING_OPTIONS &&
  helpGroupHeading !== RARE_SOURCE_OPTIONS &&
  !RARE_OPTIONS.includes(long!);

const everyday: HelpConfiguration = {
  visibleCommands: (command) => command.commands.filter((one) => EVERYDAY_COMMANDS.includes(one.name())),
  visibleOptions: (command) =>
    standard.visibleOptions(command).filter(command.parent ? isEveryday : isEverydayCommon),
  visibleGlobalOptions: (command) =>
    (command.parent?.options ?? []).filter(
      (option) => isEverydayCommon(option) && option.long !== '--version',
    ),
};

export const briefHelp: HelpConfiguration = {
  showGlobalOptions: true,
  // Only the text is brief, so that a mistyped name is still compared with all of them.
  formatHelp: (command, helper) =>
    standard.formatHelp(command, wantsAll(command) ? helper : Object.assign(Object.create(helper), everyday)),
};

export function helpFooter({ command }: { command: Command }): string {
  if (wantsAll(command)) return '';
  return `\nFor ${command.parent ? 'tuning and every other' : 'every other command and'} option, add --verbose to --help.`;
}
