// Promotions are numbered. Each has an *entry*, and most have a *change set*: the ids that joined and left.
// Both are fields of the record's hash, beside the record, so they are written along with the promotion.
import * as z from 'zod';
import { actionSchema } from '../contract/request.js';

export const periodSchema = z.object({ from: z.number(), to: z.number() });

const entrySchema = z.object({
  /** The `lastModified` that it published. */
  version: z.number(),
  time: z.number(),
  action: actionSchema,
  size: z.number(),
  added: z.number(),
  removed: z.number(),
  digest: z.string(),
  source: z.string().optional(),
  /** When the pushes came that it applied. */
  pushed: periodSchema.optional(),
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

export const historySchema = z.object({
  /** The number of the next promotion. */
  next: z.number(),
  /** Entries are kept from this number on. */
  first: z.number(),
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
  /** The change set that the current move is writing. */
  recording: z.object({ id: z.string(), move: z.string(), maxBytes: z.number() }).optional(),
  /** Doomed change sets of moves that were never promoted, or not recorded in full. */
  abandoned: z.array(z.string()),
});
export type History = z.infer<typeof historySchema>;

export function entryField(number: number): string {
  return `entry:${number}`;
}

export function changeSetField(number: number): string {
  return `changes:${number}`;
}

/** The fields that a write of the record sets, and with no value, removes. */
export function historyFields(
  before: Pick<History, 'next' | 'first' | 'unlinked'> = { next: 0, first: 0, unlinked: 0 },
  after: History | undefined,
): Record<string, string | undefined> {
  if (!after) return {};
  const fields: Record<string, string | undefined> = {};
  if (after.next > before.next && after.newest) {
    const { entry, changeSet } = after.newest;
    fields[entryField(after.next - 1)] = JSON.stringify(entry);
    fields[changeSetField(after.next - 1)] = changeSet && JSON.stringify(changeSet);
  }
  for (let number = before.first; number < after.first; number++) fields[entryField(number)] = undefined;
  for (let number = before.unlinked; number < after.unlinked; number++)
    fields[changeSetField(number)] = undefined;
  return fields;
}
