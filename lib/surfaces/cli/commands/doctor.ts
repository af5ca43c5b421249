import { Command } from 'commander';
import { FAILED } from '../exit-codes.js';
import { Session } from '../session.js';

export function doctorCommand(): Command {
  const command = new Command('doctor').description(
    'try what a refresh and a reader need, and say how to mend what fails',
  );

  return command.action(async () => {
    const session = await Session.open(command, { isLenient: true });
    const findings = await session.client().doctor([...(session.config?.listed.values() ?? [])]);

    const healthy = findings.every(({ status }) => status !== 'failed');
    session.print(
      { healthy, findings },
      findings.map(({ status, check, detail }) => `${status.padEnd(7)}  ${check}: ${detail}`),
    );
    if (!healthy) process.exitCode = FAILED;
  });
}
