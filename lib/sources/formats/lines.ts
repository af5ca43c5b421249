import { MAX_ID_BYTES } from '../../blocks/id.js';
import { excerpt } from '../../contract/errors.js';
import { quoting } from '../../contract/wording.js';
import { SYNTAX } from '../id-traits.js';
import type { Chunks } from '../part.js';
import type { Rows } from '../rows.js';
import { addCell, isJsonLine, withoutTrailing } from './cells.js';
import { splitLines } from './split-lines.js';
import { lineBlocks } from './text.js';

export interface LineRules {
  readonly headerLines: number;
  /** `literal`: quotes and NULL mean nothing. `csv`: a comma outside quotes is a column too many. */
  readonly dialect: 'literal' | 'list' | 'csv';
  /** A delimiter that ends the lines, and is no part of the ids. */
  readonly trailing?: string | undefined;
}

/** A client quotes neither its row count nor its errors, so in quotes these are ids. */
const QUOTED_LOOKALIKE = /^"(\(\d+ [^",]*\)|[\w -]+: [^"<]*[^"< ])"$/;

const MINUS = 0x2d;
const DOT = 0x2e;
const SMALL_N = 0x6e;

/** Reads a file of one column. */
export async function readLines(text: Chunks, rules: LineRules, rows: Rows): Promise<void> {
  for await (const block of lineBlocks(text, rows)) readBlock(block, rules, rows);
}

/** The hot path: an ordinary id is found and checked in one pass, and never becomes a string. */
function readBlock(block: Buffer, rules: LineRules, rows: Rows): void {
  const mayBeBare = rules.trailing === undefined;
  const lines = splitLines(block);
  for (let at = 0, end = -1; at < lines.length; at += 2) {
    const start = end + 1;
    end = lines[at]!;
    const traits = lines[at + 1]!;
    const length = end - start;
    const isOrdinary = !(traits & SYNTAX) && length <= MAX_ID_BYTES && mayBeBare;
    if (++rows.position <= rules.headerLines) continue;

    const mayBeNull = length === 4 && (block[start]! | 0x20) === SMALL_N;
    const mayBeRounded = block[start + (block[start] === MINUS ? 2 : 1)] === DOT;
    if (start === end) rows.addEmpty();
    else if (isOrdinary && !mayBeNull && !mayBeRounded) rows.addValid(block, start, end, traits);
    else readLine(block.toString('utf8', start, end), rules, rows);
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
