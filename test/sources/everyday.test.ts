import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { strToU8, zipSync } from 'fflate';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { describe, expect, test } from 'vitest';
import { mergeNotes } from '../../lib/contract/notes.js';
import { exportForSpreadsheet, exportText } from '../../lib/sources/export-text.js';
import { expectFailure, folderOf, numbered, read, readContent } from './support.js';

const zip = (files: Record<string, string>, level: 0 | 6 = 6) =>
  Buffer.from(
    zipSync(Object.fromEntries(Object.entries(files).map(([name, text]) => [name, strToU8(text)])), {
      level,
    }),
  );

const struct = new Uint8Array(
  parquetWriteBuffer({
    columnData: [
      { name: 'id', data: ['e1', 'e2', 'e3', 'e4'] },
      { name: 'user', data: [{ id: '007' }, null, { id: null }, { id: '8' }] },
    ],
    schema: [
      { name: 'root', num_children: 2 },
      { name: 'id', type: 'BYTE_ARRAY', converted_type: 'UTF8', repetition_type: 'REQUIRED' },
      { name: 'user', num_children: 1, repetition_type: 'OPTIONAL' },
      { name: 'id', type: 'BYTE_ARRAY', converted_type: 'UTF8', repetition_type: 'OPTIONAL' },
    ],
  }),
);

const listOfMembers = new Uint8Array(
  parquetWriteBuffer({
    columnData: [
      { name: 'id', data: ['g1'] },
      { name: 'members', data: [[{ id: 'a' }]] },
    ],
    schema: [
      { name: 'root', num_children: 2 },
      { name: 'id', type: 'BYTE_ARRAY', converted_type: 'UTF8', repetition_type: 'REQUIRED' },
      { name: 'members', num_children: 1, converted_type: 'LIST', repetition_type: 'OPTIONAL' },
      { name: 'list', num_children: 1, repetition_type: 'REPEATED' },
      { name: 'element', num_children: 1, repetition_type: 'OPTIONAL' },
      { name: 'id', type: 'BYTE_ARRAY', converted_type: 'UTF8', repetition_type: 'OPTIONAL' },
    ],
  }),
);

function zipByMethod(method: number) {
  const archive = zip({ a: 'a1' });
  archive.writeUInt16LE(method, archive.indexOf('PK\x01\x02') + 10);
  return archive;
}

test.each([
  ['text formulas', 'id,n\n="007",a\n"=""8""",b\n', {}],
  ['a sep line', 'sep=;\n007\n8\n', {}],
  ['trailing commas', '007,,\n8', {}],
  ['trailing commas under a header', 'id,n\n007,a,\n8,b,\n', {}],
  ['totals above the rows', 'id,n\n,9,Grand total\n007,4\n8,5\n', {}],
  ['an underlined title', 'Churn list\n------\nid,n\n007,a\n8,b\n', {}],
  ['a zip', zip({ 'ids.csv': 'id\n007\n8\n', '__MACOSX/._ids.csv': 'x' }), {}],
  ['nested lines', '{"id":1,"user":{"id":"007"}}\n{"user":null}\n{"user":{"id":8}}\n', { column: 'user.id' }],
  ['a list in a wrapper', '{\n"id":1,"results":[{"id":"007"},{"id":8}]}', { column: 'results.id' }],
  ['a list of ids', '{"id":1,"values":["007",8]}', { column: 'values' }],
  ['a struct', struct, { column: 'user.id' }],
])('loads %s', async (_, content, options) => {
  expect((await readContent(content, options)).ids).toEqual(['007', '8']);
});

