import { posix } from 'node:path';
import { text as textOf } from 'node:stream/consumers';
import { inBatches } from '../../contract/batches.js';
import { CohortSyncError, quoted, toError } from '../../contract/errors.js';
import { formatCount, sum } from '../../contract/figures.js';
import { Quotation, quoting } from '../../contract/wording.js';
import type { Chunks } from '../part.js';
import type { Rows } from '../rows.js';
import { listed } from './columns.js';
import { type Book, cellText, FAULTS, stringOf } from './workbook-cells.js';
import { eachElement, type XmlElement } from './xml.js';
import type { ZippedFile } from './zip.js';

/** Unpacked. A sheet is held whole. */
const MAX_WORKBOOK_BYTES = 16 << 20;
/** Every empty cell is filled in, so one value in a far corner would take gigabytes. */
const MAX_CELLS = 2_000_000;

interface Sheet {
  readonly name: string;
  /** By row and column, with holes. */
  readonly cells: string[][];
  width: number;
  hasHiddenRows: boolean;
}

/** One sheet as CSV, so that its header and its ids are found as in any table. */
export async function* sheetAsCsv(
  files: readonly ZippedFile[],
  asked: string | undefined,
  rows: Rows,
): Chunks {
  const tooLarge = (limit: string): Error =>
    new CohortSyncError(
      'SourceTooLarge',
      `${rows.file} is a workbook past the limit of ${limit}. Save it as CSV.`,
    );
  if (sum(files.map(({ size }) => size)) > MAX_WORKBOOK_BYTES)
    throw tooLarge(`${MAX_WORKBOOK_BYTES >> 20} MB unpacked`);
  const sheets = await readSheets(files).catch((error: unknown) => {
    if (error instanceof CohortSyncError) throw error;
    const how = new Quotation(toError(error).message, 'it does not decode');
    throw rows.invalid(quoting`the workbook cannot be read (${how}). Save it as CSV.`);
  });
  const { cells, width, hasHiddenRows } = chosenSheet(sheets, asked, rows);
  if (hasHiddenRows) {
    throw rows.invalid(
      'the sheet has rows that are hidden or filtered out. Show them if they are members, or copy the others to a new sheet.',
    );
  }
  if (cells.length * width > MAX_CELLS)
    throw tooLarge(`${formatCount(MAX_CELLS)} cells, counting the empty ones between the others`);
  rows.faults = FAULTS;
  const lineOf = (row: string[] = []): string =>
    `${Array.from({ length: width }, (_, at) => row[at]).join(',')}\n`;
  for (const batch of inBatches(Array.from(cells), 100)) yield Buffer.from(batch.map(lineOf).join(''));
}

function chosenSheet(sheets: readonly Sheet[], asked: string | undefined, rows: Rows): Sheet {
  const filled = sheets.filter(({ width }) => width > 0);
  const sheet =
    asked === undefined
      ? filled.length <= 1 && (filled[0] ?? sheets[0])
      : (sheets.find(({ name }) => name.toLowerCase() === asked.toLowerCase()) ?? sheets[Number(asked) - 1]);
  if (sheet) return sheet;
  const problem = asked === undefined ? 'several sheets' : `no sheet ${quoted(asked)}`;
  throw rows.invalid(
    quoting`the workbook has ${problem}. Its sheets are ${listed(sheets.map(({ name }) => name))}. Pass --sheet with a name or a number.`,
  );
}

async function readSheets(files: readonly ZippedFile[]): Promise<Sheet[]> {
  async function each(path: string, name: string, take: (element: XmlElement) => void): Promise<void> {
    const file = files.find((other) => other.name === path);
    if (!file) throw new Error(`it lacks ${path}`);
    eachElement(await textOf(file.read()), name, take);
  }
  async function all(path: string | undefined, name: string): Promise<XmlElement[]> {
    const found: XmlElement[] = [];
    if (path) await each(path, name, (element) => found.push(element));
    return found;
  }
  const links = (await all('xl/_rels/workbook.xml.rels', 'Relationship')).map(({ attributes }) => ({
    id: attributes.Id,
    kind: posix.basename(attributes.Type ?? ''),
    path: posix.resolve('/xl', attributes.Target ?? '').slice(1),
  }));
  const pathOf = (wanted: string): string | undefined => links.find(({ kind }) => kind === wanted)?.path;
  const codes = (await all(pathOf('styles'), 'numFmts'))[0]?.children.map(({ attributes }) => attributes);
  const book: Book = {
    strings: [],
    formats: ((await all(pathOf('styles'), 'cellXfs'))[0]?.children ?? []).map(
      ({ attributes: { numFmtId = '0' } }) =>
        codes?.find((code) => code.numFmtId === numFmtId)?.formatCode ?? Number(numFmtId),
    ),
    awaitsCalculation: isTrue((await all('xl/workbook.xml', 'calcPr'))[0]?.attributes.fullCalcOnLoad),
  };
  const strings = pathOf('sharedStrings');
  if (strings) await each(strings, 'si', (item) => book.strings.push(stringOf(item)));

  const sheets: Sheet[] = [];
  for (const { attributes } of await all('xl/workbook.xml', 'sheet')) {
    const sheet: Sheet = { name: attributes.name ?? '', cells: [], width: 0, hasHiddenRows: false };
    sheets.push(sheet);
    const link = links.find(({ id }) => id === attributes.id);
    if (!link) throw new Error('a sheet is missing');
    // A row or a cell without an address follows the one before it.
    let number = 0;
    await each(link.path, 'row', (row) => {
      number = Number(row.attributes.r ?? number + 1);
      addRow(sheet, number, row, book);
    });
  }
  if (sheets.length === 0) throw new Error('it has no sheet');
  return sheets;
}

function addRow(sheet: Sheet, number: number, row: XmlElement, book: Book): void {
  let column = 0;
  for (const cell of row.children.filter(({ name }) => name === 'c')) {
    const letters = cell.attributes.r?.match(/[A-Z]/g);
    column =
      letters?.reduce((total, letter) => total * 26 + Number.parseInt(letter, 36) - 9, 0) ?? column + 1;
    const text = cellText(cell, book);
    if (text === '') continue;
    if (
      !(Number.isInteger(number) && number > 0 && number < 2 ** 31) ||
      sheet.cells[number - 1]?.[column - 1]
    )
      throw new Error('a cell has a wrong address');
    (sheet.cells[number - 1] ??= [])[column - 1] = text;
    sheet.width = Math.max(sheet.width, column);
    sheet.hasHiddenRows ||= isTrue(row.attributes.hidden);
  }
}

function isTrue(attribute: string | undefined): boolean {
  return attribute === '1' || attribute === 'true';
}
