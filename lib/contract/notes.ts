// What reading a source showed besides its ids. Notes are stored and logged, so they hold no row's text.
import * as z from 'zod';
import type { Quotation } from './wording.js';

/** How many lines a remark names. */
export const LINES_NAMED = 3;

/** The lines that have one cause. */
const remarkSchema = z.object({
  /** A key of `SKIP_CAUSES` or `ODD_CAUSES`. Any other text is shown as it is. */
  cause: z.string(),
  /** In all files. */
  count: z.number(),
  /** The first file that has any, and its first few. In Parquet they are rows. */
  file: z.string(),
  lines: z.array(z.number()),
});
export type Remark = z.infer<typeof remarkSchema>;

export const notesSchema = z.object({
  /** Counted from 1. A name that might be a member's id is left out. A list of ids is column 1. */
  column: z.object({ name: z.string().optional(), number: z.number().optional() }).optional(),
  /** Lines that were not loaded. */
  skipped: z.array(remarkSchema),
  /** Rows that were loaded, but do not look like ids. */
  odd: z.array(remarkSchema),
});
export type Notes = z.infer<typeof notesSchema>;

export const NO_NOTES: Notes = { skipped: [], odd: [] };

/** The text of a line that a remark names. It goes only to the terminal of a command that runs here. */
export interface QuotedLine {
  readonly file: string;
  readonly line: number;
  readonly text: Quotation;
}

/** The notes of two runs of files. They do not grow with the number of files. */
export function mergeNotes(earlier: Notes, later: Notes): Notes {
  return {
    column: earlier.column ?? later.column,
    skipped: mergeRemarks([...earlier.skipped, ...later.skipped]),
    odd: mergeRemarks([...earlier.odd, ...later.odd]),
  };
}

/** One remark for each cause. */
export function mergeRemarks(remarks: readonly Remark[]): Remark[] {
  const byCause = new Map<string, Remark>();
  for (const remark of remarks) {
    const first = byCause.get(remark.cause) ?? { ...remark, count: 0, lines: [] };
    const lines = first.file === remark.file ? [...first.lines, ...remark.lines] : first.lines;
    byCause.set(remark.cause, {
      ...first,
      count: first.count + remark.count,
      lines: [...new Set(lines)].sort((a, b) => a - b).slice(0, LINES_NAMED),
    });
  }
  return [...byCause.values()];
}
