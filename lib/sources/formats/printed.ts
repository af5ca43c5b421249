// What database clients print for people, which is not an export: values may be padded, wrapped or cut short.
import { SAMPLE_ROWS } from '../limits.js';
import type { Rows } from '../rows.js';
import { isHeading } from './columns.js';

const ADVICE =
  'Have the tool write CSV: psql --csv, mysql --batch, sqlite3 -csv -header, duckdb -csv, bcp for SQL Server, or Export-Csv in PowerShell.';

const RULE =
  /^(?=.*([-=─═━]{2}|\|:?-:?\|))[-=+|:,;\s\u2500-\u257f]+$|^[┌┏╭╔].*[┐┓╮╗]$|^-\[ RECORD \d+ ]|^\*+ \d+\. row \*+$/;
/** A field on a line of its own, as PowerShell's lists and sqlite3 -line have it. */
const FIELD = /^(\w+) +[:=](?: |$)/;
/** A tool may print a few lines of its own above a table, such as `SET`. */
const MAX_LINES_ABOVE_RULE = 4;

export function isRule(line: string): boolean {
  return RULE.test(line);
}

/** Refuses a table that has a rule under its header, or a border above it, or is printed a field to a line. */
export function refusePrintedTable(opening: string, rows: Rows): void {
  const lines = opening.split('\n', SAMPLE_ROWS).map((line) => line.trim());
  const hasHeading = (line: string): boolean =>
    line.split(/[,;|\t│]|\s\s+/).some((cell) => isHeading(cell.trim()));
  const top = lines.findIndex((line) => line !== '');
  // The opening may end in the middle of its last line.
  const labels = lines
    .slice(0, -1)
    .filter(Boolean)
    .map((line) => FIELD.exec(line)?.[1]);
  if (labels.every(Boolean) && labels.some((label) => isHeading(label!))) {
    rows.position = top + 1;
    throw rows.invalid(`this is a printed table, with a field on each line. ${ADVICE}`);
  }
  const at = lines.findIndex((line, index) => {
    if (!RULE.test(line)) return false;
    if (index === top) return /^(\d+\. )?[|│┃║]|\w\s*[|:] /.test(lines[index + 1] ?? '');
    // A title may be underlined too, and then the header is still to come.
    const above = lines[index - 1]!;
    const isLast = !lines.slice(index + 1).some((other) => other !== above && hasHeading(other));
    if (!isLast) return hasHeading(above) && /^\(\d+ .*\)$/.test(lines.findLast(Boolean)!);
    // A rule spans its heading, which tells it from a placeholder such as `--`.
    if (above === '' || (line.length < above.length && !/^[|+\u2500-\u257f]/.test(line))) return false;
    return (
      hasHeading(above) || (index <= top + MAX_LINES_ABOVE_RULE && line.length > 2 && !/\d$/.test(above))
    );
  });
  if (at < 0) return;
  rows.position = at + 1;
  throw rows.invalid(`this is a printed table, with a rule of dashes. ${ADVICE}`);
}
