// Cron patterns, in AWS's six fields or the usual five. Croner does the work. This adds what only AWS has: ranges that
// wrap, `L-2`, and `L` as a day of the week.
import { Cron, type CronOptions, CronPattern } from 'croner';

/** The first tick after a time, or infinity if there is none. Both are milliseconds since the epoch. */
export type Schedule = (after: number) => number;

export const WEEK_DAYS: readonly string[] = ['SUN', 'MON', 'TUE', 'WED', 'THU', 'FRI', 'SAT'];
const MONTHS = ['JAN', 'FEB', 'MAR', 'APR', 'MAY', 'JUN', 'JUL', 'AUG', 'SEP', 'OCT', 'NOV', 'DEC'];
const DAY_MS = 86_400_000;
const MINUTE_MS = 60_000;
const LAST_YEAR = 2199;
/** Every month and every change of month comes up in this time. */
const SAMPLE_MS = 400 * DAY_MS;

interface Field {
  readonly first: number;
  readonly count: number;
  readonly names?: readonly string[];
}

const TIME_AND_DATE: readonly Field[] = [
  { first: 0, count: 60 },
  { first: 0, count: 24 },
  { first: 1, count: 31 },
  { first: 1, count: 12, names: MONTHS },
];

/** Hundreds of cohorts share a few sets of days, and going through a year of ticks is slow. */
const dayGaps = new Map<string, number>();

/** It throws if the pattern is not valid. */
export function cronOf(fields: readonly string[]): Schedule {
  const daysEarly = fields.length === 6 && /^L-([1-9]|[12]\d|30)$/i.exec(fields[2]!)?.[1];
  if (daysEarly) return beforeMonthEnd(cronOf(fields.with(2, 'L')), Number(daysEarly));
  const [pattern, options] = forCroner(fields);
  const cron = new Cron(pattern, { ...options, utcOffset: 0 });
  return (after) => cron.nextRun(new Date(after))?.getTime() ?? Number.POSITIVE_INFINITY;
}

/** The names of the days of the week that five fields allow. */
export function weekDaysOf(fields: readonly string[]): string[] {
  const { dayOfWeek } = new CronPattern(forCroner(fields)[0]);
  return WEEK_DAYS.filter((_, at) => dayOfWeek[at]);
}

/** The longest time between two ticks, in milliseconds. */
export function longestGapOf(fields: readonly string[]): number {
  const [minutes, hours, ...days] = fields;
  const { minute, hour } = new CronPattern(forCroner([minutes!, hours!, '*', '*', '*'])[0], undefined, {
    sloppyRanges: true,
  });
  const times = hour.flatMap((isHour, h) =>
    minute.flatMap((isMinute, m) => (isHour && isMinute ? [h * 60 + m] : [])),
  );
  const withinDay = Math.max(...times.map((time, at) => time - (times[at - 1] ?? time)));
  return Math.max(withinDay * MINUTE_MS, longestGapOfDays(days) - (times.at(-1)! - times[0]!) * MINUTE_MS);
}

/** Infinity if they come up too seldom to tell. */
function longestGapOfDays(days: readonly string[]): number {
  const known = dayGaps.get(days.join(' '));
  if (known !== undefined) return known;
  const next = cronOf(['0', '0', ...days]);
  const first = next(Date.now());
  const [day, month] = days;
  const isWeekly = /^[*?]$/.test(day!) && month === '*' && !/[L#]/i.test(days[2]!);
  const end = first + (isWeekly ? 7 * DAY_MS : SAMPLE_MS);
  let longest = 0;
  for (let at = first; at < end; ) {
    const following = next(at);
    // A schedule that ends with its year is judged by its ticks until then.
    if (Number.isFinite(following)) longest = Math.max(longest, following - at);
    at = following;
  }
  longest ||= Number.POSITIVE_INFINITY;
  dayGaps.set(days.join(' '), longest);
  return longest;
}

function forCroner(fields: readonly string[]): [string, CronOptions] {
  const isAws = fields.length === 6;
  // AWS counts the days of the week from 1 for Sunday, and allows `0/15`.
  const kinds = [...TIME_AND_DATE, { first: isAws ? 1 : 0, count: 7, names: WEEK_DAYS }];
  const plain = fields.map((field, at) => (kinds[at] ? unwrapped(field.toUpperCase(), kinds[at]) : field));
  if (!isAws) return [plain.join(' '), { mode: '5-part' }];
  if (plain[4] === 'L') plain[4] = 'SAT';
  if (plain[5]!.split(/\D/).some((year) => Number(year) > LAST_YEAR))
    throw new Error(`A year is at most ${LAST_YEAR}`);
  return [`0 ${plain.join(' ')}`, { mode: '7-part', alternativeWeekdays: true, sloppyRanges: true }];
}

/** Lists the values of each range that runs past the field's end, such as `20-2`. */
function unwrapped(field: string, { first, count, names = [] }: Field): string {
  const numberOf = (text: string): number =>
    names.includes(text) ? first + names.indexOf(text) : Number(text);
  return field.replace(/(?<=^|,)(\w+)-(\w+)(?:\/([1-9]\d*))?(?=,|$)/g, (range, start, end, step = '1') => {
    const [from, to] = [numberOf(start), numberOf(end)];
    if (!(first <= to && to < from && from < first + count)) return range;
    const length = Math.floor((to + count - from) / Number(step)) + 1;
    return Array.from({ length }, (_, at) => first + ((from - first + at * Number(step)) % count)).join(',');
  });
}

function beforeMonthEnd(monthEnds: Schedule, days: number): Schedule {
  return (after) => {
    // February has no 30th day from its end. Five years hold a leap year.
    for (let end = monthEnds(after + days * DAY_MS); end < after + 5 * SAMPLE_MS; end = monthEnds(end))
      if (new Date(end).getUTCDate() > days) return end - days * DAY_MS;
    return Number.POSITIVE_INFINITY;
  };
}
