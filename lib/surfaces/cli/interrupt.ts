import { CohortSyncError } from '../../contract/errors.js';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

const running = new Set<AbortController>();

/** Asks the work inside `interruptibly` to wind down, as Ctrl-C does. False if there is none. */
export function interrupt(reason: string): boolean {
  for (const work of running) work.abort(new CohortSyncError('Interrupted', reason));
  return running.size > 0;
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
