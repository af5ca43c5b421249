// What an export says of itself beside its ids: that a row is no member, or that the list is not all there.
import type { Rows } from '../rows.js';
import { normalised } from './columns.js';
import { type Fields, isFields, JsonNumber, MAX_DEPTH } from './json-paths.js';

/** A column whose value can say that a row's id is not a member. */
export interface Flag {
  readonly name: RegExp;
  readonly value: RegExp;
  readonly problem: string;
}

const DELETED =
  'the row is marked as deleted. Leave such rows out of the export, or that column if they are members.';

const FLAGS: readonly Flag[] = [
  // A time counts, unless it is the start of an epoch.
  {
    name: /^(fivetran|sdc|abcdc|peerdb|hoodie)?(is)?deleted(at)?$/,
    value: /^(t|true|y|yes)$|^(?!1970-01-01|0001-)0?[1-9]/i,
    problem: DELETED,
  },
  { name: /^(op|changetype|metadataaction)$/, value: /^(d|delete)$/i, problem: DELETED },
  {
    name: /^change$/,
    value: /^(joined|left)$/,
    problem: 'this is a list of changes, not of members. Use changes --joined, changes --left or export.',
  },
  {
    name: /^pin$/,
    value: /^(in|out)$/,
    problem: `this is a list of pins, not of members. Pick out one kind, as with jq -r '.[] | select(.pin == "in").id'.`,
  },
];

/** People who are erased have often been deleted upstream, so that mark is no fault in a list of them. */
export function flagOf(column: string, { isErasure }: Rows): Flag | undefined {
  const name = normalised(column);
  return FLAGS.find((flag) => flag.name.test(name) && !(isErasure && flag.problem === DELETED));
}

export function refuseFlagged(flag: Flag, value: unknown, rows: Rows): void {
  if (flag.value.test(textOf(value).trim())) throw rows.invalid(flag.problem);
}

const NEXT =
  /^((odata)?next(page|records)?(cursor|link|ur[li]|token|offset)?|continuationtoken|(has)?more|hasnext(page)?|(is)?truncated)$/;
const PREVIOUS = /^(has)?prev(ious)?(page)?$/;
const TOTAL = /^total(count|size|results)?$|^count$/;

/** Refuses an API's pages unless the first has none before it, the last has none after it, and they add up. */
export function refuseSomePages(first: Fields, last: Fields, rows: Rows): void {
  const isSet = (value: unknown): boolean => !/^(|null|false|0)$/.test(textOf(value));
  const says = (page: Fields, name: RegExp, test: (value: unknown) => boolean): string | undefined =>
    fieldsIn(page).find(([key, value]) => name.test(normalised(key)) && test(value))?.[0];
  const field =
    says(last, NEXT, isSet) ??
    says(first, PREVIOUS, isSet) ??
    says(last, TOTAL, (total) => Number(textOf(total)) > rows.count);
  if (field === undefined) return;
  throw rows.invalid(
    `the list is incomplete: by its "${field}", there are other pages. Fetch them all with --exec, one after another.`,
  );
}

/** Refuses a lone object that tells of a job or a failure. Its id is the job's. */
export function refuseReport(fields: Fields, isGuess: boolean, rows: Rows): void {
  const isReport = Object.entries(fields).some(([name, value]) => {
    if (/^errors?$/i.test(name)) return !/^(|null|false)$/.test(textOf(value));
    if (!/^(status|state|message|progress)$/i.test(name)) return false;
    return isGuess || /^(queued|pending|running|processing|in.progress|failed|error)$/i.test(textOf(value));
  });
  if (!isReport) return;
  throw rows.invalid(
    'this is one object with a status or an error, not a list. Fetch the finished export. If it is a member, put it in a JSON array.',
  );
}

/** At any depth, but not inside a list. */
function fieldsIn(fields: Fields, depth: number = 0): [string, unknown][] {
  return Object.entries(fields).flatMap((field) => [
    field,
    ...(isFields(field[1]) && depth < MAX_DEPTH ? fieldsIn(field[1], depth + 1) : []),
  ]);
}

function textOf(value: unknown): string {
  if (value instanceof JsonNumber) return value.text;
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  if (typeof value === 'object' && value !== null) return Object.keys(value).length > 0 ? 'object' : '';
  return String(value as string | null);
}
