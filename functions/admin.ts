import { administer } from '../lib/surfaces/lambda/admin.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';
import { examineDeployedRedis, withDoctor } from '../lib/surfaces/lambda/doctor.js';
import { type Handler, stepHandler } from '../lib/surfaces/lambda/handler.js';
import type { HandlerHost } from '../lib/surfaces/lambda/host.js';
import { adminCallSchema } from '../lib/surfaces/lambda/schema.js';

export function adminHandler(host: HandlerHost): Handler {
  return stepHandler(host, {
    name: 'Admin',
    input: adminCallSchema,
    run: (call, context) => administer(call, context, host),
  });
}

export const handler: Handler = withDoctor(
  'redis',
  () => examineDeployedRedis(awsHost),
  adminHandler(awsHost),
);
