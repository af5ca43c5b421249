import { createHash } from 'node:crypto';
import { Duration, Token } from 'aws-cdk-lib';
import type { Alarm, Metric, MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import type { ScheduleExpression } from 'aws-cdk-lib/aws-scheduler';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import * as z from 'zod';
import { triggerObjectSchema } from '../../../config/aws.js';
import { scheduleSchema } from '../../../config/schedule.js';
import { staleAfterOf } from '../../../config/stale-after.js';
import { quoted } from '../../../contract/errors.js';
import { executionName } from '../../../contract/execution-names.js';
import type { Formula } from '../../../contract/formula.js';
import { labelsSchema } from '../../../contract/labels.js';
import type { MetricName } from '../../../contract/metrics.js';
import { cohortIdSchema, groupTypeSchema } from '../../../contract/names.js';
import type { Action, Request } from '../../../contract/request.js';
import { type SettingOverrides, settingOverridesSchema } from '../../../contract/settings.js';
import { secondsIn } from '../../../contract/spans.js';
import { LONGEST_STALE_SECONDS } from '../../../contract/staleness.js';
import type { Monitoring } from '../monitoring.js';
import type { SourceOptions } from './source-access.js';
import type { TriggerObjects } from './trigger-objects.js';
import type { Start, Triggers } from './triggers.js';

/** An alarm's shortest period. */
export const SHORTEST_STALE_SECONDS: number = secondsIn('5 minutes');

export interface CohortOptions extends Omit<SourceOptions, 'source'>, SettingOverrides {
  /** Where its members come from, as for `allowSource`, or a formula over other cohorts. */
  readonly source: SourceOptions['source'] | Formula;
  /**
   * Whom to ask about it. `status` and events show it.
   * @default - none
   */
  readonly owner?: string | undefined;
  /**
   * What it is for. `status` and events show it.
   * @default - none
   */
  readonly description?: string | undefined;
  /**
   * What the cohort's ids identify. To change it, delete the cohort first.
   * @default - the cohort's own, or `User` for a new one
   */
  readonly groupType?: string | undefined;
  /**
   * When to refresh it.
   * @default - only by hand, or on `marker`
   */
  readonly schedule?: ScheduleExpression | undefined;
  /**
   * Refreshes it when this object arrives, such as `s3://exports/beta/_SUCCESS`. In the key, `*` stands for
   * any text. The bucket must send its notifications to EventBridge.
   * @default - none
   */
  readonly marker?: string | undefined;
  /**
   * An alarm rings when no refresh has succeeded for this long, up to seven days. False is no alarm.
   * @default - three ticks of a rate, a cron's longest gap and up to two hours, 26 hours with only `marker`,
   * otherwise no alarm
   */
  readonly staleAfter?: Duration | false | undefined;
  /**
   * When to compare the index with the live version, or false for never.
   * @default - weekly, in one pass over the index with all such cohorts
   */
  readonly verify?: ScheduleExpression | false | undefined;
}

/** What is checked of `CohortOptions`, besides the source. */
export const cohortOptionsSchema: z.ZodType = labelsSchema.extend({
  id: cohortIdSchema,
  groupType: groupTypeSchema.optional(),
  marker: triggerObjectSchema.optional(),
  schedule: scheduleSchema.optional(),
  verify: scheduleSchema.optional(),
  staleAfter: z
    .number()
    .min(SHORTEST_STALE_SECONDS, 'must be at least 5 minutes')
    .max(LONGEST_STALE_SECONDS, 'must be at most 7 days')
    .optional(),
  settings: settingOverridesSchema,
});

/** What all cohorts of a deployment share. */
export interface CohortServices {
  readonly stateMachine: IStateMachine;
  readonly triggers: Triggers;
  readonly triggerObjects: TriggerObjects;
  readonly monitoring: Monitoring;
}

interface CohortProps extends CohortServices {
  readonly cohortId: string;
  readonly options: CohortOptions;
}

/** A configured cohort's triggers and its alarm. `CohortSync.addCohort` makes one. */
export class Cohort extends Construct {
  readonly cohortId: string;
  readonly staleAlarm: Alarm | undefined;
  readonly #monitoring: Monitoring;

  constructor(
    scope: Construct,
    { cohortId, options, stateMachine, triggers, triggerObjects, monitoring }: CohortProps,
  ) {
    // Logical ids keep only letters and digits, and a path cannot hold a slash.
    super(scope, `${cohortId.replace(/\W/g, '').slice(0, 40)}-${hashOf(cohortId).toString('hex', 0, 4)}`);
    this.cohortId = cohortId;
    this.#monitoring = monitoring;

    const { schedule, marker, verify } = options;
    const start = (action: Action): Start => ({
      stateMachine,
      input: { cohort: cohortId, action, automatic: true } satisfies Request,
      name: (id) => executionName({ cohort: cohortId, action }, id),
      description: `cohort-sync: ${action} ${cohortId}`,
    });
    if (schedule) triggers.onSchedule(this, 'Sync', schedule, start('sync'));
    if (marker) triggerObjects.add(cohortId, marker);
    if (verify) triggers.onSchedule(this, 'Verify', verify, start('verify'));

    const seconds = staleSecondsOf(options);
    if (!seconds) return;
    const staleAfter = Duration.seconds(seconds);
    this.staleAlarm = monitoring.alarmOnSilence(
      this,
      'Stale',
      this.metric('Refreshed'),
      staleAfter,
      `Cohort ${quoted(cohortId)} has had no successful refresh for ${staleAfter.toHumanString()}. ` +
        '`cohort-sync status` says whether it is failing, held or paused.',
    );
  }

  /** One of the product's metrics, for this cohort. */
  metric(name: MetricName, options?: MetricOptions): Metric {
    return this.#monitoring.metric(name, this.cohortId, options);
  }
}

/** In seconds, or false for never. */
export function staleSecondsOf({ schedule, marker, staleAfter }: CohortOptions): number | false | undefined {
  const given = staleAfter ? staleAfter.toSeconds() : staleAfter;
  return staleAfterOf({ schedule: schedule?.expressionString, marker, staleAfter: given });
}

/** Its text, if it is a cron that is known at synth. CDK checks a rate itself, and no cron. */
export function cronTextOf(schedule: ScheduleExpression | false | undefined): string | undefined {
  const text = schedule ? schedule.expressionString : '';
  return text.startsWith('cron') && !Token.isUnresolved(text) ? text : undefined;
}

function hashOf(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
