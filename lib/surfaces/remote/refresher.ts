import type { Refresher } from '../../contract/channels.js';
import { isError } from '../../contract/errors.js';
import { Executions } from './executions.js';

/** Refreshes on a deployment. The run names the execution, so a listener that takes over finds the same one. */
export function refresherOf(stateMachineArn: string): Refresher {
  return {
    refresh: async (cohort, run, signal) => {
      const executions = new Executions(stateMachineArn, signal);
      return executions.resultOf(await executions.start({ cohort, automatic: true }, run), async () => {});
    },
    // Only the failure of a call to AWS has a cause. That of an execution is the deployment's to report.
    isPassing: (error) => isError(error, 'DeploymentFailed') && error.cause !== undefined,
  };
}
