import { commitHandler } from '../../../functions/commit.js';
import { diffHandler } from '../../../functions/diff.js';
import { ingestHandler } from '../../../functions/ingest.js';
import { planHandler } from '../../../functions/plan.js';
import { promoteHandler } from '../../../functions/promote.js';
import { snapshotHandler } from '../../../functions/snapshot.js';
import type { Request } from '../../contract/request.js';
import { type Result, resultSchema } from '../../contract/result.js';
import type { TaskName } from '../../contract/steps.js';
import type { Handler } from '../lambda/handler.js';
import type { HandlerHost } from '../lambda/host.js';
import { type LocalOptions, localHost, newInvocation } from './host.js';
import { type InterpreterOptions, interpret, type Task } from './interpreter.js';

const HANDLERS: Readonly<Record<TaskName, (host: HandlerHost) => Handler>> = {
  Plan: planHandler,
  Ingest: ingestHandler,
  ReadShare: ingestHandler,
  Merge: ingestHandler,
  Snapshot: snapshotHandler,
  Commit: commitHandler,
  Diff: diffHandler,
  Promote: promoteHandler,
};

/** What Step Functions knows of an execution. */
export interface LocalExecution {
  readonly id: string;
  readonly request: Request;
  readonly startedAt: number;
  readonly redrives?: number;
}

/** Invokes the real handlers in this process. */
export function localTask(options: LocalOptions): Task {
  return (step, payload, signal) =>
    HANDLERS[step](localHost({ ...options, signal }))(payload, newInvocation(options));
}

/** One execution of the state machine, with nothing before or after it, as on AWS. */
export async function execute(
  execution: LocalExecution,
  task: Task,
  options: InterpreterOptions = {},
): Promise<Result> {
  // The interpreter would give this machine's time as the start, and no id.
  const context = {
    Id: execution.id,
    Input: execution.request,
    StartTime: new Date(execution.startedAt).toISOString(),
    RedriveCount: execution.redrives ?? 0,
  };
  const withContext: Task = (step, payload, signal) =>
    task(step, step === 'Plan' ? { ...(payload as object), execution: context } : payload, signal);
  return resultSchema.parse(await interpret(execution.request, withContext, options));
}
