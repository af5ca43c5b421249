import { execFileSync } from 'node:child_process';
import { appendFileSync, utimesSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { expectFailure, folderOf, read } from './support.js';

const manifest = (...entries: object[]) => JSON.stringify({ entries });
const entry = (name: string, meta?: object) => ({ url: `s3://bucket/unload/${name}`, meta });
const SPARK = 'part-00000-1f2e-c000.csv';

test.each([
  [
    "Snowflake's parts",
    { 'data_0_0_0.csv.gz': gzipSync('u1\n\\N\n'), 'data_0_1_0.csv.gz': gzipSync('u2\n') },
    {},
  ],
  [
    "Redshift's parts",
    { '0000_part_00': 'u1|a\n', '0001_part_00': '', '0002_part_00': '|b\nu2|c\n' },
    { column: '1' },
  ],
  [
    "Spark's parts",
    {
      _SUCCESS: '',
      '.x.crc': '\0',
      a_$folder$: 'x',
      'README.md': 'Hello',
      [`dt=2026-05-01/${SPARK}`]: 'id,n\nu1,a\n',
      [`dt=2026-05-02/${SPARK}`]: 'id,n\nu2,a\n',
    },
    {},
  ],
  ["Spark's parts without a success file, if told so", { [SPARK]: 'u1\nu2\n' }, { successMarker: false }],
  [
    "a manifest's parts alone",
    {
      manifest: manifest(entry('a', { content_length: 9, record_count: 3 })),
      a: 'id\nu1\nu2\n',
      old: 'u3\n',
    },
    {},
  ],
  [
    "Amplitude's newest sync",
    {
      '1_c_2026-05-01T09-00_existing_k.csv': 'amplitudeID,userID\n4,u4\n',
      '1_c_2026-05-01T10-00_entering_k.csv': 'amplitudeID,userID\n1,u1\n',
      '1_c_2026-05-01T10-00_existing_k.csv': 'amplitudeID,userID\n2,u2\n',
      '1_c_2026-05-01T10-00_exiting_k.csv': 'amplitudeID,userID\n3,u3\n',
    },
    {},
  ],
  [
    'the newest dated folder',
    { 'dt=2026-9-30/a': 'u0', 'dt=2026-10-01/a': 'u1\nu2', 'tmp/a': 'u3' },
    { newestFolder: true },
  ],
  [
    'the newest of several levels',
    { '2025/12/31/a': 'u0', '2026/1/9/a': 'u0', '2026/1/10/a': 'u1\nu2' },
    { newestFolder: true },
  ],
  [
    'parts beside side files',
    { 'a.csv': 'u1\nu2', 'a.csv.sha256': 'x', 'a.csv:Zone.Identifier': 'x', 'a.done': 'x', MD5SUMS: 'x' },
    {},
  ],
  ['a folder for each region', { 'emea/ids.csv': 'u1', 'na/ids.csv': 'u2' }, {}],
  ['a gap under a success file', { 'p-0': 'u1', 'p-7': 'u2', _SUCCESS: '' }, {}],
  ['all of a declared count', { 'p-1-of-2': 'u1', 'p-2-of-2': 'u2' }, {}],
  [
    'unlike names, if told so',
    { '2026-05-01/buyers': 'u1', '2026-05-01/sellers': 'u2' },
    { oneExport: true, newestFolder: true },
  ],
  ['parts of one day', { 'a-2026-05-01-1.csv': 'u1', 'a-2026-05-01-2.csv': 'u2' }, {}],
  ['all dated files, if told so', { '20260501.csv': 'u1', '20260502.csv': 'u2' }, { newestFolder: false }],
  ['a list that was split below its header', { xaa: 'user_id\nu1', xab: 'u2' }, {}],
  ['all dated folders, if told so', { '2026-05-01/a': 'u1', '2026-05-02/a': 'u2' }, { newestFolder: false }],
])('reads %s', async (_, files, options) => {
  expect((await read(folderOf(files), options)).ids).toEqual(['u1', 'u2']);
});

test.each([
  ['no data', { '.keep': '' }, 'SourceUnreadable', /no data files/],
  ['an unfinished Spark job', { [SPARK]: 'u1' }, 'SourceUnreadable', /_SUCCESS/],
  ['a job that is still writing', { a: 'u1', '_temporary/0/b': 'u2' }, 'SourceUnreadable', /_SUCCESS/],
  ['several days', { '2026-05-01/a': 'u1', '2026-05-02/a': 'u2' }, 'SourceInvalid', /--newest-folder/],
  ['a file a day', { 'a-2026-05-01.csv': 'u1', 'a-2026-05-02.csv': 'u2' }, 'SourceInvalid', /2 dates/],
  ['days further down', { 'a/20260501/b': 'u1', 'a/20260502/b': 'u2' }, 'SourceInvalid', /2 dates/],
  ['unlike lists', { a: 'u0', b: 'user_id\nu1', c: 'device_id\nd1' }, 'SourceInvalid', /only one export/],
  ['unlike parts', { a: 'user_id,n\nu1,a', b: 'device_id,n\nd1,a' }, 'SourceInvalid', /only one export/],
  ['a Delta table', { '_delta_log/0.json': '{}', a: 'u1' }, 'SourceInvalid', /Delta/],
  [
    'a missing part',
    { manifest: manifest(entry('a')) },
    'SourceUnreadable',
    /unload\/a, which does not exist/,
  ],
  [
    'a short part',
    { a: 'u1\n', manifest: manifest(entry('a', { content_length: 6 })) },
    'SourceInvalid',
    /3 bytes/,
  ],
  [
    'too few records',
    { a: 'u1\n', manifest: manifest(entry('a', { record_count: 2 })) },
    'SourceInvalid',
    /declares 2/,
  ],
  ['unlike names', { 'buyers.csv': 'u1', 'sellers.csv': 'u2' }, 'SourceInvalid', /--one-export/],
  ['a second download', { 'a.csv': 'u1', 'a.csv.1': 'u2', _SUCCESS: '' }, 'SourceInvalid', /two versions/],
  ['numbered versions', { ids_v1: 'u1', ids_v2: 'u2' }, 'SourceInvalid', /two versions/],
  ['a file further down', { 'a.csv': 'u1', 'may/a.csv': 'u2' }, 'SourceInvalid', /two versions/],
  ['an archive', { 'now/a.csv': 'u1', 'archive/a.csv': 'u2' }, 'SourceInvalid', /two versions/],
  ['days that come first', { 'a_01.05.2026': 'u1', 'a_02.05.2026': 'u2' }, 'SourceInvalid', /2 dates/],
  ['a gap', { 'p-0000': 'u1', 'p-0002': 'u2' }, 'SourceInvalid', /missing.*before p-0002/],
  ['a gap in letters', { xaa: 'u1', xac: 'u2' }, 'SourceInvalid', /missing/],
  ['no first part', { 'p-2': 'u1', 'p-3': 'u2' }, 'SourceInvalid', /missing/],
  ['no last part', { 'p-1-of-3': 'u1', 'p-2-of-3': 'u2', _SUCCESS: '' }, 'SourceInvalid', /count 3/],
  ['an unfinished download', { 'a.csv.crdownload': 'u1' }, 'SourceUnreadable', /unfinished/],
  ['a broken manifest', { manifest: '{"entries":[' }, 'SourceInvalid', /not a Redshift manifest/],
  ['half a sync', { '1_c_2026-05-01_entering_k.csv': 'u1' }, 'SourceUnreadable', /no existing file/],
  [
    'two cohorts',
    { '1_c_2026_existing.csv': 'u1', '1_d_2026_existing.csv': 'u2' },
    'SourceInvalid',
    /more than one/,
  ],
])('refuses a folder with %s', (_, files, name, message) =>
  expectFailure(read(folderOf(files)), name, message),
);

test.each([
  ['_delta_log/0.json', 'day=1'],
  ['metadata/v1.metadata.json', 'data/day=1'],
])('refuses a folder inside a table with %s', (log, inner) => {
  const table = folderOf({ [log]: '{}', [`${inner}/0.parquet`]: 'x' });
  return expectFailure(read(join(table, inner)), 'SourceInvalid', /Delta, Iceberg/);
});

test('does not guess whether a renamed folder is the newest', () => {
  const folder = folderOf({ '2026-05-01/a': 'u1', '2026-05-01.bak/a': 'u2' });
  return expectFailure(read(folder, { newestFolder: true }), 'SourceInvalid', /dated folders/);
});

test.each([
  [false, 1.5],
  [true, 9.5],
])('waits for a writer that has paused (automatic: %s)', async (isAutomatic, pause) => {
  vi.stubEnv('COHORT_SYNC_FILE_SETTLE', undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  const file = join(folderOf({ a: 'u1\nu' }), 'a');
  const age = (seconds: number) => utimesSync(file, new Date(), new Date(Date.now() - seconds * 1000));
  age(pause);
  const started = performance.now();
  await read(file, {}, { isAutomatic });
  expect(performance.now() - started).toBeGreaterThan(300);

  age(pause + 0.5);
  const atOnce = read(file, {}, { isAutomatic, signal: AbortSignal.timeout(5000) });
  expect((await atOnce).ids).toEqual(['u1', 'u']);
});

test('a finished job with no parts is an empty export', async () => {
  expect(await read(folderOf({ _SUCCESS: '' }))).toMatchObject({ kind: 'read', rows: 0 });
});

test('does not fall back from an unfinished newest folder', async () => {
  const folder = folderOf({
    '20260501/_SUCCESS': '',
    [`20260501/${SPARK}`]: 'u1',
    [`20260502/${SPARK}`]: 'u2',
  });
  await expectFailure(read(folder, { newestFolder: true }), 'SourceUnreadable', /20260502/);
});

test("refuses an older export's leftovers", async () => {
  const folder = folderOf({ 'data_0_0_0.csv': 'u1', 'data_0_1_0.csv': 'u2' });
  const anHourAgo = new Date(Date.now() - 3_600_000);
  utimesSync(join(folder, 'data_0_1_0.csv'), anHourAgo, anHourAgo);
  await expectFailure(read(folder), 'SourceInvalid', /data_0_1_0.csv .*left over/);
  expect((await read(folder, { maxPartGap: 7200 })).ids).toEqual(['u1', 'u2']);
});

test('notices a part that arrives, or a file that grows, during the read', async () => {
  const folder = folderOf({ a: 'u1\n' });
  const arriving = { drain: async () => writeFileSync(join(folder, 'b'), 'u2\n') };
  await expectFailure(read(folder, {}, { sink: arriving }), 'SourceUnavailable', /still being written/);
  const growing = { drain: async () => appendFileSync(join(folder, 'a'), 'u3\n') };
  await expectFailure(
    read(join(folder, 'a'), {}, { sink: growing }),
    'SourceUnavailable',
    /still being written/,
  );
});

test('never takes a local file for unchanged', async () => {
  const file = join(folderOf({ a: 'u1\n' }), 'a');
  expect((await read(file, {}, { known: (await read(file)).origin })).ids).toEqual(['u1']);
});

test('reads a pipe once, and refuses a second time', async () => {
  const pipe = join(folderOf({}), 'pipe');
  execFileSync('mkfifo', [pipe]);
  const [{ ids }] = await Promise.all([read(pipe), writeFile(pipe, 'u1\n')]);
  expect(ids).toEqual(['u1']);
  await expectFailure(read(pipe), 'SourceUnreadable', /only once/);
});

test("passes on the sink's error and the signal's reason", async () => {
  const folder = folderOf({ 'a.gz': gzipSync('u1\n') });
  const error = new Error('full');
  await expect(read(folder, {}, { sink: { drain: () => Promise.reject(error) } })).rejects.toBe(error);
  await expect(read(folder, {}, { signal: AbortSignal.abort(error) })).rejects.toBe(error);
});
