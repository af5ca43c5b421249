import * as z from 'zod';
import { type ActivityEntry, activityQuerySchema } from '../../activity/schema.js';
import { bulkQuerySchema } from '../../bulk/schema.js';
import { type Behind, behindCallSchema, type OverlapPage, overlapCallSchema } from '../../computed/schema.js';
import { type GcPass, gcPassSchema } from '../../contract/gc.js';
import { schemeOptionsSchema } from '../../contract/id-scheme.js';
import { attributionSchema } from '../../contract/labels.js';
import { cohortIdSchema, digestSchema, groupTypeSchema, memberIdSchema } from '../../contract/names.js';
import type { Samples } from '../../contract/result.js';
import { settingOverridesSchema } from '../../contract/settings.js';
import type { CohortStatus, MemoryUse } from '../../contract/status.js';
import type { KeepPass, Restoration, VaultStatus } from '../../contract/vault.js';
import { keepPassSchema, restoreRequestSchema } from '../../contract/vault.js';
import { type VerifyPass, verifyPassSchema } from '../../contract/verify.js';
import { ERASURE_CALLS, type ErasureReplies } from '../../erasure/schema.js';
import {
  type ChangePage,
  type Explanation,
  type HistoryEntry,
  pageTokenSchema,
  sinceSchema,
} from '../../history/schema.js';
import type { Switched } from '../../pausing/schema.js';
import type { PersonEntry } from '../../person/schema.js';
import { type PinPage, pinChangeSchema } from '../../pins/schema.js';
import { type PushReceipt, pushSchema } from '../../pushes/schema.js';

export interface MemberPage {
  readonly ids: string[];
  /** Absent on the last page. */
  readonly next?: string | undefined;
}

const operationSchema = z.discriminatedUnion('operation', [
  z.object({ operation: z.literal('status'), cohort: cohortIdSchema.optional() }),
  z.object({ operation: z.literal('memberships'), groupType: groupTypeSchema, id: memberIdSchema }),
  bulkQuerySchema.extend({ operation: z.literal('membershipsOfEach') }),
  z.object({ operation: z.literal('person'), id: memberIdSchema, groupType: groupTypeSchema.optional() }),
  z.object({ operation: z.literal('members'), cohort: cohortIdSchema, from: pageTokenSchema.optional() }),
  z.object({ operation: z.literal('history'), cohort: cohortIdSchema }),
  z.object({ operation: z.literal('heldSamples'), cohort: cohortIdSchema, digest: digestSchema }),
  z.object({ operation: z.literal('recentSizes'), cohorts: z.array(cohortIdSchema).max(100) }),
  z.object({
    operation: z.literal('changes'),
    cohort: cohortIdSchema,
    since: sinceSchema.optional(),
    page: pageTokenSchema.optional(),
  }),
  z.object({ operation: z.literal('explain'), cohort: cohortIdSchema, id: memberIdSchema }),
  z.object({
    operation: z.literal('pins'),
    cohort: cohortIdSchema,
    from: z.string().regex(/^\d+$/).optional(),
  }),
  z.object({ operation: z.literal('push'), push: pushSchema, settings: settingOverridesSchema.optional() }),
  z.object({ operation: z.literal('cancelPush'), cohort: cohortIdSchema, key: z.string() }),
  pinChangeSchema.extend({ operation: z.literal('changePins') }),
  z.object({ operation: z.literal('expirePins'), cohort: cohortIdSchema.optional() }),
  z.object({ operation: z.literal('setPaused'), cohort: cohortIdSchema, paused: z.boolean() }),
  z.object({ operation: z.literal('setAllPaused'), paused: z.boolean() }),
  activityQuerySchema.extend({ operation: z.literal('activity') }),
  z.object({ operation: z.literal('gc'), pass: gcPassSchema }),
  z.object({ operation: z.literal('verify'), pass: verifyPassSchema }),
  z.object({ operation: z.literal('vault') }),
  z.object({ operation: z.literal('memory') }),
  z.object({ operation: z.literal('keep'), pass: keepPassSchema }),
  restoreRequestSchema.extend({ operation: z.literal('restore') }),
  overlapCallSchema,
  behindCallSchema,
  ...ERASURE_CALLS,
]);

/** The admin function's input. Any call may say what the ids in it go through, and who makes it and why. */
export const adminCallSchema = operationSchema.and(
  schemeOptionsSchema.extend(attributionSchema.shape).strip(),
);
export type AdminCall = z.output<typeof adminCallSchema>;

/** Those that the activity lists, and so need `by` and `reason`. */
export const CHANGING_OPERATIONS: ReadonlySet<AdminCall['operation']> = new Set([
  ...(['changePins', 'push', 'setPaused', 'setAllPaused'] as const),
  ...(['erase', 'unerase', 'endRestore', 'restore'] as const),
]);

/** Its output, by operation. */
export interface AdminReplies extends ErasureReplies {
  readonly status: CohortStatus[];
  readonly memberships: string[];
  /** For the first ids, or all if their cohorts fit in one reply. */
  readonly membershipsOfEach: string[][];
  readonly person: PersonEntry[];
  readonly members: MemberPage;
  readonly history: HistoryEntry[];
  readonly heldSamples: Samples;
  readonly recentSizes: number[][];
  readonly changes: ChangePage;
  readonly explain: Explanation;
  readonly pins: PinPage;
  /** How many of the ids were left out, as they are erased. */
  readonly changePins: number;
  /** Those that need a reconcile. */
  readonly expirePins: { readonly cohorts: string[] };
  readonly push: PushReceipt;
  readonly cancelPush: null;
  readonly setPaused: CohortStatus;
  readonly overlap: OverlapPage;
  readonly behind: Behind;
  readonly setAllPaused: Switched;
  readonly activity: ActivityEntry[];
  readonly gc: GcPass;
  readonly verify: VerifyPass;
  readonly memory: MemoryUse;
  readonly vault: VaultStatus | null;
  readonly keep: KeepPass;
  readonly restore: Restoration & { readonly restart: string[] };
}

/** In place of the reply to a decision that is applied and not kept. The caller must still finish applying it. */
export interface UnkeptReply {
  readonly notKept: string;
  readonly reply: unknown;
}
