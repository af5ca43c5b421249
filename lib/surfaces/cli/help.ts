// `--help` shows what most people need. With `--verbose`, it shows every option.
import { type Command, Help, type HelpConfiguration, type Option } from 'commander';

/** The options under these headings are listed only on request. */
export const TUNING_OPTIONS = 'Tuning options:';
export const RARE_SOURCE_OPTIONS = 'Further source options:';

const ALWAYS_LISTED = ['--redis', '--stack', '--json'];
const standard = new Help();

const wantsAll = (command: Command): boolean => Boolean(command.optsWithGlobals().verbose);
const isRare = ({ helpGroupHeading }: Option): boolean =>
  helpGroupHeading === TUNING_OPTIONS || helpGroupHeading === RARE_SOURCE_OPTIONS;

export const briefHelp: HelpConfiguration = {
  showGlobalOptions: true,
  visibleOptions: (command) =>
    standard.visibleOptions(command).filter((option) => wantsAll(command) || !isRare(option)),
  visibleGlobalOptions: (command) =>
    (command.parent?.options ?? []).filter(({ long }) => wantsAll(command) || ALWAYS_LISTED.includes(long!)),
};

export function helpFooter({ command }: { command: Command }): string {
  return wantsAll(command) ? '' : '\nFor tuning and every other option, add --verbose to --help.';
}
