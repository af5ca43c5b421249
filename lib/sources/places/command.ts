// A command's output as a source. The command stays in this process, and a source holds only a random name for
// it. So no request, whoever wrote it, can make anything run.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { addAbortSignal } from 'node:stream';
import { CohortSyncError, toError } from '../../contract/errors.js';
import type { Source } from '../../contract/source.js';
import { identityOf } from '../origin.js';
import type { Chunks } from '../part.js';
import { readParts } from '../read-parts.js';
import type { ReadContext, Reading } from '../reading.js';

/**
 * Without pipefail, `psql | gzip` succeeds when psql dies. `cat` makes the output a real pipe: Node's own is a
 * socket, which a program cannot open as /dev/stdout.
 */
const WRAPPER = 'set -o pipefail; bash -o pipefail -c "$1" | cat 2>/dev/null';

const held = new Map<string, { readonly line: string; readonly cwd: string }>();

/** Returns the location under which this process can read the command's output. */
export function holdCommand(line: string, cwd: string): string {
  if (line.trim() === '') throw new CohortSyncError('InvalidRequest', 'The command to run is empty.');
  // A config that is read again names its commands as before.
  for (const [known, command] of held) if (command.line === line && command.cwd === cwd) return known;
  const location = `command://${randomBytes(16).toString('hex')}`;
  held.set(location, { line, cwd });
  return location;
}

export async function readCommand(source: Source, context: ReadContext): Promise<Reading> {
  const command = held.get(source.location);
  if (!command) {
    const message = 'A command can be a source only through sync --exec, or in a config on this machine.';
    throw new CohortSyncError('InvalidRequest', message);
  }
  const child = spawn('bash', ['-c', WRAPPER, 'bash', command.line], {
    cwd: command.cwd,
    stdio: ['ignore', 'pipe', 'inherit'],
    // In a process group of its own, so that one signal reaches all that it has started.
    detached: true,
  });
  const failure = once(child, 'exit', { signal: context.signal }).then(
    ([code, signal]) => (code === 0 ? undefined : `ended with ${signal ?? `exit code ${code}`}`),
    (error: unknown) => `could not run (${toError(error).message})`,
  );
  async function requireSuccess(): Promise<void> {
    const how = await failure;
    if (how)
      throw new CohortSyncError('SourceUnreadable', `The command ${how}, so its output was not loaded.`);
  }
  /** A failure comes before the end of the output, and so is not mistaken for a file that is cut off. */
  async function* read(): Chunks {
    yield* addAbortSignal(context.signal, child.stdout);
    await requireSuccess();
  }

  try {
    const output = { name: "the command's output", size: undefined, read };
    const { rows, emptyRows, notes } = await readParts([output], source, context);
    await requireSuccess();
    return { kind: 'read', rows, emptyRows, notes, origin: { source: identityOf(source) } };
  } catch (error) {
    child.stdout.destroy();
    child.unref();
    try {
      if (child.pid) process.kill(-child.pid, 'SIGTERM');
    } catch {
      // It has ended already.
    }
    throw error;
  }
}

/** The name of a held command's program. The rest of its line may hold a password, and so may a quoted start. */
export function programOf(location: string): string {
  const start = /^\s*(?:\w+=[\w.:/@-]*\s+)*([\w./-]+)(?:\s|$)/.exec(held.get(location)?.line ?? '');
  return start ? `the output of ${start[1]!.split('/').at(-1)}` : "a command's output";
}
