import { CohortSyncError } from '../../contract/errors.js';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

const running = new Set<AbortController>();
let needsOutput = true;

/** Asks the work inside `interruptibly` to wind down, as Ctrl-C does. */
function interrupt(reason: string): void {
  for (const work of running) work.abort(new CohortSyncError('Interrupted', reason));
}

/** For a command that prints as it goes, and whose work is worth finishing even if nobody reads that. */
export function goOnWithoutOutput(): void {
  needsOutput = false;
}

export function onOutputLost(): void {
  if (!needsOutput) return;
  // Some commands must wind down first, as a consumer must leave its group.
  if (running.size > 0) interrupt('Stopped, because the output cannot be written.');
  else process.exit();
}

/** Lets `work` wind down on Ctrl-C, SIGTERM or `interrupt`. A second Ctrl-C ends the process at once. */
export async function interruptibly<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const interrupted = new AbortController();
  const stopListening = (): void => {
    for (const name of SIGNALS) process.off(name, onSignal);
  };
  const onSignal = (name: NodeJS.Signals): void => {
    stopListening();
    interrupt(`Stopped by ${name === 'SIGINT' ? 'Ctrl-C' : name}.`);
  };
  for (const name of SIGNALS) process.on(name, onSignal);
  running.add(interrupted);
  try {
    return await work(interrupted.signal);
  } finally {
    running.delete(interrupted);
    stopListening();
  }
}
