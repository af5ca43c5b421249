import { runSchema } from '../lib/contract/steps.js';
import { commit } from '../lib/engine/steps/commit.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';
import { type Handler, stepHandler } from '../lib/surfaces/lambda/handler.js';
import type { HandlerHost } from '../lib/surfaces/lambda/host.js';

export function commitHandler(host: HandlerHost): Handler {
  return stepHandler(host, { name: 'Commit', input: runSchema, run: commit });
}

export const handler: Handler = commitHandler(awsHost);
