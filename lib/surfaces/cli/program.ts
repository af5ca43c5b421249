import { createRequire } from 'node:module';
import { Command } from 'commander';
import { addAmplitudeOptions } from './amplitude-options.js';
import { activityCommand } from './commands/activity.js';
import { adoptCommand } from './commands/adopt.js';
import { applyCommand } from './commands/apply.js';
import { bridgeCommand } from './commands/bridge.js';
import { changesCommand } from './commands/changes.js';
import { consoleCommand } from './commands/console.js';
import { consumeCommand } from './commands/consume.js';
import { consumersCommand } from './commands/consumers.js';
import { deleteCommand } from './commands/delete.js';
import { doctorCommand } from './commands/doctor.js';
import { eraseCommand, uneraseCommand } from './commands/erase.js';
import { erasuresCommand } from './commands/erasures.js';
import { explainCommand } from './commands/explain.js';
import { exportCommand } from './commands/export.js';
import { gcCommand } from './commands/gc.js';
import { historyCommand } from './commands/history.js';
import { listenCommand } from './commands/listen.js';
import { membershipsCommand } from './commands/memberships.js';
import { overlapCommand } from './commands/overlap.js';
import { pauseCommand, resumeCommand } from './commands/pause.js';
import { addCommand, pinsCommand, removeCommand, unpinCommand } from './commands/pins.js';
import { publishCommand } from './commands/publish.js';
import { redriveCommand } from './commands/redrive.js';
import { releaseCommand } from './commands/release.js';
import { restoreCommand } from './commands/restore.js';
import { rollbackCommand } from './commands/rollback.js';
import { runCommand } from './commands/run.js';
import { runsCommand } from './commands/runs.js';
import { serveCommand } from './commands/serve.js';
import { statusCommand } from './commands/status.js';
import { syncCommand } from './commands/sync.js';
import { verifyCommand } from './commands/verify.js';
import { briefHelp, EVERYDAY_COMMANDS, helpFooter } from './help.js';
import { addCommonOptions, withReason } from './options.js';
import { printable } from './terminal.js';

/** By the heading that `--help --verbose` gives those that are not everyday ones. */
const COMMANDS = {
  'Cohort commands:': [
    withReason(syncCommand),
    statusCommand,
    exportCommand,
    overlapCommand,
    historyCommand,
    activityCommand,
    changesCommand,
    withReason(rollbackCommand),
    withReason(deleteCommand),
  ],
  'Member commands:': [
    membershipsCommand,
    explainCommand,
    withReason(addCommand),
    withReason(removeCommand),
    withReason(unpinCommand),
    pinsCommand,
    withReason(applyCommand),
    withReason(eraseCommand),
    withReason(uneraseCommand),
    withReason(erasuresCommand),
  ],
  'Operating commands:': [
    runCommand,
    doctorCommand,
    withReason(verifyCommand),
    withReason(pauseCommand),
    withReason(resumeCommand),
    gcCommand,
    withReason(restoreCommand),
    runsCommand,
    redriveCommand,
  ],
  'Serving commands:': [serveCommand, consoleCommand],
  'Consumer group commands:': [
    listenCommand,
    consumeCommand,
    bridgeCommand,
    publishCommand,
    consumersCommand,
  ],
  'Amplitude commands:': [withReason(adoptCommand), withReason(releaseCommand)],
};

export function createProgram(): Command {
  const { description, version } = createRequire(import.meta.url)('cohort-sync/package.json');
  const program = new Command('cohort-sync')
    .description(description)
    .version(version)
    .configureHelp(briefHelp)
    .addHelpText('afterAll', helpFooter)
    .configureOutput({ outputError: (message, write) => write(printable(usageLine(message))) })
    .exitOverride();
  addCommonOptions(program);
  addAmplitudeOptions(program);
  const all = Object.entries(COMMANDS).flatMap(([heading, commands]) =>
    commands.map((command) => command().copyInheritedSettings(program).helpGroup(heading)),
  );
  const everyday = EVERYDAY_COMMANDS.flatMap((name) => all.filter((command) => command.name() === name));
  for (const command of everyday) command.helpGroup('Everyday commands:');
  for (const command of new Set([...everyday, ...all])) program.addCommand(command);
  return program.commandsGroup('Help:').helpCommand(true);
}

/** One line, without the value of a mistyped option, which may be a URL with a password. */
function usageLine(message: string): string {
  return `${message
    .trim()
    .replace(/('--[^'=]*)=.*'/, "$1'")
    .replaceAll('\n', ' ')} (see cohort-sync --help)\n`;
}
