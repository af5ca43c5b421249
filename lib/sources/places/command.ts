// A command's output as a source. The command stays in this process, and a source holds only a random name for
// it. So no request, whoever wrote it, can make anything run.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { addAbortSignal } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { CohortSyncError, toError } from '../../contract/errors.js';
import { COMMAND_TIMEOUT_SECONDS, type Source } from '../../contract/source.js';
import { identityOf } from '../origin.js';
import type { Chunks } from '../part.js';
import { readParts } from '../read-parts.js';
import type { ReadContext, Reading } from '../reading.js';

/**
 * Without pipefail, `psql | gzip` succeeds when psql dies. `cat` makes the output a real pipe: Node's own is a
 * socket, which a program cannot open as /dev/stdout.
 */
const WRAPPER = 'set -o pipefail; bash -o pipefail -c "$1" | cat 2>/dev/null';
/** Only on SIGINT does a database's client cancel its query, which would otherwise go on waiting in the server. */
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGKILL'] as const;
const GRACE_MS = 1000;
const LOOK_MS = 20;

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
  const seconds = source.sourceTimeout ?? COMMAND_TIMEOUT_SECONDS;
  const silent = new AbortController();
  const signal = AbortSignal.any([context.signal, silent.signal]);
  let timer: NodeJS.Timeout | undefined;
  const awaitOutput = (): void => {
    timer = setTimeout(() => silent.abort(), seconds * 1000).unref();
  };
  const failure = once(child, 'exit', { signal }).then(
    ([code, killer]) => (code === 0 ? undefined : `ended with ${killer ?? `exit code ${code}`}`),
    (error: unknown) => `could not run (${toError(error).message})`,
  );
  async function requireSuccess(): Promise<void> {
    const how = await failure;
    if (how)
      throw new CohortSyncError('SourceUnreadable', `The command ${how}, so its output was not loaded.`);
  }
  /** A failure comes before the end of the output, and so is not mistaken for a file that is cut off. */
  async function* read(): Chunks {
    awaitOutput();
    for await (const chunk of addAbortSignal(signal, child.stdout)) {
      // The time that Redis takes over a chunk is not the command's.
      clearTimeout(timer);
      yield chunk;
      awaitOutput();
    }
    await requireSuccess();
  }

  try {
    const output = { name: "the command's output", size: undefined, read };
    const { rows, emptyRows, notes } = await readParts([output], source, context);
    await requireSuccess();
    return { kind: 'read', rows, emptyRows, notes, origin: { source: identityOf(source) } };
  } catch (error) {
    const wasSilent = silent.signal.aborted;
    child.stdout.destroy();
    child.unref();
    if (child.pid) await endProcesses(child.pid, wasSilent ? SIGNALS : SIGNALS.slice(1));
    if (!wasSilent) throw error;
    throw new CohortSyncError(
      'SourceUnreadable',
      `The command printed nothing for ${seconds} s, so it was stopped. If it is only slow, raise --source-timeout, or sourceTimeout in the config.`,
    );
  } finally {
    clearTimeout(timer);
  }
}

/** Sends a group each signal in turn, for as long as it has processes. */
async function endProcesses(group: number, signals: readonly NodeJS.Signals[]): Promise<void> {
  try {
    for (const signal of signals) {
      process.kill(-group, signal);
      for (let waited = 0; signal !== 'SIGKILL' && waited < GRACE_MS; waited += LOOK_MS) {
        await sleep(LOOK_MS);
        process.kill(-group, 0);
      }
    }
  } catch {
    // They have all ended.
  }
}

/** The name of a held command's program. The rest of its line may hold a password, and so may a quoted start. */
export function programOf(location: string): string {
  const start = /^\s*(?:\w+=[\w.:/@-]*\s+)*([\w./-]+)(?:\s|$)/.exec(held.get(location)?.line ?? '');
  return start ? `the output of ${start[1]!.split('/').at(-1)}` : "a command's output";
}
