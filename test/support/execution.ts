import { randomUUID } from 'node:crypto';
import type { Request } from '../../lib/contract/request.js';
import type { Result } from '../../lib/contract/result.js';
import type { TaskName } from '../../lib/contract/steps.js';
import { execute, localTask } from '../../lib/surfaces/local/execution.js';
import type { LocalOptions } from '../../lib/surfaces/local/host.js';
import type { Task } from '../../lib/surfaces/local/interpreter.js';

const PAUSE_MS = 20;

export interface Call {
  readonly step: TaskName;
  readonly payload: unknown;
  /** Runs the real handler. It can be called late or twice, as Lambda may. */
  readonly invoke: (options?: Partial<LocalOptions>) => Promise<unknown>;
}

export interface AttemptOptions extends Partial<LocalOptions> {
  /** Stands between the state machine and each handler. An error that it throws fails the state. */
  readonly around?: (call: Call) => Promise<unknown>;
}

/** An execution as Step Functions runs it: nothing cleans up after a failure, and it can be redriven. */
export class TestExecution {
  readonly id = randomUUID();
  /** Every invocation that was not answered from history. */
  readonly calls: Call[] = [];
  readonly #request: Request;
  readonly #startedAt: number;
  readonly #local: LocalOptions;
  readonly #history = new Map<string, unknown[]>();
  #attempts = 0;

  constructor(request: Request, startedAt: number, local: LocalOptions) {
    this.#request = request;
    this.#startedAt = startedAt;
    this.#local = local;
  }

  /** Any run after the first is a redrive: states that succeeded keep their output, and the rest run. */
  run({ around = (call) => call.invoke(), signal, ...local }: AttemptOptions = {}): Promise<Result> {
    const replay = structuredClone(this.#history);
    const task: Task = async (step, payload, ended) => {
      const key = JSON.stringify([step, { ...(payload as object), execution: undefined }]);
      const recorded = replay.get(key)?.shift();
      if (recorded) return recorded;

      const invoke: Call['invoke'] = (options = {}) =>
        localTask({ ...this.#local, ...local, ...options })(step, payload, options.signal ?? ended);
      const call = { step, payload, invoke };
      this.calls.push(call);
      const output = await around(call);
      if (!ended.aborted) this.#history.set(key, [...(this.#history.get(key) ?? []), output]);
      return output;
    };
    const execution = {
      id: this.id,
      request: this.#request,
      startedAt: this.#startedAt,
      redrives: this.#attempts++,
    };
    return execute(execution, task, { signal, pauseMs: PAUSE_MS });
  }
}

/** Fails the execution for good just before, or just after, the first invocation of a step. */
export function crash(when: 'before' | 'after', step: TaskName): AttemptOptions {
  return {
    around: async (call) => {
      if (call.step !== step) return call.invoke();
      if (when === 'after') await call.invoke();
      throw new Error(`Crashed ${when} ${step}`);
    },
  };
}
