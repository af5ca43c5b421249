import { planInputSchema } from '../lib/contract/steps.js';
import { excuseUnloaded } from '../lib/engine/checks/unloaded.js';
import { planThriftily } from '../lib/engine/push-rounds.js';
import { planTaskOf } from '../lib/engine/request.js';
import { plan } from '../lib/engine/steps/plan.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';
import { type Handler, stepHandler } from '../lib/surfaces/lambda/handler.js';
import type { HandlerHost } from '../lib/surfaces/lambda/host.js';

export function planHandler(host: HandlerHost): Handler {
  const input = planInputSchema.transform((payload) => planTaskOf(payload, host.configOf));
  const step = host.paysForTransitions ? planThriftily : plan;
  return stepHandler(host, {
    name: 'Plan',
    input,
    run: (run, context) => step(run, context).catch((error: unknown) => excuseUnloaded(run, error)),
  });
}

export const handler: Handler = planHandler(awsHost);
