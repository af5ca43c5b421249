import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';

export interface RunOptions {
  cwd?: string;
  /** Added to this process's environment. `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  /** All of standard input. @default nothing */
  input?: string | Uint8Array;
  /** Gives it a process group of its own. */
  detached?: boolean;
}

export interface Result {
  /** Null if a signal ended the process. */
  exitCode: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  child: ChildProcessWithoutNullStreams;
  /** Resolves when the process has ended, whatever its exit code. */
  result: Promise<Result>;
  /** Resolves once stdout or stderr matches, and rejects if the process ends first. */
  printed(pattern: RegExp): Promise<RegExpExecArray>;
}

export function start(program: string, args: string[], { env, input, ...options }: RunOptions = {}): Running {
  const child = spawn(program, args, { ...options, env: { ...process.env, ...env } });
  // A process may end without reading its input.
  child.stdin.on('error', () => {}).end(input);

  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text: string) => {
      output[name] += text;
    });
  }
  const result = once(child, 'close').then(([exitCode, signal]): Result => ({ exitCode, signal, ...output }));

  const printed = (pattern: RegExp): Promise<RegExpExecArray> =>
    new Promise((resolve, reject) => {
      const check = (): void => {
        const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr);
        if (match) resolve(match);
      };
      check();
      child.stdout.on('data', check);
      child.stderr.on('data', check);
      result.then(({ stderr }) => reject(new Error(`Ended without printing ${pattern}:\n${stderr}`)), reject);
    });

  return { child, result, printed };
}

export function run(program: string, args: string[], options?: RunOptions): Promise<Result> {
  return start(program, args, options).result;
}
