import { Duration, Stack } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { type ITopic, Topic } from 'aws-cdk-lib/aws-sns';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { cohortDimension, METRICS_NAMESPACE, type MetricName } from '../../contract/metrics.js';
import { INBOX_ALARM_SECONDS } from '../../pushes/schema.js';

const { ComparisonOperator, TreatMissingData } = cloudwatch;
const MEMORY_PERCENT = 80;
const CPU_PERCENT = 90;
const LAG_SECONDS = 3;
/** Adding these up would mean nothing. */
const LEVELS: readonly MetricName[] = [
  'Size',
  'InboxAge',
  'MemoryUsed',
  'EngineCpu',
  'ReplicationLag',
  'EvictedKeys',
];

interface MonitoringProps {
  readonly deployment: string;
  readonly refresh: IStateMachine;
  readonly upkeep: IStateMachine;
  readonly verify: IStateMachine;
  readonly expiry: IStateMachine;
  /** Undefined without a vault. */
  readonly keeper: IStateMachine | undefined;
  readonly deadLetterQueue: IQueue;
  readonly watch: IFunction;
  readonly topic: ITopic | undefined;
}

/** The alarms and the dashboard. Each alarm's description says what to do. */
export class Monitoring extends Construct {
  readonly topic: ITopic;
  readonly dashboard: cloudwatch.Dashboard;
  readonly #props: MonitoringProps;

  constructor(scope: Construct, id: string, props: MonitoringProps) {
    super(scope, id);
    this.#props = props;
    this.topic = props.topic ?? this.#newTopic();
    // By name, since moto, which the tests deploy to, cannot give an alarm's ARN.
    const alarms = [...this.#workAlarms(), ...this.#vaultAlarms(), ...this.#cacheAlarms()].map((alarm) =>
      cloudwatch.Alarm.fromAlarmName(alarm, 'Named', alarm.alarmName),
    );
    this.dashboard = new cloudwatch.Dashboard(this, 'Dashboard', {
      defaultInterval: Duration.days(1),
      widgets: [
        [new cloudwatch.AlarmStatusWidget({ alarms, width: 24 })],
        this.#workGraphs(),
        this.#cacheGraphs(),
      ],
    });
  }

  /** Of one cohort, or of all together. */
  metric(metricName: MetricName, cohort?: string, options?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return new cloudwatch.Metric({
      namespace: METRICS_NAMESPACE,
      metricName,
      dimensionsMap: {
        service: this.#props.deployment,
        ...(cohort !== undefined && cohortDimension(cohort)),
      },
      statistic: LEVELS.includes(metricName) ? 'Maximum' : 'Sum',
      ...options,
    });
  }

