import { setMaxListeners } from 'node:events';
import { createRequire } from 'node:module';
import {
  ExecutionError,
  type RunOptions,
  StateMachine,
  type StateMachineDefinition,
} from 'aws-local-stepfunctions';
import { CohortSyncError } from '../../contract/errors.js';
import { TASK_NAMES, type TaskName } from '../../contract/steps.js';

const PAYLOAD_LIMIT_BYTES = 256 * 1024;

type Handlers = NonNullable<NonNullable<RunOptions['overrides']>['taskResourceLocalHandlers']>;
type Json = Parameters<StateMachine['run']>[0];

/** Runs a task. Its signal aborts when the execution ends. */
export type Task = (step: TaskName, payload: unknown, signal: AbortSignal) => Promise<unknown>;

export interface InterpreterOptions {
  readonly signal?: AbortSignal | undefined;
  /** Replaces the length of every Wait and every pause before a retry. */
  readonly pauseMs?: number | undefined;
}

// The interpreter needs this, and Node 20 lacks it.
(Promise as { withResolvers?: unknown }).withResolvers ??= () => {
  const settlers = {};
  const promise = new Promise((resolve, reject) => Object.assign(settlers, { resolve, reject }));
  return { promise, ...settlers };
};

/** Runs the synthesised definition. When it settles, no task is still running. */
export async function interpret(
  input: unknown,
  task: Task,
  { signal, pauseMs }: InterpreterOptions,
): Promise<unknown> {
  signal?.throwIfAborted();
  const ended = new AbortController();
  setMaxListeners(0, ended.signal);
  const running = new Set<Promise<unknown>>();

  const handler =
    (step: TaskName) =>
    async (payload: Json): Promise<Json> => {
      // The interpreter still starts a Map's queued items after a failure.
      if (ended.signal.aborted) throw new Error('The execution has ended.');
      const output = task(step, overTheWire(payload), ended.signal);
      running.add(output);
      return overTheWire(await output.finally(() => running.delete(output)));
    };

  const definition: StateMachineDefinition = createRequire(import.meta.url)('#dist/workflow.asl.json');
  const pauses =
    pauseMs === undefined ? {} : Object.fromEntries([...TASK_NAMES, 'Wait'].map((state) => [state, pauseMs]));
  const execution = new StateMachine(definition, { validationOptions: { noValidate: true } }).run(
    overTheWire(input),
    {
      overrides: {
        taskResourceLocalHandlers: Object.fromEntries(
          TASK_NAMES.map((step) => [step, handler(step)]),
        ) as Handlers,
        waitTimeOverrides: pauses,
        retryIntervalOverrides: pauses,
      },
    },
  );

  signal?.addEventListener('abort', execution.abort);
  try {
    return await execution.result;
  } catch (error) {
    signal?.throwIfAborted();
    throw error instanceof ExecutionError ? error.cause : error;
  } finally {
    signal?.removeEventListener('abort', execution.abort);
    ended.abort(signal?.reason ?? new CohortSyncError('Interrupted', 'The execution has ended.'));
    await Promise.allSettled(running);
  }
}

/** What Step Functions does to a payload, and the interpreter does not. */
function overTheWire(payload: unknown): Json {
  const text = JSON.stringify(payload);
  if (Buffer.byteLength(text) > PAYLOAD_LIMIT_BYTES) {
    throw new CohortSyncError(
      'InvalidRequest',
      'A payload is larger than the 256 KiB that Step Functions allows.',
    );
  }
  return JSON.parse(text);
}
