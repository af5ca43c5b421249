import { excerpt } from '../../contract/errors.js';
import { DELIMITERS } from '../../contract/source.js';
import { quoting } from '../../contract/wording.js';
import { isWords } from '../doubts.js';
import type { Rows } from '../rows.js';
import { withoutTrailing } from './cells.js';
import { idColumn, isColumnNumber, isHeading, isUsualName, listed } from './columns.js';
import { extensionOf, otherTextKind, startsLikeJson } from './detect.js';
import type { ReadOptions } from './format.js';
import { findHeader, VALUE } from './header.js';
import { refuseRivals } from './nested.js';
import { refusePrintedTable } from './printed.js';
import { holdsSeparator, isTrueOfMost, possibleTables, type Row, type Table } from './sample.js';

/** Where a text file's header and columns are. */
export interface TableShape {
  /** Absent in a file of one column. */
  readonly delimiter: string | undefined;
  readonly width: number;
  readonly column: number;
  readonly header: readonly string[] | undefined;
  /** Lines up to and including the header. */
  readonly headerLines: number;
  /** In a file of one column, a delimiter that ends the lines. */
  readonly trailing?: string | undefined;
}

/** With which a file tells Excel its delimiter. */
const SEP_LINE = /^"?sep=([^\w\n])"?[,;]*(?=\n|$)/i;

/** Whether an id among the opening rows could make a bare list look like something else. */
export function couldMislead(id: string): boolean {
  return (
    holdsSeparator(id) ||
    SEP_LINE.test(id) ||
    isHeading(id.trim()) ||
    startsLikeJson(id) ||
    otherTextKind(id) !== undefined
  );
}

/** Tells a file's shape from its opening text, or says which option would settle it. */
export function tableShapeOf(opening: string, options: ReadOptions, rows: Rows): TableShape {
  if (options.format === 'lines') return shapeOfRows(opening, options, rows);
  refusePrintedTable(opening, rows);
  const [line, mark] = SEP_LINE.exec(opening) ?? [];
  const named = Object.entries(DELIMITERS).find(([, delimiter]) => delimiter === mark)?.[0];
  if (!line) return shapeOfRows(opening, options, rows);
  if (!named) throw rows.invalid('its sep= line names a delimiter that cannot be read. Save it with commas.');
  rows.skip('delimiter', 1, line);
  const delimiter = options.delimiter ?? (named as keyof typeof DELIMITERS);
  const shape = shapeOfRows(opening.slice(line.length), { ...options, delimiter }, rows);
  return { ...shape, headerLines: Math.max(1, shape.headerLines) };
}

function shapeOfRows(opening: string, options: ReadOptions, rows: Rows): TableShape {
  const tables = possibleTables(opening, options);
  if (tables.every((table) => table.rows.length === 0)) {
    return { delimiter: undefined, width: 1, column: 0, header: undefined, headerLines: 0 };
  }
  const found = findHeader(tables, options, rows);
  const table = found?.table ?? likeliest(tables, options, rows);
  const first = found?.row ?? table.rows[0]!;
  const { cells } = first;
  const hasHeader = found !== undefined || options.header === true;

  const body = table.rows.filter(({ line }) => line > (hasHeader ? first.line : 0));
  if (hasHeader) noteSkippedLines(opening, first, options, rows);

  const trailing = options.column === undefined && (hasHeader ? cells.length === 1 && ',' : table.delimiter);
  if (trailing && options.format !== 'lines' && !options.delimiter && endsEachId(trailing, body)) {
    const headerLines = hasHeader ? first.line : 0;
    return {
      delimiter: undefined,
      width: 1,
      column: 0,
      header: hasHeader ? cells : undefined,
      headerLines,
      trailing,
    };
  }

  rows.position = first.line;
  if (!hasHeader) requireNoHeader(table, options, rows);
  // Delimiters at the ends of the rows make columns that have neither a name nor values.
  const isUsed = (name: string, at: number): boolean => name !== '' || body.some((row) => row.cells[at]);
  const used = options.column === undefined ? cells.slice(0, cells.findLastIndex(isUsed) + 1) : cells;
  const column = idColumn(used, options.column, rows);
  if (hasHeader && options.column === undefined) {
    // A flattened export has its nested fields as columns, such as `properties.distinct_id`.
    const paths = cells.filter((_, at) => at !== column).map((cell) => cell.split('.'));
    refuseRivals(
      cells[column]!,
      paths.filter(({ length }) => length > 1),
      [],
      rows,
    );
  }
  rows.position = 0;
  if (
    hasHeader &&
    cells[column] === '' &&
    column === cells.length - 1 &&
    widthUnder(cells, body) < cells.length
  ) {
    throw rows.invalid('the rows end before that column. Check --column.');
  }
  // Whoever asks for a column does not want whole rows for ids, even if the first row has only one cell.
  const isSplit = cells.length > 1 || options.delimiter || (!found && options.column);
  return {
    delimiter: isSplit ? table.delimiter : undefined,
    width: hasHeader && cells.length > 1 ? widthUnder(cells, body) : cells.length,
    column,
    header: hasHeader ? cells : undefined,
    headerLines: hasHeader ? first.line : 0,
  };
}

