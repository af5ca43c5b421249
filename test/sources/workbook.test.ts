import { strToU8, zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { expectFailure, readContent } from './support.js';

const text = (value: string) => `<c t="inlineStr"><is><t>${value}</t></is></c>`;
const number = (value: number | string, style = 0) => `<c s="${style}"><v>${value}</v></c>`;
const rows = (...cells: string[]) => cells.map((cell) => `<row>${cell}</row>`).join('');
const underHeader = (...cells: string[]) => rows(text('User ID'), ...cells);

/** A sheet of null is a chart. The styles are: plain, four digits, a date, and a prefix. */
function workbook(...sheets: (string | null)[]) {
  const link = (id: string, kind: string) =>
    `<Relationship Id="${id}" Type="urn:x/${kind}" Target="${id}.xml"/>`;
  const each = (write: (n: number) => string) => sheets.map((_, n) => write(n)).join('');
  const files = {
    workbook: `<workbook><sheets>${each((n) => `<sheet name="S${n}" r:id="s${n}"/>`)}</sheets></workbook>`,
    styles: `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="0000"/><numFmt numFmtId="165" formatCode="&quot;U&quot;0"/></numFmts>
      <cellXfs>${[0, 164, 14, 165].map((id) => `<xf numFmtId="${id}"/>`).join('')}</cellXfs></styleSheet>`,
    strings:
      '<x:sst><x:si><x:r><x:t>a</x:t></x:r><x:r><x:t>1</x:t></x:r><x:rPh><x:t>ei</x:t></x:rPh></x:si></x:sst>',
    ...Object.fromEntries(
      sheets.map((sheet, n) => [
        `s${n}`,
        sheet === null ? '<chartsheet/>' : `<worksheet><sheetData>${sheet}</sheetData></worksheet>`,
      ]),
    ),
  };
  const links =
    link('styles', 'styles') + link('strings', 'sharedStrings') + each((n) => link(`s${n}`, 'worksheet'));
  return zipSync({
    'xl/_rels/workbook.xml.rels': strToU8(`<Relationships>${links}</Relationships>`),
    ...Object.fromEntries(Object.entries(files).map(([name, xml]) => [`xl/${name}.xml`, strToU8(xml)])),
  });
}

test('reads each kind of cell as it shows', async () => {
  const sheet = underHeader(
    text('007'),
    number(8),
    number(9, 1),
    text('<![CDATA[b&amp;2]]>'),
    text('c&amp;&#128512;3'),
    '<c t="s"><v>0</v></c>',
    '<c t="str"><f>A1</f><v>d4</v></c>',
    '<c t="str"><f>""</f><v/></c>',
    '<c t="e"><f>1/0</f><v>#DIV/0!</v></c>',
  );
  const { ids } = await readContent(workbook(null, sheet, ''));
  expect(ids).toEqual(['007', '8', '0009', 'b&amp;2', 'c&😀3', 'a1', 'd4']);
});

test('minds only the column of the ids', async () => {
  const sheet = rows(
    text('id') + text('day') + text('sum'),
    `${text('a1') + number(46000, 2)}<c><f>1</f></c>`,
  );
  expect((await readContent(workbook(sheet))).ids).toEqual(['a1']);
});

test.each(['s1', '2'])('reads the sheet %s', async (sheet) => {
  const hidden = `<row hidden="1">${text('a1')}</row>`;
  expect((await readContent(workbook(hidden, rows(text('b2'))), { sheet })).ids).toEqual(['b2']);
});

test.each([
  ['a rounded number', [underHeader(number('1234567890123450000'))], /line 2: .*rounded/],
  [
    'a formula without a result',
    [`${underHeader()}<row r="5"><c r="A5"><f>B1</f><v/></c></row>`],
    /line 5: .*formula/,
  ],
  ['a date', [underHeader(number(46000, 2))], /line 2: .*format/],
  ['a prefix in the format', [underHeader(number(7, 3))], /line 2: .*format/],
  ['a hidden row', [`<row hidden="1">${text('a1')}</row>`], /hidden/],
  ['two sheets', [rows(text('a1')), rows(text('b2'))], /"S0", "S1".*--sheet/],
  ['broken XML', ['<row><c>'], /cannot be read/],
])('refuses %s', (_, sheets, message) =>
  expectFailure(readContent(workbook(...sheets)), 'SourceInvalid', message),
);

test('refuses a sheet that is not there', () =>
  expectFailure(readContent(workbook(''), { sheet: 'May' }), 'SourceInvalid', /no sheet "May"/));

test.each([
  [/16 MB/, ' '.repeat(17 << 20)],
  [/cells/, '<row r="9999"><c r="XFD9999"><v>1</v></c></row>'],
])('refuses a workbook past the limit of %s', (message, sheet) =>
  expectFailure(readContent(workbook(sheet)), 'SourceTooLarge', message),
);
