#!/usr/bin/env node
import { setFlagsFromString } from 'node:v8';
import { CommanderError } from 'commander';
import { CohortSyncError } from '../../contract/errors.js';
import { exitCodeOfError, FAILED } from './exit-codes.js';
import { onOutputLost } from './interrupt.js';
import { createProgram } from './program.js';
import { guardConsole } from './terminal.js';

guardConsole();

// On a machine with much memory, V8 would let garbage take three times as much as the data in use. A short command
// is quicker without this, as a changed flag makes Node compile its own modules again.
setTimeout(() => setFlagsFromString('--heap-growing-percent=80'), 1000).unref();

process.stdout.once('error', (error: NodeJS.ErrnoException) => {
  // A closed pipe is no failure: a reader such as `head` has all it wants.
  if (error.code === 'EPIPE') return;
  console.error(`error: The output is incomplete, because it cannot be written (${error.message}).`);
  process.exitCode = FAILED;
});
process.stdout.on('error', onOutputLost);
// Progress and logs that nobody reads are no reason to leave a refresh half done.
process.stderr.on('error', () => {});

try {
  await createProgram().parseAsync();
} catch (error) {
  process.exitCode = exitCodeOfError(error);
  // Commander has printed its own. Anything else that is not ours is a bug, and gets its stack.
  if (error instanceof CohortSyncError) console.error(`error: ${error.messageForTerminal()}`);
  else if (!(error instanceof CommanderError)) console.error(error);
}
