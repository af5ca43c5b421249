// A cohort is stale when no sync has succeeded for its `staleAfter`. The alarm on AWS, `status` and the
// metrics all take that time from here.
import * as z from 'zod';
import { type Span, secondsIn, spanSchema } from './spans.js';

/** As far as a CloudWatch alarm looks back. */
export const LONGEST_STALE_SECONDS: number = secondsIn('7 days');
const SHORTEST_DEFAULT_SECONDS = secondsIn('30 minutes');
const TICKS = 3;

/** False is never. */
export const staleAfterSchema: z.ZodType<Span | false, Span | false> = z.union(
  [z.literal(false), spanSchema],
  'must be false, a number of seconds, or look like "3 hours"',
);

/** What a cohort's configuration says about its refreshes. */
export interface RefreshPlan {
  /** `rate(...)`, or any form of cron. */
  readonly schedule?: string | undefined;
  readonly marker?: string | undefined;
  readonly staleAfter?: Span | false | undefined;
}

/** In seconds, or false for never. Undefined when the configuration has nothing to say. */
export function staleAfterOf({ schedule, marker, staleAfter }: RefreshPlan): number | false | undefined {
  if (staleAfter !== undefined) return staleAfter === false ? false : secondsIn(staleAfter);
  if (!schedule && !marker) return undefined;
  const interval = secondsIn(/^rate\((.*)\)$/.exec(schedule ?? '')?.[1] ?? '');
  if (Number.isNaN(interval)) return secondsIn('26 hours');
  // An alarm cannot wait out a longer pause than it can look back.
  if (interval >= LONGEST_STALE_SECONDS) return false;
  return Math.min(Math.max(TICKS * interval, SHORTEST_DEFAULT_SECONDS), LONGEST_STALE_SECONDS);
}
