// Promotions are numbered. Each has an *entry*, and most have a *change set*: the ids that joined and left.
// Both are fields of the record's hash, beside the record, so they are written along with the promotion.

import * as z from 'zod';
import { reportedActionSchema } from '../contract/request.js';
import { partOfRecord } from '../core/part.js';
import { exportMarkSchema, periodSchema } from '../core/version.js';

const entrySchema = z.object({
  /** The `lastModified` that it published. */
  version: z.number(),
  time: z.number(),
  action: reportedActionSchema,
  size: z.number(),
  added: z.number(),
  removed: z.number(),
  digest: z.string(),
  source: z.string().optional(),
  /** When the pushes came that it applied. */
  pushed: periodSchema.optional(),
  /** The export that a sync loaded. */
  exported: exportMarkSchema.optional(),
  /** Present if it stands for several rounds of pushes. It then describes the version after the last. */
  rounds: z.number().optional(),
});
export type Entry = z.infer<typeof entrySchema>;

const changeSetSchema = z.object({
  /** Part of its keys' names: the promotion's number and the move's id. */
  id: z.string(),
  version: z.number(),
  time: z.number(),
  /** The version that was live before, since when, and the digest of its content. */
  from: z.object({ version: z.number(), time: z.number(), digest: z.string() }),
  /** Those that have a key. */
  buckets: z.string(),
  bytes: z.number(),
  keepUntil: z.number(),
});
export type ChangeSet = z.infer<typeof changeSetSchema>;

/** Enough to find a change set's keys. */
export type ChangeSetKeys = Pick<ChangeSet, 'id' | 'buckets'>;

export const historySchema = z.object({
  /** The number of the next promotion. */
  next: z.number(),
  /** Entries are kept from this number on. */
  first: z.number(),
  /** Those below this number are from before a delete, and only wait to be removed. */
  cleared: z.number().optional(),
  /** Older entries, with numbers of their own. past.ts has the rules. */
  past: z.object({ first: z.number(), next: z.number(), newest: entrySchema.optional() }).optional(),
  /** From this number on, change sets lead without a gap to the newest entry. */
  reach: z.number(),
  /** Change sets from this number up to `reach` are doomed, and their keys may still exist. */
  unlinked: z.number(),
  /** Of the change sets in reach, and the cap on that. */
  bytes: z.number(),
  maxBytes: z.number(),
  newest: z.object({ entry: entrySchema, changeSet: changeSetSchema.optional() }).optional(),
  /** The version with which the cohort began, if history has seen that. */
  firstLoad: z.number().optional(),
  /** The change set that a move is writing. It is doomed once that move is no longer the record's. */
  recording: z.object({ id: z.string(), move: z.string(), maxBytes: z.number() }).optional(),
  /** Change sets that were never promoted, are incomplete or have left history. Each is doomed unless `previous` names it. */
  abandoned: z.array(z.string()),
});
export type History = z.infer<typeof historySchema>;

export const historyPart = partOfRecord('history', historySchema);

/** The number of a change set's promotion. */
export function numberOf(id: string): number {
  return Number.parseInt(id, 10);
}

export function entryField(number: number): string {
  return `entry:${number}`;
}

export function pastField(number: number): string {
  return `past:${number}`;
}

export function changeSetField(number: number): string {
  return `changes:${number}`;
}