  /** Rings when a count has been zero for so long. Watch reports the zeros, so a new alarm gets the whole span. */
  alarmOnSilence(
    scope: Construct,
    id: string,
    count: cloudwatch.Metric,
    span: Duration,
    alarmDescription: string,
  ): cloudwatch.Alarm {
    // CloudWatch looks back further than a day only in whole hours.
    const minutes = span.toSeconds() / 60;
    const period = minutes > 24 * 60 ? 60 : 5;
    return this.#alarm(scope, id, {
      metric: count.with({ period: Duration.minutes(period) }),
      evaluationPeriods: Math.ceil(minutes / period),
      comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
      alarmDescription,
    });
  }

  #workAlarms(): cloudwatch.Alarm[] {
    const { refresh, upkeep, verify, expiry, deadLetterQueue } = this.#props;
    const onAny = (id: string, metric: cloudwatch.IMetric, alarmDescription: string): cloudwatch.Alarm =>
      this.#alarm(this, id, { metric, alarmDescription });
    return [
      onAny(
        'RefreshFailed',
        failuresOf(refresh),
        'A refresh failed or was held. `cohort-sync runs --failed` says why. Mend the cause, then redrive it.',
      ),
      onAny(
        'DriftFound',
        this.metric('Drift'),
        'A verify found the index wrong. The dashboard names the cohort. Run `cohort-sync verify --repair` on it.',
      ),
      onAny(
        'VerifyFailed',
        failuresOf(verify),
        "The weekly verify failed. Its state machine's last failed execution says why.",
      ),
      onAny('GcFailed', failuresOf(upkeep), "GC failed. Its state machine's last failed execution says why."),
      this.alarmOnSilence(
        this,
        'GcSilent',
        this.metric('Collected'),
        Duration.hours(2),
        'GC has not succeeded for two hours. Check its schedule and its executions.',
      ),
      this.#alarmOnFailingTicks(
        'ExpiryFailed',
        expiry,
        "Pins have not expired for ten minutes. Its state machine's last failed execution says why.",
      ),
      this.#alarm(this, 'InboxStuck', {
        metric: this.metric('InboxAge'),
        threshold: INBOX_ALARM_SECONDS,
        alarmDescription: 'A push has waited for half an hour. `cohort-sync status <cohort>` says what for.',
      }),
      onAny(
        'DeadLetters',
        deadLetterQueue.metricApproximateNumberOfMessagesVisible(),
        'A trigger or an event was not delivered. Read why in the dead-letter queue, then purge it.',
      ),
    ];
  }

  #vaultAlarms(): cloudwatch.Alarm[] {
    const { keeper } = this.#props;
    if (!keeper) return [];
    return [
      this.#alarmOnFailingTicks(
        'KeepFailed',
        keeper,
        'The vault has not been kept for ten minutes, so a loss of Redis would lose changes. `cohort-sync status` says why.',
      ),
      this.#alarm(this, 'Restored', {
        metric: this.metric('Restored'),
        alarmDescription:
          'Redis lost data, and the vault is giving it back. `cohort-sync status` shows how far that is. Find out why it was lost.',
      }),
    ];
  }

  #cacheAlarms(): cloudwatch.Alarm[] {
    const lasting = (
      id: string,
      name: MetricName,
      threshold: number,
      alarmDescription: string,
    ): cloudwatch.Alarm =>
      this.#alarm(this, id, {
        metric: this.metric(name, undefined, { statistic: 'Average' }),
        threshold,
        evaluationPeriods: 3,
        alarmDescription,
      });
    const blind = this.#alarm(this, 'WatchFailed', {
      metric: this.#props.watch.metricErrors(),
      evaluationPeriods: 3,
      treatMissingData: TreatMissingData.MISSING,
      alarmDescription:
        'Watch cannot read Redis, or has stopped, so other alarms are blind. Run `cohort-sync doctor`.',
    });
    // An alarm starts in this state, and acts only on coming back to it.
    blind.addInsufficientDataAction(new SnsAction(this.topic));
    return [
      lasting(
        'Memory',
        'MemoryUsed',
        MEMORY_PERCENT,
        `A shard is over ${MEMORY_PERCENT}% full. Add shards or use larger nodes.`,
      ),
      lasting(
        'EngineCpu',
        'EngineCpu',
        CPU_PERCENT,
        `A primary is over ${CPU_PERCENT}% busy. Add shards, or lower maxWritesPerSecond.`,
      ),
      lasting(
        'ReplicationLag',
        'ReplicationLag',
        LAG_SECONDS,
        `A replica is ${LAG_SECONDS} seconds behind or more. Use larger nodes, or lower maxWritesPerSecond.`,
      ),
      this.#alarm(this, 'Evictions', {
        metric: new cloudwatch.MathExpression({
          expression: 'DIFF(evicted)',
          usingMetrics: { evicted: this.metric('EvictedKeys') },
        }),
        alarmDescription: 'Redis has evicted keys. Set maxmemory-policy to noeviction, then sync.',
      }),
      blind,
    ];
  }

  #workGraphs(): cloudwatch.IWidget[] {
    const { deployment, refresh } = this.#props;
    // A search also finds the cohorts that were loaded without being configured.
    const byCohort = (name: MetricName, statistic: string): cloudwatch.IMetric =>
      new cloudwatch.MathExpression({
        expression: `SEARCH('{${METRICS_NAMESPACE},service,Cohort} service="${deployment}" MetricName="${name}"', '${statistic}')`,
        label: '',
      });
    return [
      graph('Executions', [refresh.metricSucceeded(), refresh.metricFailed(), this.metric('Held')]),
      graph('Longest execution', [refresh.metricTime({ statistic: 'Maximum' })]),
      graph('Members', [byCohort('Size', 'Maximum')]),
      graph('Changes', [this.metric('Added'), this.metric('Removed'), this.metric('IndexWrites')]),
      graph('Drift', [byCohort('Drift', 'Maximum')]),
      graph('Reclaimed by GC', [this.metric('ReclaimedBytes')]),
    ];
  }

  #cacheGraphs(): cloudwatch.IWidget[] {
    return (['MemoryUsed', 'EngineCpu', 'ReplicationLag'] as const).map((name) =>
      graph(name, [this.metric(name)]),
    );
  }

  /** For a state machine that runs every minute, and so five times in a period. A failover fails one or two. */
  #alarmOnFailingTicks(id: string, stateMachine: IStateMachine, alarmDescription: string): cloudwatch.Alarm {
    const metric = failuresOf(stateMachine);
    return this.#alarm(this, id, { metric, threshold: 3, evaluationPeriods: 2, alarmDescription });
  }

  #alarm(
    scope: Construct,
    id: string,
    props: Pick<cloudwatch.AlarmProps, 'metric'> & Partial<cloudwatch.AlarmProps>,
  ): cloudwatch.Alarm {
    const alarm = new cloudwatch.Alarm(scope, id, {
      threshold: 1,
      evaluationPeriods: 1,
      treatMissingData: TreatMissingData.NOT_BREACHING,
      ...props,
    });
    alarm.addAlarmAction(new SnsAction(this.topic));
    return alarm;
  }

  #newTopic(): ITopic {
    const topic = new Topic(this, 'Alarms', { enforceSSL: true });
    // Requiring TLS replaces the default policy, which is what lets CloudWatch publish.
    const conditions = { StringEquals: { 'aws:SourceAccount': Stack.of(this).account } };
    topic.grantPublish(new ServicePrincipal('cloudwatch.amazonaws.com', { conditions }));
    return topic;
  }
}

/** A held version fails its execution, so it counts. */
export function failuresOf(stateMachine: IStateMachine): cloudwatch.MathExpression {
  return new cloudwatch.MathExpression({
    label: 'Failed or timed out',
    // A sum takes a missing value as zero. FILL would do so for a late one too, and hide it from the alarm.
    expression: 'failed + timedOut',
    usingMetrics: { failed: stateMachine.metricFailed(), timedOut: stateMachine.metricTimedOut() },
  });
}

function graph(title: string, left: cloudwatch.IMetric[]): cloudwatch.IWidget {
  return new cloudwatch.GraphWidget({ title, left, width: 8 });
}
