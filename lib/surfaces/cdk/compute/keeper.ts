import { Duration } from 'aws-cdk-lib';
import { ScheduleExpression } from 'aws-cdk-lib/aws-scheduler';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { EXECUTION_TIMEOUT_HOURS } from '../../../contract/deployment.js';
import { environmentOf, type SettingOverrides } from '../../../contract/settings.js';
import type { Triggers } from '../cohorts/triggers.js';
import type { Functions } from './functions.js';
import { unretriedTask } from './retries.js';
import { startEach } from './start-each.js';

const EVERY = Duration.minutes(1);

interface KeeperProps {
  readonly functions: Functions;
  readonly refresh: sfn.IStateMachine;
  readonly triggers: Triggers;
  readonly settings: SettingOverrides;
  readonly memorySize: number;
}

/** Every minute, copies to the vault what it lacks, and gives Redis back what it has lost. */
export class Keeper extends Construct {
  readonly stateMachine: sfn.StateMachine;

  constructor(
    scope: Construct,
    id: string,
    { functions, refresh, triggers, settings, memorySize }: KeeperProps,
  ) {
    super(scope, id);
    const keep = functions.connected('Keep', 'write', { memorySize, environment: environmentOf(settings) });
    // The next tick is the retry. With retries of its own, an outage would pile up executions.
    const pass = unretriedTask(this, 'Keep', keep);
    const restoreMembers = startEach(this, 'Each cohort to restore', {
      refresh,
      action: 'reconcile',
      itemsPath: '$.restart',
      taskName: 'Restore',
    });
    pass.next(
      new sfn.Choice(this, 'After Keep')
        .when(sfn.Condition.booleanEquals('$.more', true), pass)
        .otherwise(restoreMembers),
    );

    this.stateMachine = new sfn.StateMachine(this, 'StateMachine', {
      definitionBody: sfn.DefinitionBody.fromChainable(pass),
      timeout: Duration.hours(EXECUTION_TIMEOUT_HOURS),
    });
    triggers.onSchedule(this, 'Schedule', ScheduleExpression.rate(EVERY), {
      stateMachine: this.stateMachine,
      input: {},
      description: 'Keeps the vault, and restores Redis from it',
      maxAge: EVERY,
    });
  }
}
