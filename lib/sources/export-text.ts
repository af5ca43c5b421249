import type { MemberChange } from '../history/schema.js';
import { isTextFormula, needsQuotes } from './formats/cells.js';
import { couldMislead } from './formats/table-shape.js';
import { SAMPLE_ROWS } from './limits.js';
import { inQuotes, spreadsheetCell, textFormula, UTF8_MARK } from './spreadsheet.js';

/**
 * A cohort as text that loads back exactly: one id a line, in CSV quotes if it would otherwise be
 * read as something else. A header comes first only if the opening ids would mislead a reader about
 * the kind of file, or if a `heading` is given.
 */
export async function* exportText(
  buckets: AsyncIterable<readonly (Buffer | string)[]>,
  heading?: string,
): AsyncIterable<Buffer | string> {
  if (heading) return yield* underHeader(heading, buckets, String);
  let opening: string[] | undefined = [];
  for await (const bucket of buckets) {
    const ids = bucket.map((id) => id.toString());
    if (!opening) {
      yield lines(ids);
      continue;
    }
    opening = opening.concat(ids);
    if (opening.length < SAMPLE_ROWS) continue;
    yield lines(withHeaderIfNeeded(opening));
    opening = undefined;
  }
  if (opening) yield lines(withHeaderIfNeeded(opening));
}

function withHeaderIfNeeded(ids: string[]): string[] {
  return ids.slice(0, SAMPLE_ROWS).some(couldMislead) ? ['user_id', ...ids] : ids;
}

/** A cohort as a CSV file in which a spreadsheet shows each id exactly, and runs none as a formula. */
export function exportForSpreadsheet(
  buckets: AsyncIterable<readonly (Buffer | string)[]>,
  heading = 'user_id',
): AsyncIterable<string> {
  return underHeader(UTF8_MARK + heading, buckets, (id) => spreadsheetCell(id.toString()));
}

export function changesAsCsv(
  batches: AsyncIterable<readonly MemberChange[]>,
  forSpreadsheet = false,
): AsyncIterable<string> {
  const [mark, cell] = forSpreadsheet ? [UTF8_MARK, spreadsheetCell] : ['', plainCell];
  return underHeader(`${mark}change,id`, batches, ({ change, id }) => `${change},${cell(id)}`);
}

/** Nothing is written until the first read has worked, so that a failure cannot pass for an empty list. */
async function* underHeader<Row>(
  header: string,
  batches: AsyncIterable<readonly Row[]>,
  lineOf: (row: Row) => string,
): AsyncIterable<string> {
  let opening = `${header}\n`;
  for await (const rows of batches) {
    yield opening + rows.map((row) => `${lineOf(row)}\n`).join('');
    opening = '';
  }
  yield opening;
}

function plainCell(id: string): string {
  return /[",]|^\s|\s$/.test(id) ? inQuotes(id) : id;
}

function lines(ids: readonly string[]): Buffer {
  const cells = ids.map((id) => (needsQuotes(id) ? inQuotes(isTextFormula(id) ? textFormula(id) : id) : id));
  return Buffer.from(cells.map((cell) => `${cell}\n`).join(''));
}
