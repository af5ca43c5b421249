import fc from 'fast-check';
import { expect, test } from 'vitest';
import { forEachId } from '../../lib/blocks/diff.js';
import { readCsv } from '../../lib/sources/formats/csv.js';
import { readLines } from '../../lib/sources/formats/lines.js';
import { Rows } from '../../lib/sources/rows.js';
import { readContent } from './support.js';

/** The ids, notes and errors that `read` gives, and how many ids the kernel took. */
async function outcome(lines: readonly string[], read) {
  const ids: string[] = [];
  let inRuns = 0;
  const add = (bytes, start, end) => ids.push(bytes.toString('utf8', start, end));
  const addPacked = (packed) => forEachId({ parts: [packed] }, (...id) => (inRuns += Math.sign(add(...id))));
  const context = {
    sink: { add, addPacked, drain: async () => {} },
    signal: new AbortController().signal,
    converter: { scheme: { lowercase: false } },
    onProgress: () => {},
  };
  const rows = new Rows('t', context, 0);
  rows.expectHeading('id', false);
  async function* text() {
    const whole = Buffer.from(lines.map((line) => `${line}\n`).join(''));
    yield whole.subarray(0, whole.length >> 1);
    yield whole.subarray(whole.length >> 1);
  }
  const result = await read(text(), rows)
    .then(() => ({ ids, count: rows.count, empty: rows.empty, notes: rows.notes() }))
    .catch((error) => error.messageForTerminal());
  return { result, inRuns };
}

/** Each odd cell has the kind and length of a usual one, or else the kernel would never be tempted to take it. */
const USUAL = [
  'u1',
  'ab',
  '12',
  'abcd',
  '1001',
  'a@b.cd',
  '1x5E99',
  'u'.repeat(15) + 1,
  'u'.repeat(31) + 1,
  'u'.repeat(140) + 1,
  'abcdef_1',
];
const ODD = [
  [
    '',
    '""',
    ' x',
    'u1 ',
    'NULL',
    'null',
    'None',
    '"NULL"',
    '\\N',
    '"u2"',
    '"a""b"',
    '"a\nb"',
    'a"b',
    '"a',
    '"a" ',
  ],
  [
    'id',
    'Total',
    '"\tx"',
    '="7"',
    '1E+9',
    '1.5E99',
    '-1.5E9',
    '10.0',
    '1.00',
    '(1 row)',
    ',',
    '"a,b"',
    '\x07',
    'é',
    'a+b',
  ],
  [
    'A@b.cd',
    'hashed_1',
    '#N/A',
    'u'.repeat(1024) + 1,
    'false',
    'FALSE',
    '"false"',
    'true',
    'f',
    '0',
    '1',
    'falsy',
  ],
].flat();
const cell = fc.oneof({ arbitrary: fc.constantFrom(...USUAL), weight: 4 }, fc.constantFrom(...ODD));
/** The first few ids of each shape are always looked at. */
const OPENING = USUAL.flatMap((id) => Array.from({ length: 6 }, () => id));

test("the quick way through a list gives the plain way's ids, notes and errors", async () => {
  let [loaded, taken] = [0, 0];
  for (const cells of fc.sample(fc.array(cell), { seed: 13, numRuns: 1500 })) {
    const lines = [...OPENING, ...cells];
    const quick = await outcome(lines, (text, rows) =>
      readLines(text, { headerLines: 1, dialect: 'list' }, rows),
    );
    const plain = await outcome(lines, (text, rows) =>
      readLines(text, { headerLines: 1, dialect: 'list' }, rows, { parsesEveryRow: true }),
    );
    expect(quick.result).toEqual(plain.result);
    expect(plain.inRuns).toBe(0);
    if (quick.result.ids) loaded++;
    taken += quick.inRuns;
  }
  expect(loaded).toBeGreaterThan(500);
  expect(taken).toBeGreaterThan(10_000);
});

test("the quick way through CSV gives the parser's ids, notes and errors", async () => {
  const tables = fc
    .integer({ min: 1, max: 3 })
    .chain((width) =>
      fc.tuple(
        fc.nat(width - 1),
        fc.nat(2 * width),
        fc.array(fc.array(cell, { minLength: width, maxLength: width }), { minLength: 1 }),
      ),
    );
  let [loaded, taken] = [0, 0];
  for (const [column, flag, cells] of fc.sample(tables, { seed: 13, numRuns: 2000 })) {
    const header = cells[0].map((_, at) => (at === flag && at !== column ? 'is_deleted' : 'id'));
    const opening = OPENING.map((id) => header.map((_, at) => (at === column ? id : '')));
    const lines = [header, ...opening, ...cells].map((row) => row.join(','));
    const shape = { delimiter: ',', width: header.length, column, header, headerLines: 1 };
    const [quick, plain] = [
      await outcome(lines, (text, rows) => readCsv(text, shape, ',', rows)),
      await outcome(lines, (text, rows) => readCsv(text, shape, ',', rows, { parsesEveryRow: true })),
    ];
    expect(quick.result).toEqual(plain.result);
    if (quick.result.ids) loaded++;
    taken += quick.inRuns;
  }
  expect(loaded).toBeGreaterThan(700);
  expect(taken).toBeGreaterThan(10_000);
});

test('a file that is read into the same few buffers comes out whole', async () => {
  const ids = Array.from({ length: 300_000 }, (_, n) => `user-${n * 7919}`);
  expect((await readContent(`\ufeff${ids.join('\n')}`)).ids.join()).toBe(ids.join());
});
