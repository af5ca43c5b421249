import type { Request } from '../../contract/request.js';
import type { Result } from '../../contract/result.js';
import type { CohortClient } from '../client/client.js';
import { warningsOf } from './describe-notes.js';
import { describeResult } from './describe-result.js';
import { describeStatus } from './describe-status.js';
import { exitCodeOfOutcome } from './exit-codes.js';
import { interruptibly } from './interrupt.js';
import type { Session } from './session.js';

const LAST_LOOK_MS = 500;

/** Runs a request, prints its result and sets the exit code. */
export function submit(session: Session, request: Request): Promise<void> {
  return printResult(session, () => runInterruptibly(session, session.client(), request));
}

export async function printResult(session: Session, run: () => Promise<Result>): Promise<void> {
  const startedAt = performance.now();
  const result = await run().finally(() => session.progress.stop());
  const seconds = Math.round(performance.now() - startedAt) / 1000;
  const lines = describeResult(result, seconds);

  session.print({ ...result, seconds }, lines);
  if (result.outcome === 'held' && session.options.json) for (const line of lines) session.note(line);
  for (const warning of warningsOf(result, session.quotes)) session.warn(warning);
  process.exitCode = exitCodeOfOutcome(result.outcome);
}

/** After Ctrl-C, it says what state the cohort was left in. */
function runInterruptibly(session: Session, client: CohortClient, request: Request): Promise<Result> {
  return interruptibly(async (signal) => {
    try {
      return await client.run(request, { signal });
    } catch (error) {
      session.progress.stop();
      if (signal.aborted && !session.stack) {
        const status = await client
          .status(request.cohort, { signal: AbortSignal.timeout(LAST_LOOK_MS) })
          .catch(() => undefined);
        // The last error is this one, which is about to be printed.
        if (status) session.note(describeStatus({ ...status, lastError: undefined }).join('\n'));
      }
      throw error;
    }
  });
}
