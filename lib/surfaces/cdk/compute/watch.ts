import { Duration, Lazy } from 'aws-cdk-lib';
import { Role } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { Schedule, ScheduleExpression, ScheduleTargetInput } from 'aws-cdk-lib/aws-scheduler';
import { LambdaInvoke } from 'aws-cdk-lib/aws-scheduler-targets';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import type { ConfiguredCohort } from '../../../contract/configuration.js';
import type { SettingOverrides } from '../../../contract/settings.js';
import { environmentOf } from '../../../contract/settings.js';
import { schedulerOf } from '../cohorts/triggers.js';
import type { Functions } from './functions.js';

/** At least twice in an alarm's period, so that a late tick leaves none empty. */
const EVERY = Duration.minutes(2);

interface WatchProps {
  readonly functions: Functions;
  readonly deadLetterQueue: IQueue;
  /** Called at synthesis, when all have been added. */
  readonly cohorts: () => readonly ConfiguredCohort[];
  readonly settings: SettingOverrides;
}

/** Reports the figures that the alarms on Redis and on silence need, and stores the cohorts' definitions. */
export class Watch extends Construct {
  readonly function: IFunction;

  constructor(scope: Construct, id: string, { functions, deadLetterQueue, cohorts, settings }: WatchProps) {
    super(scope, id);
    this.function = functions.connected('Watch', 'write', {
      memorySize: 256,
      environment: environmentOf(settings),
      timeout: Duration.minutes(1),
      retryAttempts: 0,
    });
    const role = new Role(this, 'Role', { assumedBy: schedulerOf(this) });
    const input = ScheduleTargetInput.fromObject({ cohorts: Lazy.any({ produce: cohorts }) });
    new Schedule(this, 'Schedule', {
      schedule: ScheduleExpression.rate(EVERY),
      target: new LambdaInvoke(this.function, { input, role, deadLetterQueue, maxEventAge: EVERY }),
      description: 'cohort-sync: reports figures for the alarms',
    }).node.addDependency(role);
  }
}
