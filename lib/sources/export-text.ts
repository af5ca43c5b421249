import type { ChangeBatch, MemberChange } from '../history/schema.js';
import { isTypeName, mayBeDoubted } from './doubts.js';
import { isTextFormula, needsQuotes } from './formats/cells.js';
import { EXACT_HEADING } from './formats/columns.js';
import { couldMislead } from './formats/table-shape.js';
import { TRAITS } from './id-traits.js';
import { SAMPLE_ROWS } from './limits.js';
import { OddRows } from './odd-rows.js';
import { inQuotes, spreadsheetCell, textFormula, UTF8_MARK } from './spreadsheet.js';

const USUAL_HEADING = 'user_id';

/**
 * A cohort as text that loads back exactly: one id a line, in CSV quotes if it would otherwise be
 * read as something else. A header comes first only if the opening ids would mislead a reader about
 * the kind of file or be doubted, or if a `heading` is given. Without one, a later id that would be doubted
 * is written as a text formula.
 */
export async function* exportText(
  buckets: AsyncIterable<readonly (Buffer | string)[]>,
  heading?: string,
): AsyncIterable<Buffer | string> {
  if (heading) return yield* underHeader(heading, buckets, String);
  let opening: string[] | undefined = [];
  let header: string | undefined;
  const start = (ids: string[]): Buffer => {
    header = headerFor(ids.slice(0, SAMPLE_ROWS));
    return Buffer.concat([Buffer.from(header ? `${header}\n` : ''), lines(ids, header)]);
  };
  for await (const bucket of buckets) {
    const ids = bucket.map((id) => id.toString());
    if (!opening) {
      yield lines(ids, header);
      continue;
    }
    opening = opening.concat(ids);
    if (opening.length < SAMPLE_ROWS) continue;
    yield start(opening);
    opening = undefined;
  }
  if (opening) yield start(opening);
}

function headerFor(opening: readonly string[]): string | undefined {
  if (opening.some((id) => mayBeDoubted(id) || isTypeName(id))) return EXACT_HEADING;
  const odd = new OddRows();
  odd.mayOpenWithHeading = true;
  for (const bytes of opening.map((id) => Buffer.from(id)))
    odd.see(
      bytes,
      0,
      bytes.length,
      bytes.reduce((traits, byte) => traits | TRAITS[byte]!, 0),
      0,
    );
  return odd.doubt() || opening.some(couldMislead) ? USUAL_HEADING : undefined;
}

/** A cohort as a CSV file in which a spreadsheet shows each id exactly, and runs none as a formula. */
export function exportForSpreadsheet(
  buckets: AsyncIterable<readonly (Buffer | string)[]>,
  heading = USUAL_HEADING,
): AsyncIterable<string> {
  return underHeader(UTF8_MARK + heading, buckets, (id) => spreadsheetCell(id.toString()));
}

export async function* changesIn(batches: AsyncIterable<ChangeBatch>): AsyncIterable<MemberChange[]> {
  for await (const batch of batches)
    yield (['joined', 'left'] as const).flatMap((change) => batch[change].map((id) => ({ change, id })));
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

function lines(ids: readonly string[], header: string | undefined): Buffer {
  const cells = ids.map((id) => {
    const isDoubted = header !== EXACT_HEADING && (id === header || mayBeDoubted(id));
    if (isDoubted || isTextFormula(id)) return inQuotes(textFormula(id));
    return needsQuotes(id) ? inQuotes(id) : id;
  });
  return Buffer.from(cells.map((cell) => `${cell}\n`).join(''));
}
