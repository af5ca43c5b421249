import { randomUUID } from 'node:crypto';
import {
  CompleteMultipartUploadCommand,
  CreateBucketCommand,
  CreateMultipartUploadCommand,
  PutObjectCommand,
  S3Client,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { type Moto, skipWithoutMoto, startMoto } from '../support/moto.js';
import { answer, expectFailure, halfOf, numbered, read, serve } from './support.js';

const atOnce = { settle: 0 };
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

describe.skipIf(skipWithoutMoto)('against moto', () => {
  let moto: Moto;
  let s3: S3Client;
  let Bucket: string;
  let root: string;

  async function put(files: Record<string, string | Uint8Array>) {
    for (const [Key, Body] of Object.entries(files))
      await s3.send(new PutObjectCommand({ Bucket, Key, Body: Buffer.from(Body) }));
  }
  /** Records the commands that are sent from here on. */
  function watch() {
    const { calls } = vi.spyOn(S3Client.prototype, 'send').mock;
    return (name: string) =>
      calls.filter(([sent]) => sent.constructor.name === `${name}Command`).map(([sent]) => sent.input);
  }
  function onFirstDrain(action: () => Promise<void>) {
    let done: Promise<void> | undefined;
    return { sink: { drain: () => (done ??= action()) } };
  }

  beforeAll(async () => {
    // Two keys a page make every listing here a paged one.
    moto = await startMoto({ MOTO_S3_DEFAULT_MAX_KEYS: '2' });
    s3 = new S3Client({ endpoint: moto.url, forcePathStyle: true });
  });
  afterAll(() => moto.stop());
  beforeEach(async () => {
    vi.stubEnv('AWS_ENDPOINT_URL', moto.url);
    Bucket = randomUUID();
    root = `s3://${Bucket}`;
    await s3.send(new CreateBucketCommand({ Bucket }));
  });

  test('reads an object whose key is awkward in a URL', async () => {
    await put({ 'a b/100%?#+é.txt': 'u1\n' });
    expect((await read(`${root}/a b/100%?#+é.txt`)).ids).toEqual(['u1']);
  });

  test('reads every page of a prefix, and nothing of its neighbours', async () => {
    await put({ cohort1: '', 'cohort1/': '', 'cohort10/a': 'x', 'cohort1.bak': 'x' });
    await put(Object.fromEntries(numbered(5).map((id) => [`cohort1/${id}`, id])));
    const sent = watch();
    expect((await read(`${root}/cohort1`, atOnce)).ids).toEqual(numbered(5));
    expect(sent('ListObjectsV2').some((input) => input.ContinuationToken)).toBe(true);
  });

  test.each([
    ['c1', { c10000_part_00: 'u1', c10001_part_00: 'u2', c100000_part_00: 'x' }],
    ['c1', { 'c1_0_0_0.csv': 'u1', 'c1_0_1_0.csv': 'u2', 'c10_0_0_0.csv': 'x', 'c1_2026_05_01.csv': 'x' }],
    ['c1-', { 'c1-000000000000.csv': 'u1', 'c1-000000000001.csv': 'u2', 'c1-old.csv': 'x' }],
    ['1_c_', { '1_c_2026_entering.csv': 'u1', '1_c_2026_existing.csv': 'u2', '1_c2_2026_existing.csv': 'x' }],
  ])('takes %s as the start of the names %j', async (stem, files) => {
    await put(files);
    expect((await read(`${root}/${stem}`, atOnce)).ids).toEqual(['u1', 'u2']);
  });

  test('downloads nothing while the listing is unchanged', async () => {
    await put({ 'p/a': 'u1', 'p/b': 'u2' });
    const known = (await read(`${root}/p/`, atOnce)).origin;
    const sent = watch();
    expect((await read(`${root}/p/`, {}, { known })).kind).toBe('not-modified');
    expect(sent('GetObject')).toEqual([]);

    expect((await read(`${root}/p/`, { ...atOnce, header: true }, { known })).kind).toBe('read');
    await put({ 'p/b': 'u3' });
    expect((await read(`${root}/p/`, atOnce, { known })).ids).toEqual(['u1', 'u3']);
  });

  test.each(['u/v_manifest', 'u/v_', 'u/'])('follows a manifest from %s', async (key) => {
    const entries = [
      { url: `${root}/u/v_0000_part_00`, meta: { record_count: 2 } },
      { url: `${root}/elsewhere` },
    ];
    await put({ 'u/v_0000_part_00': 'id\nu1\n', 'u/v_0001_part_00': 'stale', elsewhere: 'id\nu2\n' });
    await put({ 'u/v_manifest': JSON.stringify({ entries }) });
    expect((await read(`${root}/${key}`, { settle: 600 })).ids).toEqual(['u1', 'u2']);
  });

  test('loads a Spark export once it is marked, without waiting', async () => {
    await put({ 'p/2026-05-01/a': 'x', 'p/2026-05-02/a': 'x', 'p/2026-05-03/part-00000-c000.csv': 'u1' });
    const options = { newestFolder: true, settle: 600 };
    await expectFailure(read(`${root}/p`, options), 'SourceUnavailable', /_SUCCESS/);
    await put({ 'p/2026-05-03/_SUCCESS': '' });
    expect((await read(`${root}/p`, options)).ids).toEqual(['u1']);
  });

  test('lets an unmarked prefix settle, and reads nothing of one that does not', async () => {
    await put({ 'p/a': 'u1' });
    const sent = watch();
    const reading = read(`${root}/p/`, { settle: 4 });
    await vi.waitFor(
      () => expect(vi.spyOn(S3Client.prototype, 'send').mock.settledResults[0]?.type).toBe('fulfilled'),
      10_000,
    );
    await put({ 'p/b': 'u2' });
    await expectFailure(reading, 'SourceUnavailable', /still being written/);
    expect(sent('GetObject')).toEqual([]);
    expect((await read(`${root}/p/`, { settle: 2 })).ids).toEqual(['u1', 'u2']);
  });

  test('lets a multipart upload settle, however old it says it is', async () => {
    const object = { Bucket, Key: 'p/a' };
    const { UploadId } = await s3.send(new CreateMultipartUploadCommand(object));
    const { ETag } = await s3.send(new UploadPartCommand({ ...object, UploadId, PartNumber: 1, Body: 'u1' }));
    await s3.send(
      new CompleteMultipartUploadCommand({
        ...object,
        UploadId,
        MultipartUpload: { Parts: [{ ETag, PartNumber: 1 }] },
      }),
    );
    await put({ 'q/a': 'u1' });
    vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 120_000);
    const sent = watch();
    // A wait ends with one more listing.
    await read(`${root}/q/`, { settle: 0.1 });
    expect(sent('ListObjectsV2')).toHaveLength(2);
    await read(`${root}/p/`, { settle: 0.1 });
    expect(sent('ListObjectsV2')).toHaveLength(5);
  });

  test('refuses a partition of a Delta table', async () => {
    await put({ 't/_delta_log/0.json': '{}', 't/a=1/b=2/0.parquet': 'x' });
    await expectFailure(read(`${root}/t/a=1/b=2/`, atOnce), 'SourceInvalid', /Delta/);
  });

  test.each([
    ['is replaced before its turn', 'p/b', /p\/b is still being written/],
    ['is replaced after its turn', 'p/a', /p\/ is still being written/],
    ['arrives', 'p/c', /p\/ is still being written/],
  ])('fails if a part %s', async (_, key, message) => {
    // Too large to be read ahead.
    await put({ 'p/a': 'u1', 'p/b': 'u2\n'.repeat(400_000) });
    const reading = read(
      `${root}/p/`,
      atOnce,
      onFirstDrain(() => put({ [key]: 'u9' })),
    );
    await expectFailure(reading, 'SourceUnavailable', message);
  });

  test('fetches only the id column of Parquet', async () => {
    const ids = numbered(5000);
    const notes = ids.map(() => Array.from({ length: 8 }, () => randomUUID()).join());
    const file = parquetWriteBuffer({
      columnData: [
        { name: 'note', data: notes },
        { name: 'user_id', data: ids },
      ],
    });
    await put({ 'a.parquet': new Uint8Array(file) });
    const sent = watch();
    expect((await read(`${root}/a.parquet`)).ids).toEqual(ids);
    const ranges = sent('GetObject').map(({ Range }) => Range.match(/\d+/g));
    expect(ranges.reduce((sum, [first, last]) => sum + (last - first), 0)).toBeLessThan(file.byteLength / 5);
  });

  test('says what is missing', async () => {
    await expectFailure(read(`${root}/nothing`), 'SourceUnreadable', /nothing does not exist/);
    await expectFailure(read(`${root}/nothing/`), 'SourceUnreadable', /no data files/);
    await expectFailure(read('s3://no-bucket/a'), 'SourceUnreadable', /bucket does not exist/);
  });

  test('takes a secret from Secrets Manager', async () => {
    await new SecretsManagerClient().send(
      new CreateSecretCommand({ Name: 'team/token', SecretString: 'Token hush' }),
    );
    const { url, requests } = await serve(answer(200, 'u1'));
    await read(url, { secret: 'secretsmanager:team/token' });
    expect(requests[0]!.headers.authorization).toBe('Token hush');
    await expectFailure(
      read(url, { secret: 'secretsmanager:other' }),
      'SourceUnreadable',
      /other: it does not exist/,
    );
  });
});

