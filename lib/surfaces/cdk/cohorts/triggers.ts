import { Duration, Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import { Schedule, type ScheduleExpression, ScheduleTargetInput } from 'aws-cdk-lib/aws-scheduler';
import { StepFunctionsStartExecution } from 'aws-cdk-lib/aws-scheduler-targets';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';

/** A refresh reads its source as it is when it runs, so a late trigger adds nothing to the next one. */
export const MAX_AGE: Duration = Duration.hours(1);

export interface Start {
  readonly stateMachine: IStateMachine;
  readonly input: object;
  readonly description: string;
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
  }

  onSchedule(scope: Construct, id: string, schedule: ScheduleExpression, start: Start): Schedule {
    const target = new StepFunctionsStartExecution(start.stateMachine, {
      input: ScheduleTargetInput.fromObject(start.input),
      role: this.#role,
      deadLetterQueue: this.deadLetterQueue,
      maxEventAge: MAX_AGE,
    });
    const created = new Schedule(scope, id, { schedule, target, description: start.description });
    // A rate's first tick comes as soon as the schedule exists.
    created.node.addDependency(this.#role);
    return created;
  }
}
