// A schedule is a rate, AWS's form of cron, or the usual five fields. All times are UTC.
import * as z from 'zod';
import { toError } from '../contract/errors.js';
import { secondsIn } from '../contract/spans.js';
import { cronOf, longestGapOf, type Schedule, weekDaysOf } from './cron.js';

export type { Schedule };

const RATE = /^rate\(([1-9]\d* (?:second|minute|hour|day)s?)\)$/;
/** Scheduler wants a `?` for either the day of the month or the day of the week. */
const AWS_CRON = /^cron\((\S+ \S+ (?:\? \S+ [^\s?]+|[^\s?]+ \S+ \?) \S+)\)$/;
const FIVE_FIELDS = /^(?:[\d*,/-]+ +){3}(?:[\d*,/-]|[A-Za-z]{3})+ +(?:[\d*,/-]|[A-Za-z]{3})+$/;
const ANY_FORM = new RegExp([RATE, AWS_CRON, FIVE_FIELDS].map(({ source }) => source).join('|'));

/** What `run` can follow. `forAws` refuses a little more. */
export const scheduleSchema: z.ZodString = z
  .string()
  .regex(ANY_FORM, 'must look like rate(1 hour), cron(15 * * * ? *) or 15 * * * *')
  .superRefine((text, context) => {
    const problem = ANY_FORM.test(text) && problemOf(text);
    if (problem) context.addIssue({ code: 'custom', message: `${text} ${problem}` });
  });

export function scheduleOf(text: string): Schedule {
  const rate = RATE.exec(text)?.[1];
  return rate ? (after) => after + secondsIn(rate) * 1000 : cronOf(fieldsOf(text));
}

/** The time between a rate's ticks, or a cron's longest, in seconds. Undefined for anything that is no schedule. */
export function gapOf(text: string): { seconds: number; isRate: boolean } | undefined {
  const rate = RATE.exec(text)?.[1];
  if (rate) return { seconds: secondsIn(rate), isRate: true };
  if (!scheduleSchema.safeParse(text).success) return undefined;
  return { seconds: longestGapOf(fieldsOf(text)) / 1000, isRate: false };
}

/** The same schedule as EventBridge Scheduler takes it. */
export function forAws(text: string): string {
  if (RATE.exec(text)?.[1]?.includes('second')) throw new Error('AWS has no rate of seconds');
  if (!FIVE_FIELDS.test(text)) return text;
  const fields = fieldsOf(text.toUpperCase());
  const [minute, hour, day, month, weekDay] = fields;
  if (weekDay === '*') return `cron(${minute} ${hour} ${day} ${month} ? *)`;
  if (day !== '*') throw new Error('AWS takes days of the month or days of the week, but not both');
  // Names, because the two forms number the days differently.
  return `cron(${minute} ${hour} ? ${month} ${weekDaysOf(fields).join(',')} *)`;
}

function fieldsOf(cron: string): string[] {
  return (AWS_CRON.exec(cron)?.[1] ?? cron).split(/ +/);
}

function problemOf(text: string): string | undefined {
  try {
    return Number.isFinite(scheduleOf(text)(Date.now())) ? undefined : 'is never due';
  } catch (error) {
    return `is not a valid schedule (${toError(error).message.replace('CronPattern: ', '')})`;
  }
}
