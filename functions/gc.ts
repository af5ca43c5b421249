import { gcPassSchema } from '../lib/contract/gc.js';
import { collectGarbage } from '../lib/engine/upkeep/gc.js';
import { withLeaseOf } from '../lib/surfaces/lambda/admin.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';
import { type Handler, stepHandler } from '../lib/surfaces/lambda/handler.js';
import type { HandlerHost } from '../lib/surfaces/lambda/host.js';

export function gcHandler(host: HandlerHost): Handler {
  const input = gcPassSchema.transform((pass) => withLeaseOf(host, pass));
  return stepHandler(host, { name: 'Gc', input, run: collectGarbage });
}

export const handler: Handler = gcHandler(awsHost);