test.each([
  ['psql', ' id \n----\n a7\n(1 row)\n', /line 2: .*printed table.*psql --csv/],
  ['psql, expanded', '-[ RECORD 1 ]\nid | a7\n', /printed table/],
  ["PowerShell's list", '\nId   : a7\nName : Ann\n\nId   : b8\nName : Bob\n', /line 2: .*printed table/],
  ['sqlite3 -line', 'user_id = a7\n\nuser_id = b8\n', /printed table/],
  [
    'segments with their members',
    '{"id":"s1","values":["a7","b8"]}\n{"id":"s2","values":["c9"]}\n',
    /could be in .*values/,
  ],
  ['Spark', '+---+\n| id|\n+---+\n| a7|\n+---+\n', /printed table/],
  ['a box', '┌────┐\n│ id │\n├────┤\n│ a7 │\n└────┘\n', /printed table/],
  ['a late row count', `id|n\n${'a|1\n'.repeat(99)}(99 rows)\n`, /line 101: .*row count/],
  ['a table below other output', 'SET\nSET\n login \n-------\n ann\n', /line 4: .*printed table/],
  ['a heading in the border', '┌─id─┐\n│ a7 │\n└────┘\n', /printed table/],
  ['a translated row count', 'id\na1\n(1 registro)\n', /row count/],
  ['no rows', '\nno rows selected\n', /row count/],
  ['a flattened rival', 'id,properties.distinct_id\ne1,a1\n', /"properties.distinct_id"/],
  ['a late rival', `${'{"id":"e1"}\n'.repeat(60)}{"id":"e2","user":{"id":"a1"}}\n`, /line 61: .*"user.id"/],
  ['an object for an id', '{"_id":{"$oid":"64b"}}\n', /"_id.\$oid"/],
  ['placeholders below a header', 'user_id,note\n--,--\nu2,x\n', /line 2: .*placeholder/],
  ['an unknown header', 'account,owner\na1,o1\n', /^(?!.*--format lines).*--column with a name/],
  ['a comma too many in JSON', '["a1",]', /JSON is invalid/],
  ['an error among ids', 'a1\nFATAL:  terminating connection\n', /line 2: .*error message/],
  ['ids on one line', 'a1;a2;a3', /one id a line/],
  ['escaped quotes', 'n,id\n"a \\"b\\", c",a1\n', /backslash/],
  ['a short row', 'id,n\na1\na2,b\n', /line 2: (?!.*cut off)/],
  ['a cut-off row', 'id,n\na1,b\na2', /line 3: .*cut off/],
  ['a nested rival', '[{"id":"e1","context":{"userId":"a1"}}]', /"context.userId"/],
  ['lists of members', '{"id":"g1","members":["a"]}\n{"id":"g2","members":["b"]}', /"members"/],
  ['a rival in a struct', struct, /"user.id"/],
  ['a list deep in a wrapper', '{"id":"g1","data":{"list":["a","b"]}}', /"data.list"/],
  ['nested lists of people', '{"id":"g1","to":{"subscribers":["a"]}}\n{"id":"g2"}', /"to.subscribers"/],
  ["a user's uuid", '{"id":"e1","node":{"user":{"uuid":"a"}}}', /"node.user.uuid"/],
  ['a list of members in Parquet', listOfMembers, /could be in "id", or in "members.id"/],
  ['a zip of bzip2', zipByMethod(12), /another method/],
  ['a query', 'SELECT user_id FROM churn;\n', /SQL.*--exec/],
  ['leading commas', 'a1\n,a2\n,a3\n', /^(?!.*--format lines).*which column/],
  ['two zipped files', zip({ a: 'a1', b: 'b1' }), /several files/],
  [
    'a damaged zip',
    Buffer.from(zip({ a: 'abc1' }, 0).toString('latin1').replace('abc1', 'abc2'), 'latin1'),
    /checksum/,
  ],
  ['xz', Buffer.from('fd377a585a000004e6d6b44602002101', 'hex'), /\.xz file/],
  ['a PDF', '%PDF-1.7\nx\n', /PDF/],
])('refuses %s', (_, content, message) => expectFailure(readContent(content), 'SourceInvalid', message));

test('says how to unwrap a list that is too long for a row', () => {
  const content = JSON.stringify({ values: numbered(200_000) });
  return expectFailure(readContent(content, { column: 'values' }), 'SourceTooLarge', /jq/);
});

test.each([
  ['a title that reads as an error', 'Error: The Band\nAcme Corp\n', ['Error: The Band', 'Acme Corp']],
  ['letters that open other formats', 'MZ\nORC\nBZh9\n', ['MZ', 'ORC', 'BZh9']],
])('keeps loading %s', async (_, content, ids) => expect((await readContent(content)).ids).toEqual(ids));

test('a list or a person inside a row is not always a rival', async () => {
  expect((await readContent('{"id":"u1","tags":["a","b"]}', {}, 'a.jsonl')).ids).toEqual(['u1']);
  const counted = '{"id":"u1","stats":{"users":5}}';
  expect((await readContent(counted)).ids).toEqual(['u1']);
  const folder = folderOf({ 'a.jsonl': '{"org_id":"o1","members":["a"]}\n{"org_id":"o2","members":[]}' });
  expect((await read(folder, {}, { groupType: 'Org' })).ids).toEqual(['o1', 'o2']);
});

test('refuses ids in the names of partitions, and logs none', async () => {
  const folder = folderOf({ 'user_id=a7351/0.csv': 'id\ne1\n' });
  await expectFailure(read(folder), 'SourceInvalid', /^(?!.*a7351).*partitions/);
  await expectFailure(read(folder, { column: 'user_id' }), 'SourceInvalid', /^(?!.*a7351).*partitions/);
  expect((await read(folder, { column: 'id' })).ids).toEqual(['e1']);
});

