// A *push* tells of members without an export. It is stored in the cohort's *inbox*, and applied afterwards.

import * as z from 'zod';
import { idSchemeSchema } from '../contract/id-scheme.js';
import { attributionSchema } from '../contract/labels.js';
import { cohortIdSchema, groupTypeSchema, memberIdSchema } from '../contract/names.js';

const HOUR_MS = 3_600_000;

export const PUSH_LIMITS = {
  /** Under Lambda's limit on a request. */
  bodyBytes: 5_000_000,
  idsARequest: 10_000,
  pages: 20_000,
  cohorts: 1000,
  /** Of the ids that wait in one inbox, unless `maxInboxBytes` says otherwise. */
  waitingBytes: 512_000_000,
  waitingDeliveries: 50_000,
  /** Deliveries of one cohort that are still arriving, or came in pages and are remembered. */
  openDeliveries: 1000,
  /** For the pages of one delivery to come. */
  arrivalMs: 6 * HOUR_MS,
  /** What has been applied is remembered, to tell repeats and late batches, until one of these three is passed. */
  rememberedMs: 6 * HOUR_MS,
  rememberedDeliveries: 50_000,
  rememberedBytes: 128_000_000,
} as const;

/** An inbox whose oldest push has waited for longer rings an alarm. GC would have taken it up by then. */
export const INBOX_ALARM_SECONDS = 1800;

const pageNumber = z.int().min(1).max(PUSH_LIMITS.pages);

/** One request. A *delivery* is one request, or several pages that count only once they have all come. */
export const pushSchema = z.object({
  cohort: cohortIdSchema,
  /** For a cohort that this creates. */
  groupType: groupTypeSchema.optional(),
  add: z.array(memberIdSchema).default([]),
  remove: z.array(memberIdSchema).default([]),
  /** Present if the ids are hashes, as `export` prints them. */
  hashedIn: idSchemeSchema.optional(),
  /** The delivery is the whole cohort, and replaces it. */
  isList: z.boolean().optional(),
  /** The sender's name for the delivery, by which a repeat is told. */
  key: z.string().optional(),
  /** When the sender made the changes, in milliseconds since the epoch. It tells a late push. */
  sentAt: z.number().optional(),
  /** Members that the sender listed with no usable id. */
  skipped: z.int().min(0).optional(),
  /** `total` may be left out until the last page. */
  page: z.object({ number: pageNumber, total: pageNumber.optional() }).optional(),
  /** The key of another delivery, with which this one may share its page numbers. */
  siblingKey: z.string().optional(),
  ...attributionSchema.shape,
});
export type Push = z.output<typeof pushSchema>;

export interface PushReceipt {
  /** The inbox had it already. */
  readonly repeated: boolean;
  /** Its delivery does not count yet. */
  readonly lacksPages?: boolean | undefined;
  /** Ids that were left out because they are erased. */
  readonly erased?: number | undefined;
}

/** Which cohort a webhook's pushes go to, and where it has its ids. */
export const webhookOptionsSchema = z.strictObject({
  cohorts: z
    .record(z.string(), cohortIdSchema)
    .optional()
    .describe("Names for cohorts, by the vendor's cohort id. Any other cohort is named by that id."),
  mixpanelId: z
    .string()
    .min(1)
    .optional()
    .describe("The field of Mixpanel's members that holds the id, by default mixpanel_distinct_id."),
});
export type WebhookOptions = z.infer<typeof webhookOptionsSchema>;
