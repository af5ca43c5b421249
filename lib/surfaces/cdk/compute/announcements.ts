import { Duration } from 'aws-cdk-lib';
import { EventBus, Rule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import type { Construct } from 'constructs';
import type { Functions } from './functions.js';

/** Has the end of each execution announced on the default event bus. */
export function announceEndings(
  scope: Construct,
  stateMachine: IStateMachine,
  functions: Functions,
  deadLetterQueue: IQueue,
): void {
  const announce = functions.detached('Announce', {
    memorySize: 256,
    timeout: Duration.minutes(1),
    deadLetterQueue,
  });
  EventBus.fromEventBusName(scope, 'Bus', 'default').grantPutEventsTo(announce);
  stateMachine.grantExecution(announce, 'states:GetExecutionHistory');

  new Rule(scope, 'Endings', {
    eventPattern: {
      source: ['aws.states'],
      detailType: ['Step Functions Execution Status Change'],
      detail: {
        stateMachineArn: [stateMachine.stateMachineArn],
        status: ['SUCCEEDED', 'FAILED', 'TIMED_OUT', 'ABORTED'],
      },
    },
    targets: [new LambdaFunction(announce, { deadLetterQueue })],
  });
}