describe('notes', () => {
  const notesOf = async (content: string, options = {}) =>
    ((await readContent(content, options)) as { notes? }).notes;

  test.each([
    ['2026-05-01', 'shape'],
    ['#testers', 'shape'],
    ['COPY 100', 'shape'],
    ['Subtotal', 'shape'],
  ])('%j is loaded, and reported as %s', async (odd, cause) => {
    const lines = ['uid', ...numbered(100), odd, 'u100'];
    for (const content of [
      lines.join('\n'),
      lines.map((line, at) => `${line},${at ? at : 'n'}`).join('\n'),
    ]) {
      expect(await notesOf(content)).toMatchObject({
        column: { name: 'uid', number: 1 },
        skipped: [{ cause: 'header', lines: [1] }],
        odd: [{ cause, count: 1, lines: [102] }],
      });
    }
  });

  test.each([
    ['short hex', fc.stringMatching(/^[0-9a-f]{8}$/)],
    ['UUIDs', fc.uuid()],
    ['addresses', fc.ipV4()],
    ['GUIDs in braces', fc.uuid().map((id) => `{${id}}`)],
    ['base64', fc.base64String({ minLength: 24, maxLength: 24 })],
    ['numbers', fc.integer().map(String)],
  ])('%s are not odd', async (_, id) => {
    expect((await notesOf(fc.sample(id, { seed: 1, numRuns: 1000 }).join('\n'))).odd).toEqual([]);
  });

  test('report half a UUID', async () => {
    const content = `${fc.sample(fc.uuid(), { seed: 1, numRuns: 40 }).join('\n')}\n3f2504e0-4f`;
    expect((await notesOf(content)).odd).toMatchObject([{ cause: 'shape', lines: [41] }]);
  });

  test('name a guessed title and header, without their text', async () => {
    const notes = await notesOf('Acme Corp\nbank id\nb1\nb2\n');
    expect(notes.skipped).toMatchObject([
      { cause: 'title', lines: [1] },
      { cause: 'guessed-header', lines: [2] },
    ]);
    expect(JSON.stringify(notes)).not.toMatch(/Acme|bank/);
  });

  test('merge into one remark for each cause', () => {
    const notes = (file: string) => ({
      skipped: [],
      odd: [{ cause: 'shape', count: 2, file, lines: [1, 2] }],
    });
    expect(mergeNotes(notes('a'), notes('b')).odd).toEqual([
      { cause: 'shape', count: 4, file: 'a', lines: [1, 2] },
    ]);
  });
});

test('a pattern must match the whole of every id, in bounded time', async () => {
  expect((await readContent('u1\n\nu2', { idPattern: 'u\\d' })).ids).toEqual(['u1', 'u2']);
  await expectFailure(readContent('u1\nu2x', { idPattern: 'u\\d|x' }), 'SourceInvalid', /line 2: .*"u2x"/);
  await expectFailure(readContent(`${'a'.repeat(80)}!`, { idPattern: '(a+)+' }), 'InvalidRequest', /2 s/);
});

test.each([exportForSpreadsheet, exportText])('%o loads back', async (write) => {
  const ids = [
    '007',
    '=1+1',
    '="007"',
    'a,b',
    'a;"&"',
    ' a ',
    '(3 rows)',
    '-----',
    'user_id',
    '"😀'.repeat(200),
  ];
  async function* buckets() {
    yield ids.map((id) => Buffer.from(id));
  }
  expect((await readContent(await buffer(write(buckets())))).ids).toEqual(ids);
});

test.each([exportForSpreadsheet, exportText])(
  '%o loads back ids that look like stray lines',
  async (write) => {
    const stray = [
      'sep=:',
      'sep=;',
      '--',
      '------',
      '| a |',
      '┌─a─┐',
      '(1 row)',
      'ERROR: x',
      'a,',
      'a;',
      'a|',
      'id',
    ];
    const others = [
      'u1',
      'ann',
      'Acme Corp',
      '="7"',
      '=7',
      'Total',
      '%PDF-1',
      '{\\rtf1',
      '"&"',
      '1E+9',
      'NULL',
    ];
    const cohorts = fc.uniqueArray(fc.constantFrom(...stray, ...others), { minLength: 1, maxLength: 4 });
    for (const ids of fc.sample(cohorts, { seed: 13, numRuns: 200 })) {
      async function* buckets() {
        yield ids.map((id) => Buffer.from(id));
      }
      expect((await readContent(await buffer(write(buckets())))).ids).toEqual(ids);
    }
  },
);
