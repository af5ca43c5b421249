import { excerpt } from '../../contract/errors.js';
import { quoting } from '../../contract/wording.js';
import type { Rows } from '../rows.js';
import { isRule } from './printed.js';

/** What warehouses write for NULL. */
const NULLS = new Set(['\\N', '\\\\N', 'NULL', 'null']);

/** Scientific notation as spreadsheets write it. `12e45678` is not: it is a likely hexadecimal id. */
const ROUNDED = /^-?\d([.,]\d+E\+?|E\+)\d+$/i;

/** A formula that is only text, which keeps a spreadsheet from reading it as a number: `="007"`, or `="0"&"07"`. */
const TEXT_FORMULA = /^="(?:[^"]|""|"&")*"$/;

export function isTextFormula(cell: string): boolean {
  return cell[0] === '=' && TEXT_FORMULA.test(cell);
}

function formulaText(formula: string): string {
  return formula.slice(2, -1).replace(/""|"&"/g, (mark) => (mark === '""' ? '"' : ''));
}

export function withoutTrailing(line: string, delimiter: string): string {
  let rest = line.trimEnd();
  while (rest.endsWith(delimiter)) rest = rest.slice(0, -1).trimEnd();
  return rest;
}

/** Whether a cell means the same with quotes as without. */
export function isPlain(cell: string): boolean {
  return (
    cell === cell.trim() &&
    cell[0] !== '"' &&
    !(cell.length <= 4 && NULLS.has(cell)) &&
    !ROUNDED.test(cell) &&
    !isTextFormula(cell)
  );
}

/** Such a line in a list is JSON that something before it, like a log line, has hidden. */
export function isJsonLine(line: string): boolean {
  return /^\s*[{[]+\s*"/.test(line);
}

export function needsQuotes(id: string): boolean {
  return !isPlain(id) || id.includes(',') || isJsonLine(id) || isRule(id);
}

/** Takes what stood between quotes. Nothing in it is syntax, but for a text formula and Amplitude's leading tab. */
export function addQuoted(cell: string, rows: Rows): void {
  if (isTextFormula(cell)) return rows.addExact(formulaText(cell));
  rows.addText(cell[0] === '\t' ? cell.slice(1) : cell);
}

/** Takes a cell as it stands in the file, with any padding and quotes. */
export function addCell(padded: string, rows: Rows): void {
  const cell = padded.trim();
  if (cell[0] === '"') return addQuoted(unquoted(cell, rows), rows);
  if (isTextFormula(cell)) return rows.addExact(formulaText(cell));
  if (NULLS.has(cell)) return rows.addEmpty();
  if (ROUNDED.test(cell)) {
    throw rows.invalid(
      quoting`${excerpt(cell, 'the cell')} is a number that a spreadsheet has rounded, so the id is lost. Export the column as text. If it really is the id, put it in double quotes.`,
    );
  }
  rows.addText(cell);
}

function unquoted(cell: string, rows: Rows): string {
  const inner = cell.slice(1, -1);
  if (cell.length > 1 && cell.endsWith('"')) {
    if (!inner.includes('"')) return inner;
    if (!inner.replaceAll('""', '').includes('"')) return inner.replaceAll('""', '"');
  }
  throw rows.invalid(
    quoting`${excerpt(cell, 'the cell')} has an unclosed or stray quote. ${quoteAdvice(cell, rows)}`,
  );
}

/** For a row whose quotes do not pair up. */
export function quoteAdvice(row: string, rows: Rows): string {
  if (row.includes('\\"')) {
    return `It escapes a quote with a backslash, where CSV doubles it. In Spark, write with .option("escape", '"').`;
  }
  return rows.endsAbruptly
    ? 'The file may be cut off.'
    : 'Put the cell in double quotes, and double each quote in it.';
}
