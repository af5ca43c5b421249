import { Command } from 'commander';
import { interruptibly } from '../interrupt.js';
import { Session } from '../session.js';
import { printResult } from '../submit.js';

export function redriveCommand(): Command {
  return new Command('redrive')
    .description("replay a deployment's failed execution, from the state that failed")
    .argument('<execution>', 'its name, as runs lists it, or its ARN')
    .action(async (execution: string, _options: unknown, command: Command) => {
      const session = await Session.open(command);
      return printResult(session, () =>
        interruptibly((signal) => session.client().redrive(execution, { signal })),
      );
    });
}
