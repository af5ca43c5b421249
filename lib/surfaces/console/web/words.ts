import { counted, formatCount } from '../../../contract/figures.js';
import type { Result } from '../../../contract/result.js';

const UNITS = [
  ['day', 86_400],
  ['hour', 3600],
  ['minute', 60],
  ['second', 1],
] as const;

/** Where the buttons have another word for an action than the command has. */
const ACTIONS: Readonly<Record<string, string>> = {
  sync: 'refresh',
  'dry-run': 'preview',
  accept: 'approve',
  add: 'pin in',
  remove: 'pin out',
  apply: 'push',
  reconcile: 'update',
};

export function nameOf(action: string): string {
  return ACTIONS[action] ?? action;
}

/** Such as `3 hours`. A unit is used from two of it up, so that 90 minutes are not rounded. */
export function spanOf(seconds: number): string {
  const [unit, length] = UNITS.find(([, one]) => seconds >= 2 * one || seconds === one) ?? UNITS[3];
  return counted(Math.round(seconds / length), unit);
}

export function ageOf(time: string): string {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  if (Math.abs(seconds) < 60) return seconds < -5 ? 'in under a minute' : 'just now';
  const span = spanOf(Math.round(Math.abs(seconds) / 60) * 60);
  return seconds > 0 ? `${span} ago` : `in ${span}`;
}

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

export function dateOf(time: string | number): string {
  return DATE.format(new Date(time));
}

/** The command's sentences give times as ISO 8601, and versions by the number that its options take. */
export function forPeople(sentences: string): string {
  return sentences
    .replace(/, version \d{13}|\bin version \d{13}, /g, '')
    .replace(/version \d{13} of /g, '')
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => (Date.parse(time) ? dateOf(time) : time));
}

export function shareOf(part: number, whole: number): string {
  return (whole ? part / whole : 0).toLocaleString('en-US', { style: 'percent', maximumFractionDigits: 1 });
}

export function describeResult({ outcome, size, added, removed, reason }: Result): string {
  const [members, joined, left] = [counted(size, 'member'), formatCount(added), formatCount(removed)];
  if (outcome === 'held') return `The new version is held. ${reason}`;
  if (outcome === 'superseded') return `It was not carried out. ${reason}`;
  if (outcome === 'planned')
    return `${joined} would join and ${left} would leave, which makes ${members}. ${reason ? `It would be held. ${reason}` : ''}`;
  if (outcome === 'unchanged') return `Nobody joined or left. It has ${members}.`;
  return `${joined} joined and ${left} left. It has ${members}.`;
}
