import { Duration } from 'aws-cdk-lib';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { ScheduleExpression } from 'aws-cdk-lib/aws-scheduler';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { AFTER_EXPIRY } from '../../../expiry/schema.js';
import type { AdminCall } from '../../lambda/schema.js';
import type { Triggers } from '../cohorts/triggers.js';
import { unretriedTask } from './retries.js';
import { startEach } from './start-each.js';

const EVERY = Duration.minutes(1);

interface ExpiryProps {
  readonly admin: IFunction;
  readonly refresh: sfn.IStateMachine;
  readonly triggers: Triggers;
}

/** Every minute, ends the pins that have expired. It is apart from the keeper, whose pass may be long or absent. */
export class Expiry extends Construct {
  readonly stateMachine: sfn.IStateMachine;

  constructor(scope: Construct, id: string, { admin, refresh, triggers }: ExpiryProps) {
    super(scope, id);
    const apply = startEach(this, 'Each cohort with expired pins', {
      ...AFTER_EXPIRY,
      refresh,
      itemsPath: '$.cohorts',
      taskName: 'Unpin',
    });
    this.stateMachine = new sfn.StateMachine(this, 'StateMachine', {
      // The next tick is the retry.
      definitionBody: sfn.DefinitionBody.fromChainable(unretriedTask(this, 'Expire', admin).next(apply)),
      timeout: Duration.minutes(15),
    });
    triggers.onSchedule(this, 'Schedule', ScheduleExpression.rate(EVERY), {
      stateMachine: this.stateMachine,
      input: { operation: 'expirePins' } satisfies AdminCall,
      description: 'Ends the pins that have expired',
      maxAge: EVERY,
    });
  }
}
