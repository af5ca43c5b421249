import * as z from 'zod';
import { cohortIdSchema } from '../contract/names.js';

/** How many ids two cohorts share. */
export interface Overlap {
  readonly both: number;
  readonly onlyFirst: number;
  readonly onlySecond: number;
}

/** How far a count has come. `versions` tells whether the cohorts are still as they were. */
const overlapProgressSchema = z.object({ bucket: z.int().min(0), both: z.int(), versions: z.string() });

export interface OverlapPage extends Overlap {
  /** Present if the figures are not final yet. */
  readonly next?: z.infer<typeof overlapProgressSchema> | undefined;
}

export const overlapCallSchema = z.object({
  operation: z.literal('overlap'),
  first: cohortIdSchema,
  second: cohortIdSchema,
  from: overlapProgressSchema.optional(),
});
export type OverlapCall = z.infer<typeof overlapCallSchema>;

/** Asks which computed cohorts should follow their inputs now. */
export const behindCallSchema = z.object({
  operation: z.literal('behind'),
  /** For a caller that waits for them: these cohorts, and all that are computed from them. Absent is all. */
  of: z.array(cohortIdSchema).optional(),
  /** The caller has seen to these already. */
  except: z.array(cohortIdSchema).optional(),
});
export type BehindCall = z.infer<typeof behindCallSchema>;

export interface Behind {
  /** The caller starts a reconcile for each. */
  readonly due: string[];
  /** A sentence for each that has a broken input. */
  readonly problems: string[];
}
