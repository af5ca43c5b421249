import { CfnOutput, Duration, Lazy, Names, Stack, Tags } from 'aws-cdk-lib';
import type { HttpApi } from 'aws-cdk-lib/aws-apigatewayv2';
import type { Dashboard, MathExpression, Metric, MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import type { IConnectable, ISecurityGroup, IVpc } from 'aws-cdk-lib/aws-ec2';
import { type OnEventOptions, Rule } from 'aws-cdk-lib/aws-events';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { type ILogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { EXECUTION_TIMEOUT_HOURS, OUTPUTS, VARIABLES } from '../../contract/deployment.js';
import { EVENT_SOURCE, EVENT_TYPES, type EventKind } from '../../contract/events.js';
import type { MetricName } from '../../contract/metrics.js';
import { DEFAULT_PREFIX } from '../../contract/names.js';
import { settingsFrom } from '../../contract/settings.js';
import type { Source } from '../../contract/source.js';
import { Cache } from './cache/cache.js';
import { OwnRedis } from './cache/own-redis.js';
import type { Redis, UserKind } from './cache/redis.js';
import { Catalogue } from './cohorts/catalogue.js';
import type { Cohort, CohortOptions } from './cohorts/cohort.js';
import { SourceAccess, type SourceOptions } from './cohorts/source-access.js';
import { TriggerObjects } from './cohorts/trigger-objects.js';
import { Triggers } from './cohorts/triggers.js';
import { announceEndings } from './compute/announcements.js';
import { Api } from './compute/api.js';
import { equipDoctor } from './compute/doctor.js';
import { Expiry } from './compute/expiry.js';
import { Follower } from './compute/follower.js';
import { Functions } from './compute/functions.js';
import { IdSchemeAccess } from './compute/id-schemes.js';
import { Keeper } from './compute/keeper.js';
import { ListenerFunctions } from './compute/listener.js';
import { Upkeep } from './compute/upkeep.js';
import { VaultAccess } from './compute/vault.js';
import { Watch } from './compute/watch.js';
import { WeeklyVerify } from './compute/weekly-verify.js';
import { createWorkers } from './compute/workers.js';
import { Workflow } from './compute/workflow.js';
import { failuresOf, Monitoring } from './monitoring.js';
import { Network } from './network.js';
import { type CohortSyncProps, checkProps } from './props.js';
import { limitTemplateSize } from './template-size.js';
import { refuse } from './validate.js';

/** Keeps cohorts in sync in a cache: the state machine, its schedules, GC, events and alarms. */
export class CohortSync extends Construct {
  /** An execution needs only `{"cohort": "<id>"}`. */
  readonly stateMachine: StateMachine;
  /** Undefined when the functions run outside any VPC. */
  readonly vpc: IVpc | undefined;
  /** The functions' own, for you to let into your Redis. Undefined outside a VPC. */
  readonly securityGroup: ISecurityGroup | undefined;
  /** Undefined when you bring your own Redis. */
  readonly cache: Cache | undefined;
  /** The S3 URL of the vault. Undefined with `vault: false`. */
  readonly vault: string | undefined;
  /** Where an application that was given `grantRead` connects, and as whom. It holds no secret. */
  readonly readerEnvironment: Readonly<Record<string, string>>;
  /** The same for `grantRequest`. Undefined without the listener. */
  readonly requesterEnvironment: Readonly<Record<string, string>> | undefined;
  /** Undefined without the `api` prop. */
  readonly httpApi: HttpApi | undefined;
  readonly alarmTopic: ITopic;
  readonly dashboard: Dashboard;
  readonly deadLetterQueue: IQueue;
  readonly logGroup: ILogGroup;

  readonly #redis: Redis;
  readonly #keys: Readonly<Record<string, string>>;
  readonly #admin: IFunction;
  readonly #ingest: IFunction;
  readonly #sources: SourceAccess;
  readonly #monitoring: Monitoring;
  readonly #catalogue: Catalogue;

  constructor(scope: Construct, id: string, props: CohortSyncProps = {}) {
    super(scope, id);
    const { prefix = DEFAULT_PREFIX, logRetention = RetentionDays.ONE_MONTH, memorySize = 1769 } = props;
    const { amplitude, api } = props;
    checkProps(this, props);
    limitTemplateSize(this);
    // Tags on a dashboard are so new that cfn-lint refuses them.
    for (const [key, value] of Object.entries(props.tags ?? {}))
      Tags.of(this).add(key, value, { excludeResourceTypes: ['AWS::CloudWatch::Dashboard'] });
    const deployment = `cs-${Names.uniqueResourceName(this, { maxLength: 28 }).toLowerCase()}`;

    const network = props.redis && !props.vpc ? undefined : new Network(this, 'Network', props);
    if (props.internetAccess) network?.allowInternet();
    this.cache = props.redis
      ? undefined
      : new Cache(this, 'Cache', {
          name: deployment,
          prefix,
          network: network!,
          options: props.cache ?? {},
          logRetention,
        });
    const redis = this.cache ?? new OwnRedis(this, props.redis!);
    const keys = {
      [VARIABLES.prefix]: prefix,
      ...(amplitude && { [VARIABLES.amplitudeProject]: amplitude.project }),
      ...(amplitude?.prefix && { [VARIABLES.amplitudePrefix]: amplitude.prefix }),
    };
    const idSchemes = props.idSchemes && new IdSchemeAccess(this, 'IdSchemes', props.idSchemes, network);
    const vault =
      props.vault === false
        ? undefined
        : new VaultAccess(this, 'Vault', { location: props.vault, others: props.otherVaults ?? [], network });
    const functions = new Functions(this, 'Functions', {
      deployment,
      keys,
      idSchemes,
      vault,
      redis,
      network,
      logRetention,
    });

    const settings = settingsFrom(props);
    const { steps, gc, admin } = createWorkers(this, { functions, network, settings, memorySize, amplitude });

    const configured = Lazy.any({ produce: () => this.#catalogue.configured });
    const refresh = new StateMachine(this, 'Refresh', {
      definitionBody: new Workflow(this, 'Workflow', steps, configured).definition,
      timeout: Duration.hours(EXECUTION_TIMEOUT_HOURS),
    });
    const triggers = new Triggers(this, 'Triggers');
    const { deadLetterQueue } = triggers;
    const upkeep = new Upkeep(this, 'Upkeep', { gc, refresh, triggers }).stateMachine;
    const verify = new WeeklyVerify(this, 'WeeklyVerify', {
      admin,
      refresh,
      triggers,
      cohorts: () => this.#catalogue.verifiedTogether,
    }).stateMachine;
    const keeper =
      vault &&
      new Keeper(this, 'Keeper', { functions, refresh, triggers, settings, memorySize }).stateMachine;
    new Follower(this, 'Follower', { admin, refresh, triggers });
    const expiry = new Expiry(this, 'Expiry', { admin, refresh, triggers }).stateMachine;
    announceEndings(this, refresh, functions, triggers.deadLettersOfRules);
    const cohorts = (): string[] => this.#catalogue.configured.map(({ cohort }) => cohort);
    const watch = new Watch(this, 'Watch', {
      functions,
      deadLetterQueue,
      settings,
      cohorts: () => this.#catalogue.configured,
    }).function;
    if (props.listener) {
      new ListenerFunctions(this, 'Listener', {
        functions,
        network,
        stateMachine: refresh,
        deadLetterQueue,
        cohorts,
      });
      this.requesterEnvironment = { ...redis.environment('request'), [VARIABLES.prefix]: prefix };
    }
    this.#monitoring = new Monitoring(this, 'Monitoring', {
      deployment,
      refresh,
      upkeep,
      verify,
      expiry,
      keeper,
      deadLetterQueue,
      watch,
      topic: props.alarmTopic,
    });

    this.#redis = redis;
    this.#keys = keys;
    this.#admin = admin;
    this.#ingest = steps.Ingest;
    this.#sources = new SourceAccess(this, 'Sources', steps.Ingest, network);
    this.#catalogue = new Catalogue(this, {
      sources: this.#sources,
      stateMachine: refresh,
      triggers,
      triggerObjects: new TriggerObjects(this, 'Markers', {
        functions,
        stateMachine: refresh,
        deadLetterQueue: triggers.deadLettersOfRules,
      }),
      monitoring: this.#monitoring,
    });
    this.stateMachine = refresh;
    this.vault = vault?.location;
    this.vpc = network?.vpc;
    this.securityGroup = functions.securityGroup;
    this.readerEnvironment = { ...redis.environment('read'), ...keys };
    const access = redis.hasReader ? 'read' : 'write';
    this.httpApi =
      api &&
      new Api(this, 'Api', {
        ...api,
        functions,
        network,
        access,
        memorySize,
        stateMachine: refresh,
        settings,
      }).httpApi;
    this.alarmTopic = this.#monitoring.topic;
    this.dashboard = this.#monitoring.dashboard;
    this.deadLetterQueue = deadLetterQueue;
    this.logGroup = functions.logGroup;

    new CfnOutput(this, 'StateMachine', {
      value: refresh.stateMachineArn,
      description: OUTPUTS.stateMachine,
    });
    new CfnOutput(this, 'Admin', { value: this.#admin.functionName, description: OUTPUTS.admin });
    equipDoctor(this, { redis, admin, ingest: steps.Ingest });
    for (const [cohortId, options] of Object.entries(props.cohorts ?? {})) this.addCohort(cohortId, options);
  }

  /** Configures a cohort, and lets the deployment read its source. Taking it out again deletes no data. */
  addCohort(cohortId: string, options: CohortOptions): Cohort {
    return this.#catalogue.add(cohortId, options);
  }

  /** Lets requests name a source that no cohort is configured with. Returns it as they must name it. */
  allowSource(options: SourceOptions): Source {
    return this.#sources.allow(options, 'A source');
  }

  /** Lets an application reach Redis and log in as the read-only user of `readerEnvironment`. */
  grantRead(reader: IGrantable & IConnectable): Grant;
  /** For an application whose role and network are separate, such as an ECS task and its service. */
  grantRead(reader: IGrantable, from: IConnectable): Grant;
  grantRead(reader: IGrantable, from = reader as IGrantable & IConnectable as IConnectable): Grant {
    return this.#grant('read', reader, from);
  }

  /** `readerEnvironment` for `grantReadWithPassword`. It names the secret, and using it creates the user. */
  get passwordReaderEnvironment(): Readonly<Record<string, string>> {
    return { ...this.#redis.environment('readWithPassword'), ...this.#keys };
  }

  /** `grantRead` for a client that cannot sign: it may fetch a read-only user's password from Secrets Manager. */
  grantReadWithPassword(
    reader: IGrantable,
    from = reader as IGrantable & IConnectable as IConnectable,
  ): Grant {
    return this.#grant('readWithPassword', reader, from);
  }

  /** `readerEnvironment` for `grantConsume`. Using it creates the user. */
  get consumerEnvironment(): Readonly<Record<string, string>> {
    return { ...this.#redis.environment('consume'), ...this.#keys };
  }

  /** Lets an application reach Redis and run consumer groups. It may use any channel, and no cohort's keys. */
  grantConsume(consumer: IGrantable, from = consumer as IGrantable & IConnectable as IConnectable): Grant {
    return this.#grant('consume', consumer, from);
  }

  /** Lets an application reach Redis and log in as the user of `requesterEnvironment`, who only publishes requests. */
  grantRequest(requester: IGrantable, from = requester as IGrantable & IConnectable as IConnectable): Grant {
    if (!this.requesterEnvironment) refuse(this, 'grantRequest', 'needs the listener.');
    return this.#grant('request', requester, from);
  }

  /** Opens Redis's port to an application, and gives it no login. */
  allowFrom(client: IConnectable): void {
    if (this.vpc) this.#redis.allowFrom(client);
  }

  /** Allows starting executions. Their input can ask for any action, `delete` too. */
  grantStartExecution(grantee: IGrantable): Grant {
    return this.stateMachine.grantStartExecution(grantee);
  }

  /** Allows every command with `--stack`. */
  grantOperate(operator: IGrantable): Grant {
    const resourceArns = [Stack.of(this).stackId];
    return [
      this.stateMachine.grant(
        operator,
        'states:StartExecution',
        'states:ListExecutions',
        'states:DescribeStateMachine',
      ),
      this.stateMachine.grantExecution(operator, 'states:DescribeExecution', 'states:RedriveExecution'),
      this.#admin.grantInvoke(operator),
      this.#ingest.grantInvoke(operator),
      Grant.addToPrincipal({ grantee: operator, actions: ['cloudformation:DescribeStacks'], resourceArns }),
    ].reduce((all, grant) => all.combine(grant));
  }

  /** One of the product's metrics, over all cohorts. A `Cohort` has the same for itself. */
  metric(name: MetricName, options?: MetricOptions): Metric {
    return this.#monitoring.metric(name, undefined, options);
  }

  /** Executions that failed, were held or timed out. */
  metricFailed(): MathExpression {
    return failuresOf(this.stateMachine);
  }

  /** How long executions take, waiting included. */
  metricDuration(options?: MetricOptions): Metric {
    return this.stateMachine.metricTime(options);
  }

  /** A rule for this deployment's events of one kind. */
  onEvent(id: string, kind: EventKind, { target, ...options }: OnEventOptions = {}): Rule {
    const rule = new Rule(this, id, options);
    const resources = [this.stateMachine.stateMachineArn];
    rule.addEventPattern({ source: [EVENT_SOURCE], detailType: [EVENT_TYPES[kind]], resources });
    rule.addTarget(target);
    return rule;
  }

  #grant(user: UserKind, grantee: IGrantable, from: IConnectable): Grant {
    this.allowFrom(from);
    return this.#redis.grantLogin(grantee, user);
  }
}
