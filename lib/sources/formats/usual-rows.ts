// The quick way through lists and tables. The kernel finds, checks, counts and packs the ids of ordinary rows,
// so only the others come back to JavaScript.
import { Kernel, SLACK_BYTES } from '../../blocks/kernel.js';
import { TRAITS } from '../id-traits.js';
import { SEARCHED, SHAPES } from '../odd-rows.js';
import type { Rows } from '../rows.js';
import { LF } from './text.js';

// The kernel's memory, as in kernel/rows.ts: five tables and a `Scan`. The columns' kinds, the text and the packed ids follow.
const [SHAPES_AT, SEARCHED_AT, OPENINGS_AT, COUNTS_AT, SCAN_AT] = [256, 768, 1792, 2816, 4352];
const SCAN = {
  takesIds: 3,
  taken: 5,
  packedEnd: 6,
  rowEnd: 7,
  idStart: 8,
  idEnd: 9,
  traits: 10,
  words: 11,
} as const;
const COLUMNS_AT = SCAN_AT + 4 * SCAN.words;

export const COLUMN_KINDS = { other: 0, ids: 1, flag: 2 } as const;

export interface RowLayout {
  /** An ASCII character. A list has none, and its quotes are then not looked at. */
  readonly delimiter: string | undefined;
  readonly columns: readonly (typeof COLUMN_KINDS)[keyof typeof COLUMN_KINDS][];
  /** Without it, every row goes to the caller. */
  readonly takesIds: boolean;
}

/**
 * Deals with the row after `rows.position`, which has the right cells, or declines it. `traits` has `SYNTAX` if
 * the text between `start` and `end` may be anything but the id itself.
 */
export type OtherRow = (start: number, end: number, traits: number) => boolean;

let kernel: Kernel | undefined;

/**
 * Reads whole lines, each as one row. Returns where it had to stop: at a row that `readOther` declined, or
 * that has other cells than the layout, more than one line, or a flag that may be raised.
 */
export function readUsualRows(block: Buffer, layout: RowLayout, rows: Rows, readOther: OtherRow): number {
  const text = COLUMNS_AT + layout.columns.length;
  const end = text + block.length;
  const packed = end + SLACK_BYTES;
  kernel ??= new Kernel();
  const memory = kernel.reserve(packed + 2 * block.length + SLACK_BYTES);
  const { takeRows } = kernel.functions;
  const scan = new Int32Array(memory.buffer, SCAN_AT, SCAN.words);

  memory.set(TRAITS);
  new Uint16Array(memory.buffer, SHAPES_AT).set(SHAPES);
  new Int32Array(memory.buffer, SEARCHED_AT).set(SEARCHED);
  new Int32Array(memory.buffer, OPENINGS_AT).set(rows.odd.openings);
  scan.set([layout.delimiter?.charCodeAt(0) ?? LF, COLUMNS_AT, text, 0, Number(rows.odd.mindsCase)]);
  memory.set(layout.columns, COLUMNS_AT);
  memory.set(block, text);

  return rows.odd.countingAt(memory.buffer, COUNTS_AT, () => {
    for (let at = text; ; at = scan[SCAN.rowEnd]!) {
      scan[SCAN.takesIds] = Number(layout.takesIds && rows.takesRuns);
      at = takeRows(at, end, packed, SCAN_AT);
      const taken = scan[SCAN.taken]!;
      if (taken > 0) rows.addRun(memory.subarray(packed, scan[SCAN.packedEnd]), taken);
      const isRead =
        scan[SCAN.rowEnd] !== 0 &&
        readOther(scan[SCAN.idStart]! - text, scan[SCAN.idEnd]! - text, scan[SCAN.traits]!);
      if (!isRead) return at - text;
    }
  });
}
