// The product as a client reaches it, with one operation's faults on the way.
import { setTimeout as sleep } from 'node:timers/promises';
import { isError, PASSING_ERRORS } from '../../../../lib/contract/errors.js';
import { type GcReport, gcPassSchema } from '../../../../lib/contract/gc.js';
import type { Request } from '../../../../lib/contract/request.js';
import type { Result } from '../../../../lib/contract/result.js';
import type { SettingOverrides } from '../../../../lib/contract/settings.js';
import type { Run } from '../../../../lib/contract/steps.js';
import type { Backend } from '../../../../lib/surfaces/client/backend.js';
import { redisBackend } from '../../../../lib/surfaces/client/redis-backend.js';
import type { AdminCall, AdminReplies } from '../../../../lib/surfaces/lambda/schema.js';
import { runAdmin } from '../../../../lib/surfaces/local/run-admin.js';
import { TestExecution } from '../../../support/execution.js';
import { Crash, type Invoke, type Scene, sabotage } from '../saboteur.js';
import type { Fault, Step } from '../schedule.js';
import type { Stage } from '../stage.js';

const STEP_OF: Partial<Record<AdminCall['operation'], Step>> = {
  push: 'Push',
  changePins: 'Pin',
  erase: 'Erase',
  purge: 'Purge',
  gc: 'Gc',
};

export interface CallerOptions {
  readonly name: string;
  readonly stage: Stage;
  readonly scene: Scene;
  readonly faults: Set<Fault>;
  readonly settings: SettingOverrides;
  /** A failed execution is redriven unless this is set. */
  readonly abandons: boolean;
  /** Is told of each invocation of a step, with a way to repeat it. */
  readonly onStep: (step: Step, invoke: Invoke) => void;
}

export function isPassing(error: unknown): boolean {
  return error instanceof Crash || isError(error, ...PASSING_ERRORS);
}

export class Caller implements Backend {
  readonly members: Backend['members'];
  readonly changes: Backend['changes'];
  readonly #options: CallerOptions;

  constructor(options: CallerOptions) {
    this.#options = options;
    this.members = (cohort) => redisBackend(options.stage.plot.location, {}).members(cohort);
    this.changes = (cohort, since) => redisBackend(options.stage.plot.location, {}).changes(cohort, since);
  }

  /** Tries until it is answered, as a vendor does. */
  admin<Call extends AdminCall>(call: Call): Promise<AdminReplies[Call['operation']]> {
    const { name, stage, scene, faults, abandons } = this.#options;
    const invoke: Invoke = (wire) =>
      stage.invoke(`${name} ${call.operation}`, wire, (local) => runAdmin(call, local));
    const step = STEP_OF[call.operation] ?? call.operation;
    return this.insist(() => sabotage(step, faults, scene, invoke), abandons && step === 'Purge') as never;
  }

  run(request: Request): Promise<Result> {
    const { name, stage, scene, faults, settings, abandons, onStep } = this.#options;
    const execution = new TestExecution({ ...request, settings }, stage.startTime(), {
      location: stage.plot.location,
    });
    const attempt = (): Promise<Result> =>
      execution.run({
        signal: stage.signal,
        around: async ({ step, invoke }) => {
          const watched: Invoke = (wire) => stage.invoke(`${name} ${request.action} ${step}`, wire, invoke);
          onStep(step, watched);
          const output = await sabotage(step, faults, scene, watched);
          if (step === 'Plan' && (output as Run).next === 'Wait') await sleep(300);
          return output;
        },
      });
    return this.insist(attempt, abandons);
  }

  /** With the requests that it asks for. */
  async gc(deep: boolean): Promise<GcReport> {
    // So short a grace has GC take up abandoned work at once.
    let pass = gcPassSchema.parse({ deep, settings: { lease: 0.1 } });
    do pass = await this.admin({ operation: 'gc', pass });
    while (pass.more);
    for (const cohort of pass.report.restart) await this.run({ cohort, action: 'finish', automatic: true });
    return pass.report;
  }

  async insist<T>(attempt: () => Promise<T>, givesUp = false): Promise<T> {
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        this.#options.stage.signal.throwIfAborted();
        if (givesUp || !isPassing(error)) throw error;
      }
    }
  }
}
