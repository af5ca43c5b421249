import { gzipSync } from 'node:zlib';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { expect, test } from 'vitest';
import { expectFailure, fixture, readContent } from './support.js';

const users = Array.from({ length: 300 }, (_, n) => `u${n % 250}`).filter((_, n) => n % 10 !== 9);

test.each(['snappy', 'gzip', 'zstd', 'lz4', 'plain-v1', 'plain-v2', 'delta-v2', 'checksums'])(
  '%s',
  async (kind) => {
    expect(await readContent(fixture(`${kind}.parquet`))).toMatchObject({
      ids: users,
      rows: 300,
      emptyRows: 30,
    });
  },
);

test('a column that cannot be null', async () => {
  const file = parquetWriteBuffer({
    columnData: [{ name: 'id', data: ['u1', 'é2'], type: 'STRING', nullable: false, encoding: 'PLAIN' }],
  });
  expect((await readContent(new Uint8Array(file))).ids).toEqual(['u1', 'é2']);
});

test('a file that can only be streamed', async () => {
  expect((await readContent(gzipSync(fixture('snappy.parquet')))).ids).toEqual(users);
});

test('a file with no rows', async () => {
  expect(await readContent(fixture('empty.parquet'))).toMatchObject({ rows: 0 });
});

test.each([
  ['int64', ['9223372036854775807', '-9007199254740993']],
  ['uint64', ['18446744073709551615', '0']],
  ['uint32', ['4294967295']],
  ['decimal', [`1${'0'.repeat(36)}1`, '-5']],
  ['uuid', ['00000000-0000-0000-0000-0000000000ff']],
  ['text', ['\ufeff007 ', 'NULL']],
  ['double', ['12']],
])('a column of %s stays exact', async (column, ids) => {
  expect((await readContent(fixture('types.parquet'), { column, idPattern: '.+' })).ids).toEqual(ids);
});

test.each([
  ['rounded', /row 2: .*rounded/],
  ['price', /row 1: .*fraction/],
  ['day', /DATE values/],
  ['list', /nested/],
  ['binary', /row 2: .*UTF-8/],
  ['absent', /no column "absent".*"int64"/],
])('refuses the column %s', (column, message) =>
  expectFailure(readContent(fixture('types.parquet'), { column }), 'SourceInvalid', message),
);

test.each([0, 3, 500, -1])('refuses a file that is cut off at %i', (end) =>
  expectFailure(
    readContent(fixture('snappy.parquet').subarray(0, end), {}, 'a.parquet'),
    'SourceInvalid',
    /a\.parquet: .*cut off/,
  ),
);

test('refuses a page that fails its checksum', async () => {
  const file = fixture('checksums.parquet');
  file.write('x', file.indexOf('u123'));
  await expectFailure(readContent(file), 'SourceInvalid', /checksum/);
});
