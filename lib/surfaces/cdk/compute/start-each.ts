import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { StepFunctionsStartExecution } from 'aws-cdk-lib/aws-stepfunctions-tasks';
import type { Construct } from 'constructs';
import type { Action, Request } from '../../../contract/request.js';

interface StartEachProps {
  readonly refresh: sfn.IStateMachine;
  readonly action: Action;
  readonly keepContent?: boolean;
  /** Of a list of cohort ids. */
  readonly itemsPath: string;
  readonly taskName: string;
}

/** Starts an automatic request for each cohort. A function could not, without an endpoint in the VPC. */
export function startEach(scope: Construct, name: string, props: StartEachProps): sfn.Map {
  const { refresh, action, keepContent, itemsPath, taskName } = props;
  const request: Request = { cohort: sfn.JsonPath.stringAt('$'), action, keepContent, automatic: true };
  const start = new StepFunctionsStartExecution(scope, taskName, {
    stateMachine: refresh,
    input: sfn.TaskInput.fromObject(request),
    // The Map gathers every item's output before it discards them, within one payload's limit.
    resultPath: sfn.JsonPath.DISCARD,
  }).addRetry({ errors: [sfn.Errors.TASKS_FAILED], jitterStrategy: sfn.JitterType.FULL });
  return new sfn.Map(scope, name, {
    itemsPath,
    maxConcurrency: 1,
    resultPath: sfn.JsonPath.DISCARD,
  }).itemProcessor(start);
}
