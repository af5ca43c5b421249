import { Duration, Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import {
  ContextAttribute,
  type IScheduleTarget,
  Schedule,
  type ScheduleExpression,
  ScheduleTargetInput,
} from 'aws-cdk-lib/aws-scheduler';
import { StepFunctionsStartExecution, Universal } from 'aws-cdk-lib/aws-scheduler-targets';
import { type IQueue, Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';

/** A refresh reads its source as it is when it runs, so a late trigger adds nothing to the next one. */
export const MAX_AGE: Duration = Duration.hours(1);

export interface Start {
  readonly stateMachine: IStateMachine;
  readonly input: object;
  readonly description: string;
  /** The execution's name, given the id of the tick. By default it is a UUID. */
  readonly name?: (id: string) => string;
  /** How late a tick may be delivered. */
  readonly maxAge?: Duration;
}

/** EventBridge Scheduler, when it acts for this account. */
export function schedulerOf(scope: Construct): iam.ServicePrincipal {
  return new iam.ServicePrincipal('scheduler.amazonaws.com', {
    conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(scope).account } },
  });
}

/** Starts executions on schedules. What a schedule or a rule cannot deliver goes to one queue. */
export class Triggers extends Construct {
  readonly deadLetterQueue: Queue;
  /** The same queue, imported, because CDK would otherwise add a statement to its policy for each rule. */
  readonly deadLettersOfRules: IQueue;
  readonly #role: iam.Role;

  constructor(scope: Construct, id: string) {
    super(scope, id);
    const ourRules = Stack.of(this).formatArn({ service: 'events', resource: 'rule', resourceName: '*' });
    const rules = new iam.ServicePrincipal('events.amazonaws.com', {
      conditions: { ArnLike: { 'aws:SourceArn': ourRules } },
    });
    this.#role = new iam.Role(this, 'Role', {
      assumedBy: new iam.CompositePrincipal(schedulerOf(this), rules),
    });
    this.deadLetterQueue = new Queue(this, 'DeadLetters', {
      retentionPeriod: Duration.days(14),
      encryption: QueueEncryption.SQS_MANAGED,
      enforceSSL: true,
    });
    // One statement for all rules, since a queue's policy has room for only twenty.
    this.deadLetterQueue.grant(rules, 'sqs:SendMessage');
    this.deadLettersOfRules = Queue.fromQueueArn(this, 'DeadLettersOfRules', this.deadLetterQueue.queueArn);
  }

  onSchedule(scope: Construct, id: string, schedule: ScheduleExpression, start: Start): Schedule {
    const target = this.#targetOf(start);
    const created = new Schedule(scope, id, { schedule, target, description: start.description });
    // A rate's first tick comes as soon as the schedule exists.
    created.node.addDependency(this.#role);
    return created;
  }

  /** Only the universal target can name an execution. */
  #targetOf({ stateMachine, input, name, maxAge = MAX_AGE }: Start): IScheduleTarget {
    const delivery = { role: this.#role, deadLetterQueue: this.deadLetterQueue, maxEventAge: maxAge };
    if (!name)
      return new StepFunctionsStartExecution(stateMachine, {
        ...delivery,
        input: ScheduleTargetInput.fromObject(input),
      });
    const { stateMachineArn } = stateMachine;
    return new Universal({
      ...delivery,
      service: 'sfn',
      action: 'startExecution',
      input: ScheduleTargetInput.fromObject({
        StateMachineArn: stateMachineArn,
        Name: name(ContextAttribute.executionId),
        Input: JSON.stringify(input),
      }),
      policyStatements: [
        new iam.PolicyStatement({ actions: ['states:StartExecution'], resources: [stateMachineArn] }),
      ],
    });
  }
}
