import prettyMs from 'pretty-ms';

/** Such as `1 day 2 hours`. */
export function inWords(seconds: number): string {
  return prettyMs(seconds * 1000, { verbose: true, unitCount: 2 });
}

/** Such as `3 hours ago`. A time that another clock has put in the future is `just now`. */
export function ageOf(time: string | undefined, now: number): string | undefined {
  if (time === undefined) return undefined;
  const ms = now - Date.parse(time);
  return ms < 1000 ? 'just now' : `${prettyMs(ms, { verbose: true, compact: true, hideYear: true })} ago`;
}

export function withAge(time: string | undefined, now: number): string | undefined {
  return time && `${time} (${ageOf(time, now)})`;
}
