// A cohort is stale when no sync has succeeded for its `staleAfter`. lib/config/stale-after.ts has the default.
import * as z from 'zod';
import { type Span, secondsIn, spanSchema } from './spans.js';

/** As far as a CloudWatch alarm looks back. */
export const LONGEST_STALE_SECONDS: number = secondsIn('7 days');

/** False is never. */
export const staleAfterSchema: z.ZodType<Span | false, Span | false> = z.union(
  [z.literal(false), spanSchema],
  'must be false, a number of seconds, or look like "3 hours"',
);
