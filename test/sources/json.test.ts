import fc from 'fast-check';
import { expect, test } from 'vitest';
import { flatRowPattern } from '../../lib/sources/formats/json-pattern.js';
import { expectFailure, numbered, readContent } from './support.js';

const objects = [
  { plan: { user_id: 'x' }, user_id: 'u1' },
  { plan: [1] },
  { user_id: null },
  { user_id: 'u2' },
];
const asLines = (rows: unknown[], indent?: number) =>
  rows.map((row) => JSON.stringify(row, null, indent)).join('\n');

test.each([
  ['lines', asLines(objects)],
  ['lines with a BOM, CRLF and blanks', '\ufeff\r\n{"userId":"u1"}\r\n\r\n{"userId":"u\\u0032"}\r\n'],
  ['indented objects', asLines(objects, 2)],
  ['an array of objects', JSON.stringify(objects, null, 2)],
  ['an array of ids', '["u1",null,"","u2"]'],
  ['a cohort', '{"cohortId":"c","size":2,"memberIds":["u1","u2"]}'],
  ['a cohort in another order', '{"x":{"size":9,"y":["z"]},"memberIds":["u1","u2"],"tags":["t"],"size":2}'],
  ['an id that is absent for long', asLines([...Array(500).fill({ plan: 1 }), ...objects])],
])('%s', async (_, content) => {
  expect((await readContent(content)).ids).toEqual(['u1', 'u2']);
});

test.each([
  ['lines', (rows: string[]) => rows.join('\n')],
  ['an array', (rows: string[]) => `[${rows.join(',')}]`],
])('ids in %s stay exact', async (_, joined) => {
  const written = ['9007199254740993', '18446744073709551615', '-7', '"007"', '" NULL"', '"\ufeffé\\"1"'];
  const rows = written.map(
    (id) => `{"ref":{"id":9007199254740992},"score":1.5e3,"note":"id\\":1","id":${id}}`,
  );
  const ids = ['9007199254740993', '18446744073709551615', '-7', '007', ' NULL', '\ufeffé"1'];
  expect((await readContent(joined(Array(20).fill(rows).flat()), { idPattern: '.+' })).ids).toEqual(
    Array(20).fill(ids).flat(),
  );
});

test('the pattern for usual lines agrees with JSON.parse wherever it matches', () => {
  const key = fc.constantFrom('"$id"', '"$id"', '"a.b"', '"a.b"', '"axb"', '$id');
  const value = fc.constantFrom(
    '"u1"',
    '""',
    '"é,}"',
    '7',
    '-12',
    '07',
    '1.',
    '1.5e3',
    'null',
    'nul',
    '"\\""',
    '"\t"',
    '{"$id":1}',
  );
  const pair = fc.tuple(key, fc.constantFrom(':', ' : ', ''), value).map((parts) => parts.join(''));
  const line = fc.tuple(fc.array(pair, { maxLength: 3 }), fc.constantFrom('}', ' }', ',}', '', '}}'));
  let matched = 0;
  for (const [pairs, end] of fc.sample(line, { seed: 7, numRuns: 20_000 })) {
    const text = `{${pairs.join(',')}${end}\n`;
    const match = flatRowPattern('$id', ['$id', 'a.b'], 'line').exec(text);
    if (!match) continue;
    matched++;
    expect(match[1] ?? match[2]).toBe(String(JSON.parse(text).$id));
    expect(text).not.toContain('axb');
  }
  expect(matched).toBeGreaterThan(100);
});

test('lines of the usual and of other shapes may alternate', async () => {
  const ids = numbered(10_000);
  const rows = ids.map((id, n) => ({ plan: n % 3 ? 'pro' : ['a\nb'], user_id: id }));
  expect((await readContent(asLines(rows))).ids).toEqual(ids);
});