const found = answer(200, '', {
  etag: '"a"',
  'content-length': 6,
  'last-modified': new Date(0).toUTCString(),
});

test.each([
  ['denies access', [answer(403)], 'SourceUnreadable', /denied.*s3:GetObject/],
  ['keeps failing', [answer(503)], 'SourceUnavailable', /Try again/],
  ['never answers', [() => {}], 'SourceUnavailable', /Try again/],
  ['cuts a body short', [found, halfOf('u1\nu2\n', 'cut')], 'SourceUnavailable', /cut short/],
  ['stalls in a body', [found, halfOf('u1\nu2\n', 'stall')], 'SourceUnavailable', /nothing arrived/],
])('a server that %s', async (_, handlers, name, message) => {
  vi.stubEnv('AWS_ENDPOINT_URL', (await serve(...handlers)).url);
  await expectFailure(read('s3://bucket/key', { sourceTimeout: 0.5 }), name, message);
});

test('a download may take longer than the timeout, if it keeps moving', async () => {
  const trickle = async (response) => {
    response.writeHead(200, { 'content-length': 6 });
    for (const character of 'u1\nu2\n')
      await new Promise((resolve) => response.write(character, () => setTimeout(resolve, 300)));
    response.end();
  };
  vi.stubEnv('AWS_ENDPOINT_URL', (await serve(found, (response) => void trickle(response), found)).url);
  expect((await read('s3://bucket/key', { sourceTimeout: 1 })).ids).toEqual(['u1', 'u2']);
});
