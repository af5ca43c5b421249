import { Duration, Lazy } from 'aws-cdk-lib';
import { type ISecurityGroup, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { Role } from 'aws-cdk-lib/aws-iam';
import { Schedule, ScheduleExpression, ScheduleTargetInput } from 'aws-cdk-lib/aws-scheduler';
import { LambdaInvoke } from 'aws-cdk-lib/aws-scheduler-targets';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { schedulerOf } from '../cohorts/triggers.js';
import type { Network } from '../network.js';
import type { Functions } from './functions.js';

const EVERY = Duration.minutes(5);
/** More than two ticks, so that one listener can die and lose no request. */
const LIFE = Duration.minutes(11);

interface ListenerProps {
  readonly functions: Functions;
  readonly network: Network | undefined;
  readonly stateMachine: IStateMachine;
  readonly deadLetterQueue: IQueue;
  /** Called at synthesis, when all have been added. */
  readonly cohorts: () => string[];
}

/** Listens for refresh requests in Lambdas whose lives overlap. */
export class ListenerFunctions extends Construct {
  constructor(scope: Construct, id: string, props: ListenerProps) {
    super(scope, id);
    const { functions, network, stateMachine, deadLetterQueue } = props;
    const listen = functions.connected('Listen', 'write', {
      memorySize: 256,
      timeout: LIFE,
      // The next tick is the retry.
      retryAttempts: 0,
      maxEventAge: EVERY,
      securityGroups: network && [this.#wayToStepFunctions(network)],
    });
    stateMachine.grantStartExecution(listen);
    stateMachine.grantExecution(listen, 'states:DescribeExecution');

    const input = ScheduleTargetInput.fromObject({
      stateMachineArn: stateMachine.stateMachineArn,
      cohorts: Lazy.any({ produce: props.cohorts }),
    });
    const role = new Role(this, 'Role', { assumedBy: schedulerOf(this) });
    const schedule = new Schedule(this, 'Schedule', {
      schedule: ScheduleExpression.rate(EVERY),
      target: new LambdaInvoke(listen, { input, role, deadLetterQueue, maxEventAge: EVERY }),
      description: 'cohort-sync: starts the next listener',
    });
    // The first tick comes as soon as the schedule exists.
    schedule.node.addDependency(role);
  }

  #wayToStepFunctions(network: Network): ISecurityGroup {
    const group = new SecurityGroup(this, 'ToStepFunctions', { vpc: network.vpc, allowAllOutbound: false });
    network.allowStepFunctions(group);
    return group;
  }
}
