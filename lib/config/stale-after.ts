// The time after which a configured cohort is stale. The alarm on AWS, `status` and the metrics all take it from here.
import { type Span, secondsIn } from '../contract/spans.js';
import { LONGEST_STALE_SECONDS } from '../contract/staleness.js';
import { gapOf } from './schedule.js';

const SHORTEST_DEFAULT_SECONDS = secondsIn('30 minutes');
/** So many ticks may fail or be late. */
const SPARE_TICKS = 2;
/** A cron names the time by which its refresh is expected, so a daily one is not given two more days. */
const LONGEST_CRON_GRACE_SECONDS = secondsIn('2 hours');
/** An export whose times are not known is taken to come daily. */
const UNKNOWN_GAP = { seconds: secondsIn('1 day'), isRate: false };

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
  const { seconds, isRate } = gapOf(schedule ?? '') ?? UNKNOWN_GAP;
  // An alarm cannot wait out a longer pause than it can look back.
  if (seconds >= LONGEST_STALE_SECONDS) return false;
  const grace = Math.min(
    SPARE_TICKS * seconds,
    isRate ? Number.POSITIVE_INFINITY : LONGEST_CRON_GRACE_SECONDS,
  );
  return Math.min(Math.max(seconds + grace, SHORTEST_DEFAULT_SECONDS), LONGEST_STALE_SECONDS);
}
