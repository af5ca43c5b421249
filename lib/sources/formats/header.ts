import { excerpt } from '../../contract/errors.js';
import { quoting } from '../../contract/wording.js';
import type { Rows } from '../rows.js';
import { isColumnNumber, isHeading, isNamed, isUserId, isUsualName, normalised } from './columns.js';
import type { ReadOptions } from './format.js';
import { holdsSeparator, isTrueOfMost, type Row, type Table } from './sample.js';

/** What ids nearly always have, and headings seldom. */
export const VALUE = /[\d@]/;

/** A row in which a cell reads as the heading of the ids. */
export interface Candidate {
  readonly table: Table;
  readonly row: Row;
  /** Which cell that is. */
  readonly at: number;
  readonly above: readonly Row[];
  readonly below: readonly Row[];
}

/** The header, if one of the opening rows has the name that was asked for, or a usual one. */
export function findHeader(
  tables: readonly Table[],
  options: ReadOptions,
  rows: Rows,
): Candidate | undefined {
  const { column, format, header: promised } = options;
  if (promised === false || (format === 'lines' && !promised)) return undefined;
  const name = column === undefined || isColumnNumber(column) ? undefined : column;
  const tests = name === undefined ? [isUsualName, isHeading] : [(cell: string) => isNamed(cell, name)];

  for (const test of tests) {
    // Names are compared without punctuation, under which an unsplit `user_id,` would pass for one.
    const found = firstCandidate(tables, (cell) => cell === name || (!holdsSeparator(cell) && test(cell)));
    if (!found || (name === undefined && looksLikeData(found, column))) continue;
    const isGuess = test === isHeading;
    if (isGuess && (isDomain(found) || (promised && !hasOnlyTitleAbove(found) && found.row.cells.length > 1)))
      continue;
    if (promised || (hasOnlyTitleAbove(found) && !(isGuess && isAmongNames(found)))) return found;
    rows.position = found.row.line;
    throw rows.invalid(
      quoting`${excerpt(found.row.text, 'the row')} could be a header, or data. Pass --header to skip it and any lines above it, or --no-header to load them all.`,
    );
  }
  return undefined;
}

/** The topmost and then widest, unless that is a title such as `User IDs` right above the header. */
function firstCandidate(tables: readonly Table[], test: (cell: string) => boolean): Candidate | undefined {
  const candidates = tables
    .flatMap((table) =>
      table.rows.map((row, index) => ({
        table,
        row,
        at: row.cells.findIndex(test),
        above: table.rows.slice(0, index),
        below: table.rows.slice(index + 1),
      })),
    )
    .filter(({ at }) => at >= 0)
    .sort((a, b) => a.row.line - b.row.line || b.row.cells.length - a.row.cells.length);
  const [first] = candidates;
  const filled = first?.row.cells.filter((cell) => cell !== '') ?? [];
  if (!first || filled.length > 1 || !/\s/.test(filled[0]!)) return first;
  return (
    candidates.find(
      ({ row, above }) => row.line > first.row.line && (above.at(-1)?.line ?? 0) <= first.row.line,
    ) ?? first
  );
}

/** Whether a row is data although a cell of it reads as a heading. ID is also Indonesia, and email a channel. */
function looksLikeData(candidate: Candidate, columnNumber: string | undefined): boolean {
  const { row, at, above, below } = candidate;
  const { cells } = row;
  if (cells.length === 1) {
    const isList = above.length > 0 && !above.some((other) => isTitle(other, candidate));
    return (
      isList && (above.every(({ text }) => /\d/.test(text)) || (above.length > 1 && !isUserId(cells[0]!)))
    );
  }
  const next = below[0]?.cells ?? [];
  const mayBeValue =
    /^(u?u?id|guid|email)$/.test(normalised(cells[at]!)) ||
    isHeading(next[at] ?? '') ||
    VALUE.test(cells[Number(columnNumber) - 1] ?? '');
  const amongValues = cells.some((cell, index) => VALUE.test(cell) && VALUE.test(next[index] ?? cell));
  const headsValues = isTrueOfMost(below, (other) => VALUE.test(other.cells[at] ?? ''));
  const isFull = (other: Row): boolean =>
    other.cells.length === cells.length && other.cells.every((cell) => /^\S+$/.test(cell));
  return mayBeValue && ((amongValues && !headsValues) || above.some(isFull));
}

/** `shop.co.id` ends as `contact.id` does, so only its neighbours can make it a heading. */
function isDomain({ row, at, above, below }: Candidate): boolean {
  const isDotted = ({ cells }: Row): boolean => /^[^@\s]+\.[a-z]{2,}$/i.test(cells[at] ?? '');
  const isAlone = row.cells.length === 1 && below.length === 0;
  return row.cells[at]!.endsWith('.id') && (isAlone || [...above, ...below].some(isDotted));
}

/** `bank id` reads as a heading, but above other words it is one more name. */
function isAmongNames({ row: { cells }, below }: Candidate): boolean {
  return (
    cells.length === 1 && /[ .-]id$/i.test(cells[0]!) && isTrueOfMost(below, ({ text }) => !VALUE.test(text))
  );
}

/** What is above the header is skipped, so it must not be members. */
function hasOnlyTitleAbove(candidate: Candidate): boolean {
  const { row, at, above, below } = candidate;
  const standsAlone = above.length === 1 && row.line > above[0]!.line + 1;
  if (above.length === 0 || standsAlone) return true;
  // Where the ids themselves read like titles, as companies' names do, nothing tells the two apart.
  const idsAreProse = row.cells.length === 1 && isTrueOfMost(below, (other) => isTitle(other, candidate));
  if (idsAreProse && !isUserId(row.cells[at]!)) return false;
  return above.every((other) => isTitle(other, candidate));
}

function isTitle({ cells, text }: Row, { row: header, at }: Candidate): boolean {
  const isProse = /^$|\s|^\d{4}-\d\d-\d\d/.test(cells[at] ?? '') || /^(#|sep=)/.test(text);
  return isProse || cells.length !== header.cells.length;
}
