import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { builtCommand } from '../programs.js';

export interface StartedConsole extends AsyncDisposable {
  readonly link: string;
}

/** Starts the built command's console, and waits for its link. */
export async function startConsole(args: readonly string[]): Promise<StartedConsole> {
  const child = spawn(process.execPath, [builtCommand, 'console', '--json', ...args], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const ended = once(child, 'exit');
  const stop = async (): Promise<void> => {
    child.kill();
    await ended;
  };
  for await (const line of createInterface(child.stdout))
    return { link: JSON.parse(line).url, [Symbol.asyncDispose]: stop };
  throw new Error('The console did not start.');
}
