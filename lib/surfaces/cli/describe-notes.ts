import { quoted } from '../../contract/errors.js';
import { formatCount } from '../../contract/figures.js';
import { NO_NOTES, type Notes, type QuotedLine, type Remark } from '../../contract/notes.js';
import { GUESSED_SKIPS, ODD_CAUSES, SKIP_CAUSES } from '../../contract/remarks.js';
import type { Result } from '../../contract/result.js';

const CAUSES: Readonly<Record<string, string>> = { ...SKIP_CAUSES, ...ODD_CAUSES };

/** Which column was read, and which lines were not. */
export function describeNotes({ column, skipped }: Notes): string[] {
  const name = column && (column.name === undefined ? column.number : quoted(column.name));
  return [
    ...(name === undefined ? [] : [`  Column: ${name}.`]),
    ...skipped.map((remark) => `  Skipped: ${whereOf(remark, [])}: ${CAUSES[remark.cause] ?? remark.cause}.`),
  ];
}

/** What may have cost a member, or added a false one. `quotes` has the rows' text, for a person at a terminal. */
export function warningsOf(
  {
    notes: { skipped, odd } = NO_NOTES,
    warning,
    notFollowed = [],
  }: Pick<Result, 'notes' | 'warning' | 'notFollowed'>,
  quotes: readonly QuotedLine[] = [],
): string[] {
  const describe = (verdict: string) => (remark: Remark) =>
    `${verdict} ${whereOf(remark, quotes)}: ${CAUSES[remark.cause] ?? remark.cause}.`;
  return [
    ...skipped.filter(({ cause }) => GUESSED_SKIPS.includes(cause)).map(describe('skipped')),
    ...odd.map(describe('read as ids, but odd:')),
    ...(warning ? [warning] : []),
    ...notFollowed,
  ];
}

function whereOf({ file, lines, count }: Remark, quotes: readonly QuotedLine[]): string {
  const shown = lines.map((line) => {
    const quote = quotes.findLast((other) => other.file === file && other.line === line);
    return quote ? `${line} ${quote.text.withContent()}` : line;
  });
  const more = count > lines.length ? ` and ${formatCount(count - lines.length)} more` : '';
  return `${file}, ${lines.length > 1 ? 'lines' : 'line'} ${shown.join(', ')}${more}`;
}
