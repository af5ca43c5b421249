// The *activity* says who changed what, and why. Each cohort has a *log* of it, and so has the prefix itself.

import * as z from 'zod';
import { cohortIdSchema } from '../contract/names.js';

/** Who is named for an automatic request, for a definition that a config has changed, and when nobody has said. */
export const ACTORS = { schedule: 'schedule', config: 'config', unknown: 'unknown' } as const;

/** Most are named after their commands. Every push is an `apply`. */
export type ActivityAction =
  | ('sync' | 'accept' | 'rollback' | 'delete' | 'repair' | 'adopt' | 'release' | 'define')
  | ('pause' | 'resume' | 'add' | 'remove' | 'unpin' | 'apply' | 'erase' | 'unerase' | 'restore');

/** Times are ISO 8601. */
export interface ActivityEntry {
  /** As `before`, it asks for the entries that follow this one in the list. */
  readonly id: string;
  readonly time: string;
  /** Absent for what concerns the whole prefix, such as an erasure. */
  readonly cohort?: string | undefined;
  readonly action: ActivityAction;
  readonly by: string;
  readonly reason?: string | undefined;
  /** Such as how many ids, or which parts of the definition. */
  readonly detail?: string | undefined;
  /** Present if it stands for several pushes or automatic changes. `time` is then that of the first. */
  readonly repeated?: { readonly count: number; readonly last: string } | undefined;
}

/** This many of the longest entries stay under Lambda's limit on a response. */
export const ENTRIES_A_PAGE = 1000;

export const activityQuerySchema = z.object({
  cohort: cohortIdSchema.optional(),
  limit: z.int().positive().default(100),
  before: z
    .string()
    .regex(
      /^\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d\.\d{3}Z(_\w+)?)?$/,
      "must be an entry's id or time, or a day such as 2027-01-31",
    )
    .optional(),
});
export type ActivityQuery = z.output<typeof activityQuerySchema>;
