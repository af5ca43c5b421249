import { VARIABLES } from '../lib/contract/deployment.js';
import type { ApiHandler } from '../lib/surfaces/lambda/api.js';
import { keySecretsIn } from '../lib/surfaces/lambda/api.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';
import { pushHandler } from '../lib/surfaces/lambda/push.js';

export const handler: ApiHandler = pushHandler(awsHost, {
  secrets: keySecretsIn(process.env),
  stateMachineArn: process.env[VARIABLES.stateMachine]!,
  webhooks: JSON.parse(process.env[VARIABLES.webhooks] ?? '{}'),
});
