import { CfnOutput, Duration } from 'aws-cdk-lib';
import { HttpApi, HttpMethod, HttpRoute, HttpRouteKey } from 'aws-cdk-lib/aws-apigatewayv2';
import { HttpLambdaIntegration } from 'aws-cdk-lib/aws-apigatewayv2-integrations';
import { Peer, Port, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import type { Access } from '../../../contract/access.js';
import { OUTPUTS, VARIABLES } from '../../../contract/deployment.js';
import { parseInput } from '../../../contract/parse.js';
import { environmentOf, type SettingOverrides } from '../../../contract/settings.js';
import { type WebhookOptions, webhookOptionsSchema } from '../../../pushes/schema.js';
import type { Network } from '../network.js';
import { refuse } from '../validate.js';
import type { Functions } from './functions.js';
import type { ApiKeyOptions } from './named-keys.js';
import { checkKeys, giveKeys } from './named-keys.js';

const PATHS = [
  '/sdk/v2/memberships/{proxy+}',
  '/sdk/v1/cohort/{proxy+}',
  '/v1/cohorts/{proxy+}',
  '/health',
  '/status',
];
const WEBHOOK_PATHS = ['/v1/webhooks/amplitude', '/v1/webhooks/mixpanel'];
/** A function's environment takes 4 KB in all. */
const MAX_WEBHOOK_BYTES = 2500;
/** An HTTP API gives up after 30 seconds. */
const TIMEOUT_SECONDS = 29;

export interface ApiOptions {
  /**
   * Named keys, each with a role and a scope.
   * @default - none
   */
  readonly keys?: readonly ApiKeyOptions[] | undefined;
  /**
   * Keys that cover all cohorts: JSON with `apiKey`, `secretKey` and the comma-separated `deploymentKeys` and `pushKeys`.
   * @default - none
   */
  readonly secret?: ISecret | undefined;
  /**
   * Whether there is a function that takes pushes and starts refreshes. It takes none until a key may push. In a VPC that the
   * construct creates, it needs an endpoint for Step Functions, which is billed by the hour.
   * @default true
   */
  readonly pushes?: boolean | undefined;
  /**
   * How to read Amplitude's and Mixpanel's pushes.
   * @default - a cohort is named by the vendor's id for it
   */
  readonly webhooks?: WebhookOptions | undefined;
}

interface ApiProps extends ApiOptions {
  readonly functions: Functions;
  readonly network: Network | undefined;
  readonly access: Access;
  readonly memorySize: number;
  readonly stateMachine: IStateMachine;
  readonly settings: SettingOverrides;
}

/** The routes of `serve` on Lambda. The function checks the keys, as Amplitude's SDKs cannot sign. */
export class Api extends Construct {
  readonly httpApi: HttpApi;

  constructor(scope: Construct, id: string, props: ApiProps) {
    super(scope, id);
    const { secret, keys = [], functions, network, access, memorySize } = props;
    if (!secret && keys.length === 0)
      refuse(scope, 'api', 'needs keys with the role read or push, or a secret.');
    checkKeys(this, keys);
    const toSecrets =
      network && new SecurityGroup(this, 'ToSecrets', { vpc: network.vpc, allowAllOutbound: false });
    toSecrets?.addEgressRule(Peer.anyIpv4(), Port.HTTPS, 'Secrets Manager');
    network?.allowSecrets(...keys.map((key) => key.secret), ...(secret ? [secret] : []));

    const routes = functions.connected('Api', access, {
      memorySize,
      timeout: Duration.seconds(TIMEOUT_SECONDS),
      securityGroups: toSecrets && [toSecrets],
    });
    giveKeys(routes, 'read', props);

    this.httpApi = new HttpApi(this, 'Http', { description: 'cohort-sync: memberships and cohorts' });
    const integration = new HttpLambdaIntegration('Routes', routes);
    for (const path of PATHS) this.httpApi.addRoutes({ path, methods: [HttpMethod.GET], integration });
    this.httpApi.addRoutes({ path: '/v1/memberships', methods: [HttpMethod.POST], integration });
    new CfnOutput(this, 'Url', { value: this.httpApi.apiEndpoint, description: OUTPUTS.api });
    if (props.pushes !== false) this.#takePushes(props, toSecrets);
  }

  #takePushes(props: ApiProps, toSecrets: SecurityGroup | undefined): void {
    const { functions, network, memorySize, stateMachine, settings, webhooks = {} } = props;
    const options = JSON.stringify(parseInput(webhookOptionsSchema, webhooks, 'webhooks'));
    if (Buffer.byteLength(options) > MAX_WEBHOOK_BYTES) {
      throw new Error(
        `webhooks takes ${MAX_WEBHOOK_BYTES} bytes of JSON at most, as it must fit in a function's environment. Name fewer cohorts.`,
      );
    }
    const toStates =
      network && new SecurityGroup(this, 'ToStepFunctions', { vpc: network.vpc, allowAllOutbound: false });
    if (toStates) network.allowStepFunctions(toStates);

    const push = functions.connected('Push', 'write', {
      memorySize,
      timeout: Duration.seconds(TIMEOUT_SECONDS),
      environment: {
        ...environmentOf(settings),
        [VARIABLES.stateMachine]: stateMachine.stateMachineArn,
        [VARIABLES.webhooks]: options,
      },
      securityGroups: toSecrets && toStates && [toSecrets, toStates],
    });
    giveKeys(push, 'push', props);
    stateMachine.grantStartExecution(push);
    const integration = new HttpLambdaIntegration('Pushes', push);
    // An HTTP API decodes a cohort's slashes before it routes. The id stays, so that an update changes the route in place.
    new HttpRoute(this.httpApi, 'POST/v1/cohorts/{cohort}/changes', {
      httpApi: this.httpApi,
      routeKey: HttpRouteKey.with('/v1/cohorts/{proxy+}', HttpMethod.POST),
      integration,
    });
    for (const path of WEBHOOK_PATHS)
      this.httpApi.addRoutes({ path, methods: [HttpMethod.POST], integration });
  }
}
