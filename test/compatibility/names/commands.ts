import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../../support/process.js';
import type { Cli } from '../plain.js';

/** The command that a built package installs. */
export function cliOf(root: string): Cli {
  const { bin } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  return (args) => run(process.execPath, [join(root, bin['cohort-sync']), ...args]);
}

/** The entries of a help text, each on one line, with the heading that it is under. */
async function helpOf(cli: Cli, command: string[]): Promise<{ heading: string; text: string }[]> {
  const { stdout } = await cli([...command, '--help', '--verbose']);
  return stdout.split('\n\n').flatMap((section) => {
    const [heading = '', ...lines] = section.replace(/\n {3,}/g, ' ').split('\n');
    return lines.map((line) => ({ heading, text: line.trim() }));
  });
}

/** Each spelling of an option, whether it takes a value, its variable and its choices. */
function optionNames(text: string): string[] {
  const [, spellings, takesValue] = /^(-[\w-]+(?:, -[\w-]+)*)( <)?/.exec(text) ?? [];
  if (!spellings) return [];
  const flags = spellings.split(', ');
  const variable = /env: (\w+)/.exec(text)?.[1];
  const choices = /choices: ((?:"[^"]*",? ?)+)/.exec(text)?.[1]?.match(/"[^"]*"/g) ?? [];
  return [
    ...flags.map((flag) => (takesValue ? `${flag} <value>` : flag)),
    ...(variable ? [`${flags.at(-1)} from ${variable}`] : []),
    ...choices.map((choice) => `${flags.at(-1)} ${choice.slice(1, -1)}`),
  ];
}

/** Every command, argument, option and environment variable that the help lists. */
export async function commandNames(root: string): Promise<string[]> {
  const cli = cliOf(root);
  const overview = await helpOf(cli, []);
  const common = overview.flatMap(({ text }) => optionNames(text));
  const usages = overview
    .filter(({ heading, text }) => /commands:$/i.test(heading) && /^(?!help )\w/.test(text))
    .map(({ text }) => text.split('  ')[0]!.replace(' [options]', '').split(' '));

  const ofCommands = usages.map(async ([command = '', ...args]) => {
    const options = (await helpOf(cli, [command])).flatMap(({ text }) => optionNames(text));
    // A required argument may become optional, but not the other way round.
    const positions = args.flatMap((arg, at) => [
      `takes argument ${at + 1}`,
      ...(arg.startsWith('[') ? [`runs without argument ${at + 1}`] : []),
    ]);
    return [command, ...[...positions, ...options].map((name) => `${command} ${name}`)];
  });
  return [...common, ...(await Promise.all(ofCommands)).flat()];
}
