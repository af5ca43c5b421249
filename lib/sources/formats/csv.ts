import Papa from 'papaparse';
import { isClosing } from '../doubts.js';
import { MAX_ROW_BYTES } from '../limits.js';
import type { Chunks } from '../part.js';
import type { Rows } from '../rows.js';
import { addCell, addQuoted, isPlain, quoteAdvice } from './cells.js';
import { flagOf, refuseFlagged } from './claims.js';
import type { TableShape } from './table-shape.js';
import { belowHeader, lineBlocks } from './text.js';
import { COLUMN_KINDS, readUsualRows } from './usual-rows.js';

const QUOTE = 0x22;

/**
 * Reads a delimited file. A quoted cell may run over several lines, and so over several blocks.
 * With `parsesEveryRow` it is the reference against which `readUsualRows` is tested.
 */
export async function readCsv(
  text: Chunks,
  shape: TableShape,
  delimiter: string,
  rows: Rows,
  { parsesEveryRow = false }: { parsesEveryRow?: boolean } = {},
): Promise<void> {
  let unread = '';
  let rowStart = 0;
  let linesRead = 0;

  const heading = shape.header?.[shape.column] ?? '\n';
  const flags = (shape.header ?? []).map((name, at) =>
    at === shape.column ? undefined : flagOf(name, rows),
  );
  const columns = Array.from({ length: shape.width }, (_, at) =>
    at === shape.column ? COLUMN_KINDS.ids : flags[at] ? COLUMN_KINDS.flag : COLUMN_KINDS.other,
  );
  const hasUsualRows = !parsesEveryRow && delimiter.charCodeAt(0) < 0x80;

  const parser = new Papa.Parser({
    delimiter,
    newline: '\n',
    fastMode: false,
    step: ({ data, errors, meta }: Papa.ParseStepResult<string[][]>) => {
      const cells = data[0]!;
      rows.position = linesRead + 1;
      if (errors.length > 0) throw badQuote();
      if (isTooLong(unread, rowStart, meta.cursor)) throw rows.tooLong();
      readRow(cells);
      linesRead += countLines(unread, rowStart, meta.cursor);
      rowStart = meta.cursor;
    },
  });

  const firstLine = (): string => unread.slice(rowStart, unread.indexOf('\n', rowStart));
  const badQuote = (): Error =>
    rows.invalid(`a quote is unclosed or stray. ${quoteAdvice(firstLine(), rows)}`);

  function widthAdvice(width: number): string {
    const line = firstLine();
    if (line.includes('\\"')) return quoteAdvice(line, rows);
    if (line.includes(`\\${delimiter}`))
      return 'It escapes a delimiter with a backslash. Export CSV with quotes.';
    if (width > shape.width) return 'Put a cell that holds the delimiter in double quotes.';
    if (rows.endsAbruptly)
      return 'The file is cut off, or ends with a note. Export it again, or remove the note.';
    return 'Remove any note, row count, error message or second table, and put a cell that holds a line break in double quotes.';
  }

  function readRow(cells: string[]): void {
    if (cells.length !== shape.width) {
      if (cells.every((cell) => cell.trim() === '')) return rows.addEmpty();
      if (cells[shape.column] === '' && cells.some(isClosing)) {
        return rows.skip('totals', rows.position, firstLine());
      }
      throw rows.invalid(
        `the row has ${cells.length} ${cells.length === 1 ? 'column' : 'columns'}, and the file has ${shape.width}. ${widthAdvice(cells.length)}`,
      );
    }
    const id = cells[shape.column]!;
    if (id.includes(heading) && repeatsHeader(cells, shape))
      return rows.skip('header', rows.position, firstLine());
    for (const [at, flag] of flags.entries()) if (flag) refuseFlagged(flag, cells[at], rows);
    addId(id, () => unread[cellStart(unread, rowStart, cells, shape.column, delimiter)] === '"');
  }

  function addId(id: string, wasQuoted: () => boolean): void {
    if (isPlain(id)) rows.addText(id);
    else if (wasQuoted()) addQuoted(id, rows);
    else addCell(id, rows);
  }

  /** Takes rows for as long as they need no judgement, which is quicker than the parser. */
  function afterUsualRows(block: Buffer): Buffer {
    const stop = readUsualRows(block, { delimiter, columns, takesIds: true }, rows, (start, end) => {
      const id = block.toString('utf8', start, end);
      if (id.includes('"') || id.includes(heading)) return false;
      rows.position++;
      addId(id, () => block[start - 1] === QUOTE);
      return true;
    });
    return block.subarray(stop);
  }

  for await (const whole of lineBlocks(text, rows)) {
    let block = whole;
    if (unread === '') {
      block = belowHeader(block, shape.headerLines, rows);
      if (hasUsualRows) block = afterUsualRows(block);
      linesRead = rows.position;
    }
    unread += block.toString();
    parser.parse(unread, 0, true);
    unread = unread.slice(rowStart);
    rowStart = 0;
    rows.position = linesRead + 1;
    if (isTooLong(unread, 0, unread.length)) throw rows.tooLong();
    rows.position = linesRead + countLines(unread, 0, unread.length);
  }
  rows.position = linesRead + 1;
  if (unread !== '') throw badQuote();
}

/** Parts that were joined into one file each bring their header. */
function repeatsHeader(cells: readonly string[], { header, width }: TableShape): boolean {
  return width > 1 && cells.every((cell, at) => cell.trim() === header?.[at]);
}

/** Where a cell starts in the text, because the parser does not say whether it was quoted. */
function cellStart(
  text: string,
  rowStart: number,
  cells: string[],
  column: number,
  delimiter: string,
): number {
  let at = rowStart;
  for (const cell of cells.slice(0, column)) {
    const written = text[at] === '"' ? cell.replaceAll('"', '""').length + 2 : cell.length;
    at = text.indexOf(delimiter, at + written) + 1;
  }
  return at;
}

function countLines(text: string, start: number, end: number): number {
  let lines = 0;
  for (let at = start; at < end; at = text.indexOf('\n', at) + 1) lines++;
  return lines;
}

function isTooLong(text: string, start: number, end: number): boolean {
  return (end - start) * 3 > MAX_ROW_BYTES && Buffer.byteLength(text.slice(start, end - 1)) > MAX_ROW_BYTES;
}
