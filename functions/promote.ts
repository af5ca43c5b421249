import { runSchema } from '../lib/contract/steps.js';
import { promote } from '../lib/engine/steps/promote.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';
import { type Handler, stepHandler } from '../lib/surfaces/lambda/handler.js';
import type { HandlerHost } from '../lib/surfaces/lambda/host.js';

export function promoteHandler(host: HandlerHost): Handler {
  return stepHandler(host, { name: 'Promote', input: runSchema, run: promote });
}

export const handler: Handler = promoteHandler(awsHost);
