import { Duration } from 'aws-cdk-lib';
import { Rule } from 'aws-cdk-lib/aws-events';
import { SfnStateMachine } from 'aws-cdk-lib/aws-events-targets';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { EXECUTION_TIMEOUT_HOURS } from '../../../contract/deployment.js';
import { EVENT_SOURCE, EVENT_TYPES } from '../../../contract/events.js';
import type { AdminCall } from '../../lambda/schema.js';
import type { Triggers } from '../cohorts/triggers.js';
import { unretriedTask } from './retries.js';
import { startEach } from './start-each.js';

interface FollowerProps {
  readonly admin: IFunction;
  readonly refresh: sfn.IStateMachine;
  readonly triggers: Triggers;
}

/** After each promotion, has the computed cohorts follow that are behind. The keeper and GC find any that it misses. */
export class Follower extends Construct {
  constructor(scope: Construct, id: string, { admin, refresh, triggers }: FollowerProps) {
    super(scope, id);
    const call: AdminCall = { operation: 'behind' };
    const find = unretriedTask(this, 'Find', admin, sfn.TaskInput.fromObject(call));
    const follow = startEach(this, 'Each cohort that is behind', {
      refresh,
      action: 'reconcile',
      itemsPath: '$.due',
      taskName: 'Follow',
    });
    const stateMachine = new sfn.StateMachine(this, 'StateMachine', {
      definitionBody: sfn.DefinitionBody.fromChainable(find.next(follow)),
      timeout: Duration.hours(EXECUTION_TIMEOUT_HOURS),
    });
    new Rule(this, 'Promotions', {
      eventPattern: {
        source: [EVENT_SOURCE],
        detailType: [EVENT_TYPES.promoted],
        resources: [refresh.stateMachineArn],
      },
      targets: [new SfnStateMachine(stateMachine, { deadLetterQueue: triggers.deadLettersOfRules })],
    });
  }
}
