import * as z from 'zod';
import { labelsSchema } from './labels.js';
import { cohortIdSchema } from './names.js';
import { reportedActionSchema } from './request.js';
import type { Result } from './result.js';

/** Channels and consumer groups are named as freely as cohorts. */
export const channelSchema = cohortIdSchema;
export const groupSchema = cohortIdSchema;

export const LISTENER_GROUP = 'listen';

export function promotionChannel(prefix: string): string {
  return `${prefix}:promotions`;
}

export function requestChannel(prefix: string): string {
  return `${prefix}:requests`;
}

/** What Promote publishes. With its `message_id`, a consumer group can share the channel. */
export const promotionSchema = z.object({
  message_id: z.string(),
  cohort: z.string(),
  ...labelsSchema.shape,
  action: reportedActionSchema,
  size: z.number(),
  added: z.number(),
  removed: z.number(),
  /** Absent after a delete. */
  digest: z.string().optional(),
  lastModified: z.number().optional(),
});
export type Promotion = z.infer<typeof promotionSchema>;

/** How a listener's refreshes are carried out. */
export interface Refresher {
  /** Runs to the end. A listener that takes over from another is given the same `run`. */
  readonly refresh: (cohort: string, run: string, signal: AbortSignal) => Promise<Result>;
  /** Whether a refresh that failed with this is still owed. */
  readonly isPassing: (error: unknown) => boolean;
}

/** What the schedule gives the listener's Lambda. An environment has too little room for the cohorts. */
export const listenerInputSchema = z.object({
  stateMachineArn: z.string(),
  cohorts: z.array(cohortIdSchema),
});
