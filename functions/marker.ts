import { SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import { executionName } from '../lib/contract/execution-names.js';
import type { Request } from '../lib/contract/request.js';
import { cohortsTriggeredBy, triggerObjectEventSchema } from '../lib/contract/trigger-objects.js';

const stepFunctions = new SFNClient();

/** A retry may start a refresh twice, which is harmless: the second finds nothing to change. */
export async function handler(input: unknown): Promise<void> {
  const event = triggerObjectEventSchema.parse(input);
  for (const cohort of cohortsTriggeredBy(event)) {
    const request: Request = { cohort, action: 'sync', automatic: true };
    await stepFunctions.send(
      new StartExecutionCommand({
        stateMachineArn: event.stateMachineArn,
        name: executionName(request),
        input: JSON.stringify(request),
      }),
    );
  }
}
