import { type IResolvable } from 'aws-cdk-lib';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import type { LambdaInvoke } from 'aws-cdk-lib/aws-stepfunctions-tasks';
import { Construct } from 'constructs';
import { lambdaOf, type Next, type StepName, type TaskName } from '../../../contract/steps.js';
import { retryingTask } from './retries.js';

export type StepFunctions = Readonly<Record<StepName, IFunction>>;

/**
 * The one definition of a refresh, which runs on AWS and on this machine alike. Each step says in
 * `next` where to go, and whatever it did not expect leads back to Plan.
 */
export class Workflow extends Construct {
  readonly definition: sfn.DefinitionBody;

  /**
   * @param cohorts The deployment's `ConfiguredCohort`s, which would not fit in a function's environment.
   * @param redisRetry How a step waits for a Redis that is unavailable. The default is half an hour.
   */
  constructor(
    scope: Construct,
    id: string,
    functions: StepFunctions,
    cohorts?: IResolvable,
    redisRetry?: sfn.RetryProps,
  ) {
    super(scope, id);
    const task = (name: TaskName, payload?: sfn.TaskInput): LambdaInvoke =>
      retryingTask(this, name, functions[lambdaOf(name)], payload, redisRetry);

    const diff = task('Diff');
    const states = {
      Plan: task(
        'Plan',
        sfn.TaskInput.fromObject({
          'execution.$': '$$.Execution',
          'previous.$': '$',
          cohorts,
        }),
      ),
      Wait: new sfn.Wait(this, 'Wait', { time: sfn.WaitTime.secondsPath('$.waitSeconds') }),
      Ingest: task('Ingest'),
      ReadShare: new sfn.Map(this, 'Each share', {
        itemsPath: '$.shares',
        itemSelector: {
          'job.$': '$.job',
          'rounds.$': '$.rounds',
          'split.$': '$.split',
          'share.$': '$$.Map.Item.Value',
        },
        maxConcurrencyPath: '$.job.settings.concurrency',
        resultPath: sfn.JsonPath.DISCARD,
      }),
      Merge: task('Merge'),
      Snapshot: task('Snapshot'),
      Commit: task('Commit'),
      Diff: new sfn.Map(this, 'Each partition', {
        itemsPath: '$.move.partitions',
        itemSelector: { 'job.$': '$.job', 'move.$': '$.move.id', 'partition.$': '$$.Map.Item.Value' },
        maxConcurrencyPath: '$.job.settings.concurrency',
        resultPath: sfn.JsonPath.DISCARD,
      }),
      Promote: task('Promote'),
      Done: new sfn.Succeed(this, 'Done', { outputPath: '$.result' }),
    } satisfies Record<Next, sfn.State>;

    const route = (
      step: Exclude<TaskName, 'Diff' | 'ReadShare'>,
      ways: readonly Next[],
      otherwise: Next = 'Plan',
    ): void => {
      const choice = new sfn.Choice(this, `After ${step}`);
      for (const way of ways) choice.when(sfn.Condition.stringEquals('$.next', way), states[way]);
      states[step].next(choice.otherwise(states[otherwise]));
    };

    route('Plan', ['Ingest', 'Snapshot', 'Commit', 'Diff', 'Done'], 'Wait');
    states.Wait.next(states.Plan);
    route('Ingest', ['ReadShare', 'Snapshot', 'Commit', 'Done']);
    states.ReadShare.itemProcessor(task('ReadShare')).next(states.Merge);
    route('Merge', ['ReadShare', 'Snapshot', 'Commit', 'Done']);
    route('Snapshot', ['Snapshot', 'Commit']);
    route('Commit', ['Diff', 'Done']);
    states.Diff.itemProcessor(
      diff.next(
        new sfn.Choice(this, 'After Diff')
          .when(sfn.Condition.booleanEquals('$.more', true), diff)
          // The Map gathers every partition's output before it discards them, within one payload's limit.
          .otherwise(new sfn.Succeed(this, 'Partition done', { outputPath: '$.partition' })),
      ),
    ).next(states.Promote);
    route('Promote', ['Done']);

    this.definition = sfn.DefinitionBody.fromChainable(states.Plan);
  }
}
