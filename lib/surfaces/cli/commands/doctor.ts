import { existsSync } from 'node:fs';
import { Command } from 'commander';
import { configOption, loadConfig } from '../config-option.js';
import { FAILED } from '../exit-codes.js';
import { Session } from '../session.js';

export function doctorCommand(): Command {
  const command = new Command('doctor')
    .description('try what a refresh and a reader need, and say how to mend what fails')
    .addOption(configOption('with --redis, the cohorts whose sources to try, if the file exists'));

  return command.action(async ({ config }: { config: string }) => {
    const session = new Session(command);
    const givenBy = command.getOptionValueSource('config');
    if (session.stack && givenBy === 'cli')
      command.error('error: a deployment knows its sources, so leave out --config');
    const hasConfig = !session.stack && (givenBy !== 'default' || existsSync(config));
    const configured = hasConfig ? await loadConfig(config, (message) => session.warn(message)) : undefined;
    const findings = await session.client(configured).doctor([...(configured?.requests.values() ?? [])]);

    const healthy = findings.every(({ status }) => status !== 'failed');
    session.print(
      { healthy, findings },
      findings.map(({ status, check, detail }) => `${status.padEnd(7)}  ${check}: ${detail}`),
    );
    if (!healthy) process.exitCode = FAILED;
  });
}
