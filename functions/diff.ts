import { partitionTaskSchema } from '../lib/contract/steps.js';
import { diff } from '../lib/engine/steps/diff.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';
import { type Handler, stepHandler } from '../lib/surfaces/lambda/handler.js';
import type { HandlerHost } from '../lib/surfaces/lambda/host.js';

export function diffHandler(host: HandlerHost): Handler {
  return stepHandler(host, { name: 'Diff', input: partitionTaskSchema, run: diff });
}

export const handler: Handler = diffHandler(awsHost);
