import { buffer } from 'node:stream/consumers';
import readWorkbook from 'read-excel-file/node';
import { inBatches } from '../../contract/batches.js';
import { CohortSyncError, toError } from '../../contract/errors.js';
import { formatCount, sum } from '../../contract/figures.js';
import { Quotation, quoting } from '../../contract/wording.js';
import type { Chunks, SeekablePart } from '../part.js';
import type { Rows } from '../rows.js';
import { listed } from './columns.js';
import { JsonNumber } from './json-paths.js';
import type { ZippedFile } from './zip.js';

/** Unpacked. The library holds a workbook whole, in several times that much memory. */
const MAX_WORKBOOK_BYTES = 16 << 20;
/** The library fills in every empty cell, so one value in a far corner would take gigabytes. */
const MAX_CELLS = 2_000_000;
/** A spreadsheet keeps 15 digits of a number. */
const LEAST_ROUNDED = 1e15;
/** One that has cells. The library would read it like any other. */
const HIDDEN_ROW = /[<:]row\s[^<>]*?\bhidden="(1|true)"[^<>]*(?<!\/)>/;

/** A workbook's one sheet as CSV, so that its header and its ids are found as in any table. */
export async function* sheetAsCsv(archive: SeekablePart, files: readonly ZippedFile[], rows: Rows): Chunks {
  const tooLarge = (limit: string): Error =>
    new CohortSyncError(
      'SourceTooLarge',
      `${rows.file} is a workbook past the limit of ${limit}. Save it as CSV.`,
    );
  if (Math.max(archive.size, sum(files.map(({ size }) => size))) > MAX_WORKBOOK_BYTES) {
    throw tooLarge(`${MAX_WORKBOOK_BYTES >> 20} MB unpacked`);
  }
  // The library checks neither sizes nor checksums.
  let cells = 0;
  for (const file of files) {
    const xml = (await buffer(file.read())).toString('latin1');
    cells += cellsSpanned(xml);
    if (HIDDEN_ROW.test(xml)) {
      throw rows.invalid(
        'the workbook has rows that are hidden or filtered out. Show them if they are members, or copy the others to a new workbook.',
      );
    }
  }
  if (cells > MAX_CELLS)
    throw tooLarge(`${formatCount(MAX_CELLS)} cells, counting the empty ones between the others`);
  const options = { trim: false, parseNumber: (text: string) => new JsonNumber(text) };
  const sheets = await readWorkbook(await buffer(archive.read()), options).catch((error: unknown) => {
    const how = new Quotation(toError(error).message, 'it does not decode');
    throw rows.invalid(quoting`the workbook cannot be read (${how}). Save it as CSV.`);
  });
  const filled = sheets.filter(({ data }) => data.length > 0);
  if (filled.length > 1) {
    throw rows.invalid(
      quoting`the workbook has several sheets: ${listed(filled.map(({ sheet }) => sheet))}. Save the one with the ids as CSV.`,
    );
  }
  for (const rows of inBatches(filled[0]?.data ?? [], 100))
    yield Buffer.from(rows.map((row) => `${row.map(asCell).join(',')}\n`).join(''));
}

/** From A1 to the last row and the last column that have a value. */
function cellsSpanned(sheet: string): number {
  let [height, width] = [0, 0];
  for (const [, letters, row] of sheet.matchAll(/[<:]c\s[^<>]*?\br="([A-Z]+)(\d+)"[^<>]*(?<!\/)>/g)) {
    const column = letters!
      .split('')
      .reduce((number, letter) => number * 26 + Number.parseInt(letter, 36) - 9, 0);
    [height, width] = [Math.max(height, Number(row)), Math.max(width, column)];
  }
  return height * width;
}

function asCell(value: unknown): string {
  if (value instanceof JsonNumber) {
    const number = Number(value.text);
    // In this form the reader of cells refuses it as rounded, if it is in the column of the ids.
    return Math.abs(number) >= LEAST_ROUNDED ? number.toExponential() : String(number);
  }
  const text = value instanceof Date ? value.toISOString() : String((value as string | null) ?? '').trim();
  return /[",;|\t\n\r]|^\d.*E/i.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
