// Which errors a task retries, and for how long.
import { Duration } from 'aws-cdk-lib';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { LambdaInvoke } from 'aws-cdk-lib/aws-stepfunctions-tasks';
import type { Construct } from 'constructs';
import { type ErrorName, PASSING_ERRORS } from '../../../contract/errors.js';
import { STEP_TIMEOUT_SECONDS } from '../../../contract/steps.js';

const REDIS_FAULT: ErrorName = 'RedisUnavailable';
/** Lambda itself could not run the function, or not to its end. */
const LAMBDA_FAULTS = [
  'Lambda.ServiceException',
  'Lambda.AWSLambdaException',
  'Lambda.SdkClientException',
  'Lambda.ClientExecutionTimeoutException',
  'Lambda.TooManyRequestsException',
  // A function that has been idle for two weeks takes minutes to get its network interface back.
  'Lambda.ResourceNotReadyException',
  'Lambda.ResourceConflictException',
  'Lambda.ENINotReadyException',
  'Lambda.EC2ThrottledException',
];
/** These tend to repeat, and each attempt can take a quarter of an hour. */
const CRASHES = [
  'Lambda.Unknown',
  'Sandbox.Timedout',
  'Runtime.ExitError',
  'Runtime.OutOfMemory',
  sfn.Errors.TIMEOUT,
];

/** The pauses add up to about a minute and a half. */
export const BRIEFLY: sfn.RetryProps = {
  interval: Duration.seconds(1),
  backoffRate: 2,
  maxDelay: Duration.seconds(30),
  jitterStrategy: sfn.JitterType.FULL,
  maxAttempts: 10,
};

/**
 * Outlasts a replica's first sync, during which no write is confirmed, and resharding, during which the
 * index cannot be scanned. The pauses add up to 30 minutes, which jitter would leave to chance. Each is
 * shorter than the default lease, and they are few enough for the history of 40 workers.
 */
const THROUGH_MAINTENANCE: sfn.RetryProps = {
  ...BRIEFLY,
  maxDelay: Duration.seconds(45),
  jitterStrategy: sfn.JitterType.NONE,
  maxAttempts: 45,
};

/** Nothing catches what outlasts the retries: Redrive resumes only at a state that failed. */
export function retryingTask(
  scope: Construct,
  name: string,
  lambdaFunction: IFunction,
  payload?: sfn.TaskInput,
  redisRetry: sfn.RetryProps = THROUGH_MAINTENANCE,
): LambdaInvoke {
  const task = unretriedTask(scope, name, lambdaFunction, payload);
  task.addRetry({ ...redisRetry, errors: [REDIS_FAULT] });
  task.addRetry({ ...BRIEFLY, errors: PASSING_ERRORS.filter((error) => error !== REDIS_FAULT) });
  task.addRetry({ ...BRIEFLY, errors: LAMBDA_FAULTS, maxAttempts: 30 });
  task.addRetry({ ...BRIEFLY, errors: CRASHES, maxAttempts: 2 });
  return task;
}

export function unretriedTask(
  scope: Construct,
  name: string,
  lambdaFunction: IFunction,
  payload?: sfn.TaskInput,
): LambdaInvoke {
  return new LambdaInvoke(scope, name, {
    lambdaFunction,
    payload,
    payloadResponseOnly: true,
    retryOnServiceExceptions: false,
    taskTimeout: sfn.Timeout.duration(Duration.seconds(STEP_TIMEOUT_SECONDS + 60)),
  });
}
