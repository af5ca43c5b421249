import { excerpt, quoted } from '../../contract/errors.js';
import { schemeOfHeading } from '../../contract/id-scheme.js';
import { DEFAULT_GROUP_TYPE } from '../../contract/names.js';
import type { Notes } from '../../contract/notes.js';
import { Quotation, quoting, type Wording, withContent } from '../../contract/wording.js';
import type { Rows } from '../rows.js';

const MAX_LISTED = 30;

/** What `export` writes above ids that would be doubted. */
export const EXACT_HEADING = 'exact_id';

const USER_ID = /^(user|distinct)ids?$/;
const OTHER_ID =
  /^((member|customer|external|externaluser|device|account|person|profile|visitor|group|org|exact)?ids?|uid|uuid|guid)$/;

/** A name without its case, padding and punctuation: `$distinct_id` and ` Distinct ID` are the same. */
export function normalised(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
}

export function isUserId(name: string): boolean {
  return USER_ID.test(normalised(name));
}

/** Such a name wins over other ids, because an export of users often carries their account or device too. */
export function isOwnId(name: string, { groupType = DEFAULT_GROUP_TYPE }: Rows): boolean {
  const type = normalised(groupType);
  return type === 'user' ? isUserId(name) : [`${type}id`, `${type}ids`].includes(normalised(name));
}

export function isUsualName(name: string): boolean {
  return isUserId(name) || OTHER_ID.test(normalised(name)) || schemeOfHeading(name) !== undefined;
}

/** Whether a cell reads as the heading of some kind of id, such as `amplitude_id`, and not as a value. */
export function isHeading(cell: string): boolean {
  return (
    isUsualName(cell) ||
    /^\$?([a-z]+ |([a-z]+[_.-])+)(id|ids|uuid)$|^e-?mail([ _]?address)?$/i.test(cell) ||
    /^[A-Za-z][a-z]{2,}I[Dd]s?$/.test(cell)
  );
}

export function isColumnNumber(column: string): boolean {
  return /^\d+$/.test(column);
}

/** Whether `name` is the one that `--column` asks for, whatever its case or padding. */
export function isNamed(name: string, column: string): boolean {
  return name === column || (normalised(column) !== '' && normalised(name) === normalised(column));
}

/** What seems to be a column's name may be a member's id, so only the usual names are logged. */
export function named(name: string): Wording {
  return isUsualName(name) ? withContent(excerpt(name)) : excerpt(name);
}

export function listed(names: readonly string[]): Quotation {
  const list = (some: readonly string[], rest: string): string => {
    const shown = some.slice(0, MAX_LISTED).map((name) => withContent(excerpt(name)));
    const more = names.length - shown.length;
    return more > 0 ? `${shown.join(', ')} and ${more} ${rest}` : shown.join(', ');
  };
  const usual = names.filter(isUsualName);
  return new Quotation(
    list(names, 'more'),
    usual.length > 0 ? list(usual, 'not logged') : `not logged (${names.length} in all)`,
  );
}

/** For the notes, which are logged: a name is kept only if it is a usual one, or the user's own. */
export function columnNote(
  name: string | undefined,
  number: number | undefined,
  asked: string | undefined,
): Notes['column'] {
  if (name === undefined) return { number };
  if (isUsualName(name)) return { name: name.slice(0, 100), number };
  return asked === undefined || isColumnNumber(asked) ? { number } : { name: asked.slice(0, 100), number };
}

export function idsInColumn(name: string): Quotation {
  return quoting`its ids in the column ${named(normalised(name))}`;
}

/** The columns that could hold the ids, going by their names. It is empty unless one of them is likely to. */
function candidates(names: readonly string[], rows: Rows): readonly string[] {
  if (names.length === 1) return names;
  if (rows.isErasure) return [];
  if (names.some((name) => isOwnId(name, rows)))
    return names.filter((name) => isOwnId(name, rows) || normalised(name) === 'id');
  const type = normalised(rows.groupType ?? DEFAULT_GROUP_TYPE);
  const isLikely = (name: string): boolean =>
    isUsualName(name) ||
    ['uuid', 'guid', 'uid', 'address', ''].some((end) => normalised(name) === type + end);
  const isSomeId = (name: string): boolean =>
    /[^a-z](u?u?id|guid)s?$/i.test(name) || /[a-z](Id|ID|Uuid|UUID)s?$/.test(name);
  const likely = names.filter(isLikely);
  // A bare `user` may as well be a name, so it is only ever a rival.
  if (likely.every((name) => normalised(name) === 'user')) return [];
  // A vendor calls its customer's id external, and has ids of its own beside it.
  if (likely.every((name) => normalised(name).startsWith('external'))) return likely;
  return names.filter((name) => isLikely(name) || isSomeId(name));
}

/** The index of the column that holds the ids. Never a guess between two. */
export function idColumn(
  names: readonly string[],
  column: string | undefined,
  rows: Rows,
  toList: readonly string[] = names,
): number {
  const where = (test: (name: string, index: number) => boolean): number[] =>
    names.flatMap((name, index) => (test(name, index) ? [index] : []));

  let found: number[];
  if (column === undefined) {
    const possible = candidates(names, rows);
    found = where((name) => possible.includes(name));
  } else if (isColumnNumber(column)) {
    found = where((_, index) => index + 1 === Number(column));
  } else {
    found = where((name) => name === column);
    if (found.length === 0) found = where((name) => isNamed(name, column));
  }
  if (found.length === 1) return found[0]!;

  const problem =
    column !== undefined && found.length === 0
      ? `there is no column ${quoted(column)}`
      : rows.isErasure && column === undefined
        ? 'an erasure never guesses which column holds the ids'
        : 'it is not clear which column holds the ids';
  throw rows.invalid(
    quoting`${problem}. The columns are ${listed(toList)}. Pass --column with a name or a number.`,
  );
}
