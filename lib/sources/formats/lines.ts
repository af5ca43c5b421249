import { excerpt } from '../../contract/errors.js';
import { quoting } from '../../contract/wording.js';
import { SYNTAX } from '../id-traits.js';
import type { Chunks } from '../part.js';
import type { Rows } from '../rows.js';
import { addCell, isJsonLine, withoutTrailing } from './cells.js';
import { belowHeader, lineBlocks } from './text.js';
import { COLUMN_KINDS, readUsualRows } from './usual-rows.js';

export interface LineRules {
  readonly headerLines: number;
  /** `literal`: quotes and NULL mean nothing. `csv`: a comma outside quotes is a column too many. */
  readonly dialect: 'literal' | 'list' | 'csv';
  /** A delimiter that ends the lines, and is no part of the ids. */
  readonly trailing?: string | undefined;
}

/** A client quotes neither its row count nor its errors, so in quotes these are ids. */
const QUOTED_LOOKALIKE = /^"(\(\d+ [^",]*\)|[\w -]+: [^"<]*[^"< ])"$/;

/** Reads a file of one column. With `parsesEveryRow` it is the reference against which `readUsualRows` is tested. */
export async function readLines(
  text: Chunks,
  rules: LineRules,
  rows: Rows,
  { parsesEveryRow = false }: { parsesEveryRow?: boolean } = {},
): Promise<void> {
  const takesIds = !parsesEveryRow && rules.trailing === undefined;
  const layout = { delimiter: undefined, columns: [COLUMN_KINDS.ids], takesIds };
  for await (const whole of lineBlocks(text, rows)) {
    const block = belowHeader(whole, rules.headerLines, rows);
    readUsualRows(block, layout, rows, (start, end, traits) => {
      rows.position++;
      if (start === end) rows.addEmpty();
      else if (takesIds && !(traits & SYNTAX)) rows.addValid(block, start, end, traits);
      else readLine(block.toString('utf8', start, end), rules, rows);
      return true;
    });
  }
}

function readLine(written: string, { dialect, trailing }: LineRules, rows: Rows): void {
  if (dialect === 'literal') return rows.addText(written.trim());
  const line = trailing ? withoutTrailing(written, trailing) : written;
  if (QUOTED_LOOKALIKE.test(line)) return rows.addExact(line.slice(1, -1));
  if (isJsonLine(line)) {
    throw rows.invalid(
      quoting`${excerpt(line, 'the line')} is JSON in a list of ids. Remove what comes before the JSON.`,
    );
  }
  if ((dialect === 'csv' || trailing) && line.includes(',') && !/^\s*=?"/.test(line)) {
    if (/^[\s,]*$/.test(line)) return rows.addEmpty();
    throw rows.invalid(
      quoting`${excerpt(line, 'the line')} has ${line.split(',').length} columns, and the file has 1. Remove the other cells, or put an id that has a comma in double quotes.`,
    );
  }
  addCell(line, rows);
}