const DOCUMENTS = {
  'an array': (rows) => JSON.stringify(rows),
  'an indented array': (rows) => JSON.stringify(rows, null, 2),
  'indented objects': (rows) => asLines(rows, 2),
  'a cohort': (rows) => JSON.stringify({ memberIds: rows, others: [{ user_id: 'x' }, { user_id: 'y' }] }),
};

test.each(Object.entries(DOCUMENTS))('usual rows and others may alternate in %s', async (_, write) => {
  const ids = numbered(10_000);
  const plans = ['pro', '}', '},{', 7, [{ user_id: 'x' }, { user_id: 'y' }], 'free', 'a\nb'];
  const rows = ids.map((id, n) => ({ plan: plans[n % plans.length], user_id: id }));
  expect((await readContent(write(rows))).ids).toEqual(ids);
});

test.each([
  ['a bad id', '{"id":\n"a\u007f"},', /line 4003: .*U\+007F/],
  ['a missing comma', '{"id":"a"}', /line 4003: the JSON is invalid/],
  ['a comma too many', '{"id":"a"},,', /line 4002: the JSON is invalid/],
])('names the line of %s among usual rows', (_, fault, message) => {
  const usual = '{\n"id":"u1"},\n'.repeat(2000);
  return expectFailure(
    readContent(`[\n${usual}${fault}\n{"id":"b"},\n${usual}{}]`),
    'SourceInvalid',
    message,
  );
});

test('chunks may end inside a character', async () => {
  const ids = numbered(60_000).map((id) => `😀é${id}\ufeff`);
  expect((await readContent(JSON.stringify(ids))).ids).toEqual(ids);
});

test('takes the field that --column names', async () => {
  expect((await readContent('{"id":1,"Owner":"o1"}', { column: 'owner' })).ids).toEqual(['o1']);
});

const early = asLines(Array(60).fill({ device_id: 'd' }));

test.each([
  ['a cut-off line', '{"id":"u1"}\n{"id":"u', /line 2: .*not valid JSON/],
  ['a cut-off array', '[\n"u1",\n"u2"', /line 3: the JSON is cut off/],
  ['a cut-off cohort', '{"size":1,"memberIds":["u1"]', /cut off/],
  ['a lone bracket', '[', /cut off/],
  ['text after the array', '["u1"]\n["u2"]', /line 2: /],
  ['too few members', '{"memberIds":["u1",null],"size":2}', /size of 2 but lists only 1/],
  ['a rounded number', '{"id":1}\n{"id":1.2E+15}', /line 2: .*rounded/],
  ['a rounded number in an array', '[\n1,\n9.06e17\n]', /line 3: .*rounded/],
  ['an id that is a list', '{"id":["u1"]}', /line 1: .*neither/],
  ['half a surrogate pair', '["\\ud83d"]', /surrogate/],
  ['a control character', '["a\\nb"]', /U\+000A/],
  ['invalid UTF-8', Buffer.from('[\n"é"]', 'latin1'), /line 2: .*--encoding/],
  ['no id field', '{"error":"unauthorized"}', /"error".*--column/],
  ['a cohort in an unknown wrapper', '{"id":"c7","members":["u1","u2"]}', /one object around "members"/],
  ['an indented wrapper', asLines([{ id: 7, users: objects }], 2), /one object around "users"/],
  ['no id field in many rows', asLines(Array(200).fill({ a: 1 })), /"a".*--column/],
  ['a field that is renamed', `${early}\n{"deviceId":"d"}`, /line 61: .*"deviceId"/],
  ['a better field that comes late', `${early}\n{"device_id":"d","user_id":"u"}`, /line 61: .*"user_id"/],
])('refuses %s', (_, content, message) => expectFailure(readContent(content), 'SourceInvalid', message));

test('a file that is named as JSON is never a list of ids', () =>
  expectFailure(readContent('// today\n[1]', {}, 'ids.json'), 'SourceInvalid', /line 1: .*not valid JSON/));

test('refuses a declared size past the limit before it reads the members', () =>
  expectFailure(readContent('{"size":200000001,"memberIds":["u1"]}'), 'SourceTooLarge', /200,000,000/));
