import * as z from 'zod';

const SECONDS = { second: 1, minute: 60, hour: 3600, day: 86_400 } as const;
const LONGEST_SECONDS = 3650 * SECONDS.day;
const error = 'must be a number of seconds, or look like "3 hours"';

/** A length of time: a number of seconds, or text such as `90 minutes` or `1 day`. */
export type Span = number | string;

export const spanSchema: z.ZodType<Span, Span> = z
  .union([z.number(), z.string()], { error })
  .refine((span) => secondsIn(span) >= 1 && secondsIn(span) <= LONGEST_SECONDS, { error });

/** Whether a stored time is from a clock that was ahead and has been put right, beyond the drift between servers. */
export function isFromTheFuture(time: number, now: number): boolean {
  return time > now + SECONDS.minute * 1000;
}

/** NaN for text that is not a span. */
export function secondsIn(span: Span): number {
  const [, count, unit = 'second'] =
    /^(\d+(?:\.\d+)?)(?: (second|minute|hour|day)s?)?$/.exec(`${span}`) ?? [];
  return Number(count) * SECONDS[unit as keyof typeof SECONDS];
}
