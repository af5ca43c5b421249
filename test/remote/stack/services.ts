// One loopback endpoint for the services that the functions and the command call. The guard checks every call.
import { serve } from '../deployment.js';
import { arn } from './template.js';

const DENIED = { status: 400, body: { __type: 'AccessDeniedException', message: 'Denied' } };
const JSON_TYPE = { 'content-type': 'application/x-amz-json-1.1' };

export function startServices({ template, guard, functions, stepFunctions, s3, secrets, events, onEvent }) {
  const operations = {
    ...stepFunctions.operations,
    GetSecretValue: ({ SecretId }) => ({ SecretString: secrets[SecretId] }),
    PutEvents: ({ Entries }) => {
      events.push(...Entries.map(({ DetailType, Detail }) => ({ type: DetailType, ...JSON.parse(Detail) })));
      for (const entry of Entries) onEvent(entry);
      return { Entries: [] };
    },
  };

  async function call(operation, input, allows) {
    const resource =
      input.executionArn ?? input.stateMachineArn ?? input.SecretId ?? arn('events', 'event-bus/default');
    if (!allows(operation, resource)) return DENIED;
    try {
      return { headers: JSON_TYPE, body: await operations[operation](input) };
    } catch ({ name, message }) {
      return { status: 400, body: { __type: name, message } };
    }
  }

  async function invoke(url, payload, allows) {
    const name = decodeURIComponent(url.split('/')[3]);
    if (!allows('InvokeFunction', arn('lambda', `function:${name}`))) return DENIED;
    const { failed, body } = await functions.invoke(name, payload);
    return { headers: failed ? { 'x-amz-function-error': 'Unhandled' } : {}, body };
  }

  function describeStack() {
    const members = template.outputs.map(
      ({ Description, Value }) =>
        `<member><Description>${Description}</Description><OutputValue>${Value}</OutputValue></member>`,
    );
    const stacks = `<Stacks><member><Outputs>${members.join('')}</Outputs></member></Stacks>`;
    return {
      body: `<DescribeStacksResponse><DescribeStacksResult>${stacks}</DescribeStacksResult></DescribeStacksResponse>`,
    };
  }

  return serve((operation, body, request, bytes) => {
    const [, caller, service] = /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(request.headers.authorization);
    if (!guard.reachesService(caller, service)) return { status: 403, body: '' };
    const allows = (action, resource) => guard.allows(caller, `${service}:${action}`, resource);
    if (service === 's3') return s3.answer(request, bytes, allows);
    if (service === 'lambda') return invoke(request.url, body, allows);
    if (service === 'sts')
      return {
        body: `<GetCallerIdentityResponse><GetCallerIdentityResult><Arn>${arn('sts', `assumed-role/${caller}`)}</Arn></GetCallerIdentityResult></GetCallerIdentityResponse>`,
      };
    if (service === 'cloudformation') return allows('DescribeStacks', 'stack') ? describeStack() : DENIED;
    return call(operation, JSON.parse(body), allows);
  });
}
