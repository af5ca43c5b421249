import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { expectFailure, folderOf, read } from './support.js';

const hex = (digit: string) => digit.repeat(32);
const uuid = (digit: string) => [8, 4, 4, 4, 12].map((length) => digit.repeat(length)).join('-');
const idsIn = async (files: Record<string, string>, options = {}) =>
  (await read(folderOf(files), options)).ids;

describe("Databricks' logs", () => {
  const part = (write: number, number = 0, task = 7) =>
    `part-0000${number}-tid-${write}-${uuid(String(write))}-${task}-1-c000.csv`;
  const commit = (added: string[], removed: string[] = []) => JSON.stringify({ added, removed });
  const first = { [part(1)]: 'gone', _started_1: '', _committed_1: commit([part(1)]) };

  test.each([
    ['a replaced write', { ...first, [part(2)]: 'ann', _committed_2: commit([part(2)], [part(1)]) }],
    ['a failed write', { [part(1)]: 'ann', _committed_1: commit([part(1)]), [part(2)]: 'x', _started_2: '' }],
    ['a task that ran twice', { [part(1)]: 'ann', [part(1, 0, 8)]: 'x', _committed_1: commit([part(1)]) }],
    [
      'a failed write beside one whose logs were vacuumed',
      { [part(1)]: 'ann', [part(2)]: 'x', _started_2: '' },
    ],
    ['the log of a part that was renamed', { 'users.csv': 'ann', _committed_1: commit([part(1)]) }],
    [
      'a replaced write in a partition',
      {
        [`plan=pro/${part(1)}`]: 'gone',
        [`plan=pro/${part(2)}`]: 'ann',
        'plan=pro/_committed_2': commit([part(2)], [part(1)]),
      },
    ],
  ])('leave out %s', async (_, files) => {
    expect(await idsIn({ ...files, _SUCCESS: '' })).toEqual(['ann']);
  });

  test('keep a write that was appended', async () => {
    const files = { ...first, [part(2)]: 'ann', _committed_2: commit([part(2)]), _SUCCESS: '' };
    expect(await idsIn(files)).toEqual(['gone', 'ann']);
  });

  test.each([
    ['nothing is committed', { [part(1)]: 'ann', _started_1: '' }, /not been committed/],
    [
      'only some partitions are committed',
      { [`a=1/${part(1)}`]: 'ann', 'a=1/_committed_1': commit([part(1)]), 'a=2/_started_1': '' },
      /a=2\/_started_1 .*not been committed/,
    ],
    ['a part is missing', { [part(1)]: 'ann', _committed_1: commit([part(1), part(1, 1)]) }, /part-00001/],
    ['every part is missing', { _committed_1: commit([part(1)]) }, /does not exist/],
  ])('refuse a folder in which %s', (_, files, message) =>
    expectFailure(idsIn({ ...files, _SUCCESS: '' }), 'SourceUnreadable', message),
  );

  test('must be whole', () =>
    expectFailure(idsIn({ ...first, _committed_1: '{"add' }), 'SourceInvalid', /not a Databricks commit/));
});

describe.each([
  ['pandas', `plan=pro/${hex('a')}-0.csv`, `plan=pro/${hex('b')}-0.csv`, {}],
  ['pandas, in other partitions', `plan=pro/${hex('a')}-0.csv`, `plan=free/${hex('b')}-0.csv`, {}],
  ['Spark', `part-00000-${uuid('a')}-c000.csv`, `part-00000-${uuid('b')}-c000.csv`, { _SUCCESS: '' }],
  ['Glue', 'run-1780000000000-part-r-00000', 'run-1780000090000-part-r-00000', { _SUCCESS: '' }],
  ['Athena', `20260601_080000_00012_k3x9p_${uuid('a')}`, `20260601_080200_00031_w7m2q_${uuid('b')}`, {}],
  ['Braze', `${uuid('f')}-1780000000/${hex('a')}`, `${uuid('0')}-1780000090/${hex('b')}`, {}],
])('two runs of %s', (_, older, newer, marker) => {
  const files = { [older]: 'gone', [newer]: 'ann', ...marker };

  test('are refused', () => expectFailure(idsIn(files), 'SourceInvalid', /holds 2 exports/));

  test.each([{ newestFolder: false }, { oneExport: true }, { maxPartGap: 3600 }])(
    'are one cohort with %j',
    async (options) => {
      expect((await idsIn(files, options)).sort()).toEqual(['ann', 'gone']);
    },
  );
});

test.each(['ids (1).csv', 'ids - Copy.csv', 'ids_old.csv', 'ids.csv.bak', 'ids.csv~'])(
  '%s beside ids.csv is a second version of it',
  async (copy) => {
    const files = { [copy]: 'gone', 'ids.csv': 'ann' };
    await expectFailure(idsIn(files), 'SourceInvalid', /two versions/);
    expect((await idsIn(files, { newestFolder: false })).sort()).toEqual(['ann', 'gone']);
    expect(await idsIn({ [copy]: 'ann' })).toEqual(['ann']);
  },
);

test('the newest run of the newest day is read if its name tells the time, and not guessed otherwise', async () => {
  const newest = { newestFolder: true };
  const timed = {
    [`2026-06-01/${uuid('f')}-1780000000/a`]: 'gone',
    [`2026-06-01/${uuid('0')}-1780000090/a`]: 'ann',
    [`2026-06-01/${uuid('0')}-1780000090/b`]: 'bo',
  };
  expect(await idsIn(timed, newest)).toEqual(['ann', 'bo']);
  const random = { [`2026-06-01/${hex('a')}-0.csv`]: 'gone', [`2026-06-01/${hex('b')}-0.csv`]: 'ann' };
  await expectFailure(idsIn(random, newest), 'SourceInvalid', /2 exports.*--one-export/);
});

test.each([
  ['one stamp', `a=1/${hex('a')}-0.csv`, `a=2/${hex('a')}-0.csv`, {}],
  ['random names', `${hex('a')}.csv`, `${hex('b')}.csv`, {}],
  ['a stamp each', `part-00000-${uuid('a')}-c000`, `part-00001-${uuid('b')}-c000`, { _SUCCESS: '' }],
  ['a job each', `a=1/part-00000-${uuid('a')}-c000`, `a=2/part-00000-${uuid('b')}-c000`, { _SUCCESS: '' }],
  ['a folder each', `eu/${hex('a')}-0.csv`, `us/${hex('b')}-0.csv`, {}],
  ['partitions that look like times', 'shop=1780000000/a', 'shop=1780000090/a', {}],
])('parts with %s are one export', async (_, one, other, marker) => {
  expect(await idsIn({ [one]: 'ann', [other]: 'bo', ...marker })).toEqual(['ann', 'bo']);
});

test.each([
  [`${uuid('a')}.csv`, `${uuid('b')}.csv`],
  ['users_1780000000.csv', 'users_1780007200.csv'],
  ['users_2026-06-01T08-00.csv', 'users_2026-06-01T10-00.csv'],
  ['part.1.csv', 'part.0.csv'],
])('%s is left over if it is hours older than %s', async (older, newer) => {
  const folder = folderOf({ [older]: 'gone', [newer]: 'ann' });
  const earlier = new Date(Date.now() - 7_200_000);
  utimesSync(join(folder, older), earlier, earlier);
  await expectFailure(read(folder), 'SourceInvalid', /left over/);
});
