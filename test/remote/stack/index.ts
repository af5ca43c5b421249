// A synthesised stack, brought to life on loopback with only the access that its template gives.
import { Template } from 'aws-cdk-lib/assertions';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { loopbackCertificate } from '../../../scripts/servers/certificate.js';
import { startCluster } from '../../../scripts/servers/index.js';
import { configuredStack, newApp } from '../../cdk/support.js';
import { startIamFront } from '../../login/iam-front.js';
import { spawnCli } from '../../support/cli.js';
import { Guard } from './guard.js';
import { startFunctions } from './lambda.js';
import { S3 } from './s3.js';
import { startServices } from './services.js';
import { startStepFunctions } from './step-functions.js';
import { arn, REGION, resolveTemplate } from './template.js';

function synthesise(config) {
  const context = {
    'aws:cdk:enable-asset-metadata': true,
    '@aws-cdk/core:validateAgainstDefaultRules': false,
  };
  const stack = configuredStack(config, newApp(context));
  const operator = new Role(stack, 'Operator', { assumedBy: new AccountRootPrincipal() });
  stack.cohortSync.grantOperate(operator);
  return resolveTemplate(Template.fromStack(stack).toJSON());
}

function startCache(cluster, template, guard) {
  const [{ ref: cache }] = template.all('ElastiCache::ReplicationGroup');
  return startIamFront(cluster.nodes, {
    cache,
    region: REGION,
    users: Object.fromEntries(
      template.all('ElastiCache::User').map((user) => [user.UserName, user.AccessString]),
    ),
    admits: (caller, user) =>
      guard.reachesCache(caller) &&
      [`replicationgroup:${cache}`, `user:${user}`].every((resource) =>
        guard.allows(caller, 'elasticache:Connect', arn('elasticache', resource)),
      ),
  });
}

/** `secrets` has the text of each, by its ARN. */
export async function startStack(config, secrets) {
  const template = synthesise(config);
  const guard = new Guard(template);
  const cluster = await startCluster({ shards: 2 });
  const front = await startCache(cluster, template, guard);
  const s3 = new S3();
  const events = [];
  const functions = startFunctions(template, (variables) => ({
    ...JSON.parse(JSON.stringify(variables).replaceAll(':6379', `:${front.port}`)),
    AWS_ENDPOINT_URL: services.url,
    NODE_EXTRA_CA_CERTS: loopbackCertificate().certFile,
  }));
  const stepFunctions = startStepFunctions(template, guard, functions, (execution) =>
    notify('aws.states', execution, ({ stateMachineArn }) =>
      stateMachineArn.includes(execution.stateMachineArn),
    ),
  );
  const services = await startServices({
    template,
    guard,
    functions,
    stepFunctions,
    s3,
    secrets,
    events,
    onEvent,
  });

  async function invoke(name, payload) {
    const { failed, body } = await functions.invoke(name, payload);
    if (failed) throw new Error(`${name} failed: ${body}`);
    return JSON.parse(body);
  }

  /** Sends an event to the targets of each rule whose pattern for the detail passes `matches`. */
  async function notify(source, detail, matches) {
    for (const { EventPattern, Targets } of template.all('Events::Rule')) {
      if (!EventPattern.source.includes(source) || !matches(EventPattern.detail)) continue;
      for (const { Arn, InputTransformer } of Targets) {
        const shape = InputTransformer?.InputTemplate ?? '{"detail":<detail>}';
        await invoke(
          Arn,
          shape.replace('<detail>', () => JSON.stringify(detail)),
        );
      }
    }
  }

  /** One of the product's own events, which rules send to state machines. */
  function onEvent({ Source, DetailType, Resources, Detail }) {
    for (const { EventPattern: pattern, Targets } of template.all('Events::Rule')) {
      const isMatch = pattern.source.includes(Source) && pattern['detail-type'].includes(DetailType);
      if (isMatch && pattern.resources.includes(Resources[0]))
        for (const target of Targets) void deliver({ ...target, Input: `{"detail":${Detail}}` });
    }
  }

  function deliver({ Arn, Input, RoleArn }) {
    const input = Input.replaceAll('<aws.scheduler.execution-id>', crypto.randomUUID());
    if (Arn.includes(':lambda:'))
      return guard.allows(RoleArn, 'lambda:InvokeFunction', Arn) && invoke(Arn, input);
    const call = Arn.endsWith(':sfn:startExecution')
      ? JSON.parse(input)
      : { StateMachineArn: Arn, Input: input };
    return (
      guard.allows(RoleArn, 'states:StartExecution', call.StateMachineArn) &&
      stepFunctions.start(call.StateMachineArn, call.Input, call.Name)
    );
  }

  /** The command, as someone who was given `grantOperate`. */
  function spawn(args, input?) {
    const operator = template.all('IAM::Role').find(({ id }) => id.startsWith('Operator'));
    const env = { AWS_ENDPOINT_URL: services.url, AWS_ACCESS_KEY_ID: operator.id };
    return spawnCli(['--stack', 'CohortSync', '--json', '--yes', ...args], { env, input });
  }

  return {
    template,
    guard,
    cluster,
    s3,
    events,
    logs: functions.logs,
    executions: stepFunctions.executions,

    /** Fires the schedule of this description, and waits for all that follows. Gives the execution, if it starts one. */
    async tick(description) {
      const { Target } = template
        .all('Scheduler::Schedule')
        .find(({ Description }) => description.test(Description));
      const started = await deliver(Target);
      await stepFunctions.settle();
      return started;
    },

    async objectCreated(bucket, key) {
      await notify('aws.s3', { bucket: { name: bucket }, object: { key } }, (pattern) =>
        pattern.bucket.name.includes(bucket),
      );
      await stepFunctions.settle();
    },

    spawn,

    async command(args, input?) {
      const result = await spawn(args, input).result;
      await stepFunctions.settle();
      return { ...result, json: result.stdout && JSON.parse(result.stdout) };
    },

    /** A request to the HTTP API, which decodes a path before it routes it. */
    async request(method, path, headers, body?) {
      const rawPath = decodeURIComponent(path);
      const route = template.all('ApiGatewayV2::Route').find(({ RouteKey }) => {
        const pattern = RouteKey.replace('{proxy+}', '.+').replace(/\{\w+}/g, '[^/]+');
        return new RegExp(`^${pattern}$`).test(`${method} ${rawPath}`);
      });
      if (!route) return { status: 404 };
      const { IntegrationUri } = template
        .all('ApiGatewayV2::Integration')
        .find(({ id }) => route.Target.endsWith(id));
      const requestContext = { domainName: 'api.example.com', http: { method } };
      const event = {
        version: '2.0',
        rawPath,
        rawQueryString: '',
        headers,
        requestContext,
        body: JSON.stringify(body),
      };
      const answer = await invoke(IntegrationUri, JSON.stringify(event));
      await stepFunctions.settle();
      const text = Buffer.from(answer.body, answer.isBase64Encoded ? 'base64' : 'utf8').toString();
      return { status: answer.statusCode, text };
    },

    async stop() {
      stepFunctions.stop();
      functions.stop();
      services.stop();
      front.stop();
      await cluster.stop();
    },
  };
}
