import { Stack } from 'aws-cdk-lib';
import { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { type CfnStateMachine, StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { STEP_NAMES } from '../../../contract/steps.js';
import { BRIEFLY } from './retries.js';
import { type StepFunctions, Workflow } from './workflow.js';

/** The workflow as States Language, with placeholder ARNs. The build saves it for the command to run. */
export function localDefinition(): string {
  const stack = new Stack();
  const functions = Object.fromEntries(
    STEP_NAMES.map((step) => [
      step,
      LambdaFunction.fromFunctionArn(stack, step, `arn:aws:lambda:us-east-1:000000000000:function:${step}`),
    ]),
  ) as StepFunctions;
  const machine = new StateMachine(stack, 'Refresh', {
    // Somebody is waiting for the command, so it does not sit out Redis's maintenance.
    definitionBody: new Workflow(stack, 'Workflow', functions, undefined, BRIEFLY).definition,
  });
  return stack.resolve((machine.node.defaultChild as CfnStateMachine).definitionString);
}