function noteSkippedLines(opening: string, header: Row, options: ReadOptions, rows: Rows): void {
  const above = opening.split('\n', header.line - header.text.split('\n').length);
  for (const [index, text] of above.entries()) {
    if (/[^\s,;|]/.test(text)) rows.skip('title', index + 1, text);
  }
  const isSure = options.header || options.column || header.cells.length > 1 || isUsualName(header.cells[0]!);
  rows.skip(isSure ? 'header' : 'guessed-header', header.line, header.text);
}

/** Whether the rows are single ids, most of them followed by a delimiter. */
function endsEachId(delimiter: string, body: readonly Row[]): boolean {
  return (
    body.every(({ text }) => !withoutTrailing(text, delimiter).includes(delimiter)) &&
    isTrueOfMost(body.length > 1 ? body.slice(0, -1) : body, ({ text }) => text.trimEnd().endsWith(delimiter))
  );
}

/** The header's, unless only the header, or only the rows, end with a delimiter. */
function widthUnder(header: readonly string[], body: readonly Row[]): number {
  const { length } = header;
  if (body.length === 0) return length;
  if (body.every(({ cells }) => cells.length === length + 1 && cells[length] === '')) return length + 1;
  const isShorter = header.at(-1) === '' && body.every(({ cells }) => cells.length === length - 1);
  return isShorter ? length - 1 : length;
}

/** Without a header to go by: the delimiter that splits the most rows. Never a guess between two. */
function likeliest(tables: readonly Table[], { column, header, format }: ReadOptions, rows: Rows): Table {
  const split = (table: Table): number => table.rows.filter(({ cells }) => cells.length > 1).length;
  // In a list, the first id may hold a delimiter like any other.
  const mayBeList = !column && !header && format !== 'csv' && extensionOf(rows.file) !== 'csv';
  const isPlausible = (table: Table): boolean => {
    const share = split(table) / table.rows.length;
    return share > 0.5 || ((table.rows[0]?.cells.length ?? 0) > 1 && (share === 0.5 || !mayBeList));
  };
  // A tab or 0x01 cannot be part of an id, so it wins a tie with a comma.
  const score = (table: Table): number => split(table) + (table.delimiter! < ' ' ? 0.5 : 0);
  const [best, second] = tables.filter(isPlausible).sort((a, b) => score(b) - score(a));
  if (column && best && second && score(best) === score(second)) {
    const names = Object.entries(DELIMITERS)
      .filter(([, delimiter]) => delimiter === best.delimiter || delimiter === second.delimiter)
      .map(([name]) => name);
    throw rows.invalid(`the delimiter could be ${names.join(' or ')}. Pass --delimiter.`);
  }
  return best ?? tables.at(-1)!;
}

/** Refuses to go on without a header if the column is unknown, or if the first row may be one after all. */
function requireNoHeader(
  { rows: [first, ...others] }: Table,
  { column, header }: ReadOptions,
  rows: Rows,
): void {
  const { cells } = first!;
  if (column === undefined) {
    const wide = [first!, ...others].find((row) => row.cells.length > 1);
    if (!wide) return;
    const advice = columnAdvice([first!, ...others]);
    throw rows.invalid(
      quoting`it is not clear which column holds the ids. The columns are ${listed(wide.cells)}. ${advice}`,
    );
  }
  if (header === false) {
    if (isColumnNumber(column)) return;
    throw rows.invalid('without a header, the columns have no names. Pass --column with a number.');
  }
  if (!isColumnNumber(column)) return;
  const at = Number(column) - 1;
  const values = others.map((row) => row.cells[at] ?? '').filter((cell) => !/^(|\\N|null)$/i.test(cell));
  if (isWords(cells[at] ?? '') && values.length > 0 && values.every((cell) => VALUE.test(cell))) {
    throw rows.invalid(
      quoting`${excerpt(cells[at]!, 'the cell')} could be a heading or an id. Pass --header or --no-header.`,
    );
  }
}

/** Offers only what would give the right members. */
function columnAdvice([first, ...others]: readonly Row[]): string {
  const { cells } = first!;
  const hasValue = cells.some((cell) => VALUE.test(cell));
  const isRagged = others.some((row) => row.cells.length !== cells.length);
  if (others.length === 0 || (hasValue && isRagged && cells.length > 2)) {
    return 'If this is a list of ids, write one id a line. If it is a table, pass --column.';
  }
  if (!hasValue)
    return 'If that line is a header, pass --column with a name. If not, pass a number and --no-header.';
  // Ids such as `auth0|123` look like two columns.
  const mayBeIds =
    cells.length <= 3 &&
    [first!, ...others].every(({ text }) => !/[\s,;]/.test(text.trim()) && !text.includes('\x01'));
  return `Pass --column with a number${mayBeIds ? ', or --format lines if each whole line is an id' : ''}.`;
}
