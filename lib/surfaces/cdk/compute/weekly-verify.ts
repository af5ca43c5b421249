import { Duration, Lazy } from 'aws-cdk-lib';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { ScheduleExpression } from 'aws-cdk-lib/aws-scheduler';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { EXECUTION_TIMEOUT_HOURS } from '../../../contract/deployment.js';
import type { AdminCall } from '../../lambda/schema.js';
import type { Triggers } from '../cohorts/triggers.js';
import { retryingTask } from './retries.js';
import { startEach } from './start-each.js';

/** Away from the full hour, when most cohorts change. */
const WHEN = ScheduleExpression.cron({ weekDay: 'SUN', hour: '4', minute: '17' });

interface WeeklyVerifyProps {
  readonly admin: IFunction;
  readonly refresh: sfn.IStateMachine;
  readonly triggers: Triggers;
  /** Called at synthesis, when all have been added. */
  readonly cohorts: () => string[];
}

/** `verify --all` on a schedule: one pass over the index, and then a `verify` for each cohort in doubt. */
export class WeeklyVerify extends Construct {
  readonly stateMachine: sfn.StateMachine;

  constructor(scope: Construct, id: string, { admin, refresh, triggers, cohorts }: WeeklyVerifyProps) {
    super(scope, id);
    const operation: AdminCall['operation'] = 'verify';
    const pass = retryingTask(this, 'Pass', admin, sfn.TaskInput.fromObject({ operation, 'pass.$': '$' }));
    const settleDoubts = startEach(this, 'Each cohort in doubt', {
      refresh,
      action: 'verify',
      itemsPath: '$.doubtful',
      taskName: 'Verify',
    });
    pass.next(
      new sfn.Choice(this, 'After Pass')
        .when(sfn.Condition.booleanEquals('$.more', true), pass)
        .otherwise(settleDoubts),
    );

    this.stateMachine = new sfn.StateMachine(this, 'StateMachine', {
      definitionBody: sfn.DefinitionBody.fromChainable(pass),
      timeout: Duration.hours(EXECUTION_TIMEOUT_HOURS),
    });
    triggers.onSchedule(this, 'Schedule', WHEN, {
      stateMachine: this.stateMachine,
      input: { only: Lazy.any({ produce: cohorts }) },
      description: 'Verifies the cohorts that have no verify setting',
    });
  }
}
