import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { HandlerGone, type MessageHandler } from '../../consumers/message.js';
import { unlessAborted } from '../../consumers/timing.js';
import { quoted } from '../../contract/errors.js';

/** Between SIGTERM and SIGKILL. */
const GRACE_MS = 1000;

/**
 * Gives each message to a shell command. At `cutOff`, the commands that still run are ended, with all that they
 * have started. Their messages count as neither handled nor failed.
 */
export function shellHandler(
  command: string,
  cutOff: AbortSignal,
  warn: (line: string) => void,
): MessageHandler {
  return async ({ id, bytes }) => {
    if (cutOff.aborted) throw new HandlerGone('The drain time is over.');
    const child = spawn(command, {
      shell: true,
      stdio: ['pipe', 'inherit', 'inherit'],
      env: { ...process.env, COHORT_SYNC_MESSAGE_ID: id },
      // In a process group of its own, Ctrl-C does not reach it, and one signal reaches all its children.
      detached: true,
    });
    // A command may end without reading its input.
    child.stdin?.on('error', () => {}).end(bytes);
    const ended = await unlessAborted(cutOff, once(child, 'close'));
    if (!ended) {
      warn(
        `The command for message ${quoted(id)} is still running after the drain time, and is being ended.`,
      );
      if (child.pid !== undefined) await endProcessGroup(child.pid);
      child.unref();
      throw new HandlerGone('The drain time is over.');
    }
    const [exitCode, signal] = ended;
    if (exitCode !== 0) throw new Error(`The command ended with ${signal ?? `exit code ${exitCode}`}.`);
  };
}

/** It waits out the grace even if the shell ends at once, because the shell's children may not have. */
async function endProcessGroup(leader: number): Promise<void> {
  const send = (signal: NodeJS.Signals): void => {
    try {
      process.kill(-leader, signal);
    } catch {
      // No process is left in the group that we may signal.
    }
  };
  send('SIGTERM');
  await sleep(GRACE_MS);
  send('SIGKILL');
}
