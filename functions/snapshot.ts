import { runSchema } from '../lib/contract/steps.js';
import { snapshot } from '../lib/engine/steps/snapshot.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';
import { type Handler, stepHandler } from '../lib/surfaces/lambda/handler.js';
import type { HandlerHost } from '../lib/surfaces/lambda/host.js';

export function snapshotHandler(host: HandlerHost): Handler {
  return stepHandler(host, { name: 'Snapshot', input: runSchema, run: snapshot });
}

export const handler: Handler = snapshotHandler(awsHost);
