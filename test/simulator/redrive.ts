// The interpreter cannot redrive. So this records what each step gave, and a redrive replays that.
import { StateMachine } from 'aws-local-stepfunctions';
import type { Stage } from './stage.js';

type Handler = (payload: never) => unknown;

/** From now on, each process that runs a request can be redriven. */
export function recordExecutions(stage: Pick<Stage, 'current'>): void {
  // oxlint-disable-next-line typescript/unbound-method -- it is called with its own `this`
  const { run } = StateMachine.prototype;

  StateMachine.prototype.run = function (this: StateMachine, input, options) {
    // A Map runs each of its items as a state machine of its own.
    if ('_rootAbortSignal' in options!) return run.call(this, input, options);
    const handlers = Object.entries(options!.overrides!.taskResourceLocalHandlers!) as [string, Handler][];
    // A restore runs these before and after the request that the process is for.
    const { action, automatic } = input as { action?: string; automatic?: boolean };
    const isOwn = !(action === 'reconcile' && automatic);
    const outputs = new Map<string, unknown[]>();

    const attempt = (): ReturnType<typeof run> => {
      const process = stage.current!;
      const replay = structuredClone(outputs);
      let isRedriven = false;
      if (isOwn)
        process.redrive = () => {
          isRedriven = true;
          const redriver = stage.current!;
          return attempt().result.catch(({ cause }: Error) =>
            // The handlers are the original's. If that has failed meanwhile they refuse, and the redrive counts as killed.
            String(cause) === 'Error: The execution has ended.'
              ? new Promise(() => redriver.kill())
              : Promise.reject(cause),
          );
        };

      const recording = (step: string, handler: Handler) => async (payload: never) => {
        // Each attempt has a start time of its own.
        const key = JSON.stringify([step, { ...(payload as object), execution: undefined }]);
        const recorded = replay.get(key)?.shift();
        if (recorded) return recorded;
        process.state = step;
        const [ending] = await Promise.allSettled([isRedriven || handler(payload)]);
        // An invocation can outlive its execution, but no step follows it.
        if (isRedriven) return new Promise(() => process.kill());
        if (ending.status === 'rejected') throw ending.reason;
        outputs.set(key, [...(outputs.get(key) ?? []), structuredClone(ending.value)]);
        return ending.value;
      };
      const taskResourceLocalHandlers = Object.fromEntries(
        handlers.map(([step, handler]) => [step, recording(step, handler)]),
      ) as never;
      return run.call(this, input, { overrides: { ...options!.overrides, taskResourceLocalHandlers } });
    };

    if (isOwn) stage.current!.onRequest?.();
    return attempt();
  };
}
