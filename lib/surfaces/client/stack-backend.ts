import type { ConfiguredCohort } from '../../contract/configuration.js';
import { isError } from '../../contract/errors.js';
import { isFormula } from '../../contract/formula.js';
import { describeHold, type Result } from '../../contract/result.js';
import type { ChangeBatch, Since } from '../../history/schema.js';
import type { AdminCall, AdminReplies } from '../lambda/schema.js';
import type { Deployment } from '../remote/deployment.js';
import type { Execution, ExecutionFilter, ExecutionList } from '../remote/executions.js';
import type { Backend } from './backend.js';
import { requireDeployable, requireDeployableSecret } from './members.js';
import type { CallOptions } from './options.js';
import type { Phase } from './progress.js';

/** Step Functions reports one start time in two ways, which it may round differently. */
const SAME_START_MS = 2;

const KEEP_FOUND_MS = 60_000;

/** CloudFormation allows few calls a second, so the calls of one client share what it last said. */
export interface LastFound {
  deployment?: Deployment;
  until: number;
}

export interface StackBackend extends Backend {
  cohorts(): Promise<ConfiguredCohort[]>;
  executions(filter: ExecutionFilter): Promise<ExecutionList>;
  identity: Deployment['identity'];
  /** Replays an execution, named as `executions` names it or by its ARN, to its end. */
  redrive(execution: string): Promise<Result>;
}

/** Acts on a deployment, from anywhere that can reach AWS. The SDK is loaded only when it is used. */
export function stackBackend(
  stack: string,
  { signal, onExecution, onProgress, hashKey }: CallOptions,
  lastFound: LastFound,
): StackBackend {
  requireDeployableSecret(hashKey);
  let found: Promise<Deployment> | undefined;
  const deployment = (): Promise<Deployment> => (found ??= find());
  const admin = async <Call extends AdminCall>(call: Call): Promise<AdminReplies[Call['operation']]> =>
    (await deployment()).admin.call({ ...call, hashKey });

  async function find(): Promise<Deployment> {
    const { findDeployment } = await import('../remote/deployment.js');
    // What is found with a signal obeys that signal, so no other call can use it.
    if (signal) return findDeployment(stack, signal);
    if (lastFound.until <= performance.now()) {
      lastFound.deployment = await findDeployment(stack);
      lastFound.until = performance.now() + KEEP_FOUND_MS;
    }
    return lastFound.deployment!;
  }

  async function showProgress({ cohort, startedAt }: Execution): Promise<void> {
    if (!onProgress || cohort === undefined) return;
    // Progress is a courtesy, and the execution goes on without it.
    const [status] = await admin({ operation: 'status', cohort }).catch(() => []);
    if (!status?.running) return;
    const { since, phase, percent } = status.running;
    const isOurs = Math.abs(Date.parse(since) - Date.parse(startedAt)) <= SAME_START_MS;
    const { waitingFor } = status;
    onProgress({
      cohort,
      waitingFor,
      ...(isOurs ? { phase: phase as Phase, percent } : { phase: 'queued' }),
    });
  }

  async function follow(execution: Execution): Promise<Result> {
    onExecution?.(execution.link);
    try {
      return await (await deployment()).executions.resultOf(execution, () => showProgress(execution));
    } catch (error) {
      if (!isError(error, 'VersionHeld')) throw error;
      // A failed execution keeps only its message. The record has the figures, until the next request.
      const [status] = await admin({ operation: 'status', cohort: execution.cohort }).catch(() => []);
      if (status?.held && describeHold(status.held) === error.message) return status.held;
      throw error;
    }
  }

  async function* members(cohort: string): AsyncIterable<string[]> {
    let from: string | undefined;
    do {
      const { ids, next } = await admin({ operation: 'members', cohort, from });
      if (ids.length > 0) yield ids;
      from = next;
    } while (from);
  }

  async function* changes(cohort: string, since: Since | undefined): AsyncIterable<ChangeBatch> {
    let page: string | undefined;
    do {
      const { next, ...batch } = await admin({ operation: 'changes', cohort, since, page });
      yield batch;
      page = next;
    } while (page);
  }

  return {
    run: async (request) => {
      requireDeployableSecret(request.hashKey);
      if (request.source && !isFormula(request.source)) requireDeployable(request.source);
      return follow(await (await deployment()).executions.start(request));
    },
    redrive: async (name) => follow(await (await deployment()).executions.redrive(name)),
    executions: async (filter) => (await deployment()).executions.list(filter),
    cohorts: async () => {
      const { configuredCohorts } = await import('../remote/doctor.js');
      return configuredCohorts((await deployment()).executions.stateMachineArn);
    },
    // The call that follows reports a deployment that cannot be found.
    identity: () =>
      deployment().then(
        ({ identity }) => identity(),
        () => undefined,
      ),
    admin,
    members,
    changes,
  };
}
