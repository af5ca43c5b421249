import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { paginateGetExecutionHistory, SFNClient } from '@aws-sdk/client-sfn';
import * as z from 'zod';
import { EVENT_SOURCE, EVENT_TYPES, type EventKind } from '../../contract/events.js';
import { failureOf, parseJson, subjectOf } from '../../contract/execution.js';
import { type Labels, labelsSchema } from '../../contract/labels.js';
import { resultSchema } from '../../contract/result.js';
import { runSchema } from '../../contract/steps.js';

/** The detail of a Step Functions Execution Status Change. */
export const endingSchema = z.object({
  executionArn: z.string(),
  stateMachineArn: z.string(),
  status: z.string(),
  input: z.string().nullish(),
  output: z.string().nullish(),
  error: z.string().nullish(),
  cause: z.string().nullish(),
});
type Ending = z.infer<typeof endingSchema>;

const lastRunSchema = runSchema.pick({ next: true, earlier: true }).extend({ job: labelsSchema.optional() });

type Announcement = readonly [kind: EventKind, detail: object];

const events = new EventBridgeClient();
const stepFunctions = new SFNClient();

/** Turns the end of an execution into events about its cohort. */
export async function announce(ending: Ending): Promise<void> {
  const announcements = await announcementsOf(ending);
  if (announcements.length === 0) return;

  const Entries = announcements.map(([kind, detail]) => ({
    Source: EVENT_SOURCE,
    DetailType: EVENT_TYPES[kind],
    Resources: [ending.stateMachineArn],
    Detail: JSON.stringify({ ...subjectOf(ending.input), ...detail, execution: ending.executionArn }),
  }));
  const reply = await events.send(new PutEventsCommand({ Entries }));
  const refused = reply.Entries?.find(({ ErrorCode }) => ErrorCode);
  if (refused) throw new Error(`EventBridge refused an event: ${refused.ErrorCode}`);
}

async function announcementsOf(ending: Ending): Promise<Announcement[]> {
  if (ending.status === 'SUCCEEDED') {
    const result = resultSchema.parse(JSON.parse(ending.output ?? ''));
    const { outcome, earlier, action, size, added, removed, digest } = result;
    const own = outcome === 'promoted' ? { action, size, added, removed, digest } : undefined;
    return labelled(result, promotions(earlier, own));
  }
  const { name, message } = failureOf(ending);
  const { earlier, job } = (await lastRunOf(ending.executionArn)) ?? {};
  return labelled(job, [
    ...promotions(earlier),
    [name === 'VersionHeld' ? 'held' : 'failed', { error: name, message }],
  ]);
}

function labelled({ owner, description }: Labels = {}, announcements: Announcement[]): Announcement[] {
  return announcements.map(([kind, detail]) => [kind, { owner, description, ...detail }]);
}

function promotions(...changes: readonly (object | undefined)[]): Announcement[] {
  return changes.flatMap((change): Announcement[] => (change ? [['promoted', change]] : []));
}

/** A failed execution has no output, but its last run has its labels, and any earlier move that it promoted. */
async function lastRunOf(executionArn: string): Promise<z.output<typeof lastRunSchema> | undefined> {
  const pages = paginateGetExecutionHistory({ client: stepFunctions }, { executionArn, reverseOrder: true });
  for await (const page of pages) {
    for (const { stateEnteredEventDetails } of page.events ?? []) {
      const run = parseJson(lastRunSchema, stateEnteredEventDetails?.input);
      if (run) return run;
    }
  }
  return undefined;
}
