import { Duration } from 'aws-cdk-lib';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { ScheduleExpression } from 'aws-cdk-lib/aws-scheduler';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { EXECUTION_TIMEOUT_HOURS } from '../../../contract/deployment.js';
import type { GcRequest } from '../../../contract/gc.js';
import type { Triggers } from '../cohorts/triggers.js';
import { retryingTask } from './retries.js';
import { startEach } from './start-each.js';

interface UpkeepProps {
  readonly gc: IFunction;
  readonly refresh: sfn.IStateMachine;
  readonly triggers: Triggers;
}

/** GC on its schedules. */
export class Upkeep extends Construct {
  readonly stateMachine: sfn.StateMachine;

  constructor(scope: Construct, id: string, { gc, refresh, triggers }: UpkeepProps) {
    super(scope, id);
    const problem = '$.report.problems[0]';
    const ending = startEach(this, 'Each abandoned move', {
      refresh,
      action: 'reconcile',
      itemsPath: '$.report.restart',
      taskName: 'Restart',
    }).next(
      new sfn.Choice(this, 'Any problems')
        .when(
          sfn.Condition.isPresent(problem),
          new sfn.Fail(this, 'Cohorts left alone', { error: 'GcIncomplete', causePath: problem }),
        )
        .otherwise(new sfn.Succeed(this, 'Done', { outputPath: '$.report' })),
    );
    const pass = retryingTask(this, 'Gc', gc);
    pass.next(
      new sfn.Choice(this, 'After Gc')
        .when(sfn.Condition.booleanEquals('$.more', true), pass)
        .otherwise(ending),
    );

    this.stateMachine = new sfn.StateMachine(this, 'StateMachine', {
      definitionBody: sfn.DefinitionBody.fromChainable(pass),
      timeout: Duration.hours(EXECUTION_TIMEOUT_HOURS),
    });

    const schedule = (
      name: string,
      when: ScheduleExpression,
      input: GcRequest,
      description: string,
    ): void => {
      triggers.onSchedule(this, name, when, { stateMachine: this.stateMachine, input, description });
    };
    schedule('Often', ScheduleExpression.rate(Duration.minutes(15)), { deep: false }, 'Collects garbage');
    schedule(
      'Daily',
      ScheduleExpression.cron({ hour: '3', minute: '37' }),
      { deep: true, spareProxy: true },
      'Scans for lost buckets',
    );
  }
}
