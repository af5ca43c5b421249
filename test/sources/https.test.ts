import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { loopbackCertificate } from '../../scripts/servers/certificate.js';
import { answer, expectFailure, fixture, halfOf, read, serve } from './support.js';

const BODY = 'u1\nu2\n';
const ok = answer(200, BODY);
afterEach(() => vi.unstubAllEnvs());

test('checks the certificate, and never leaves TLS', async () => {
  const { certFile, keyFile } = loopbackCertificate();
  const [cert, key] = [readFileSync(certFile), readFileSync(keyFile)];
  const plain = await serve(ok);
  const server = https.createServer({ cert, key }, (request, response) =>
    (request.url === '/away' ? answer(302, '', { location: plain.url }) : ok)(response, request),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
    delete https.globalAgent.options.ca;
  });
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;

  await expectFailure(read(url), 'SourceUnreadable', /certificate/);
  https.globalAgent.options.ca = cert;
  expect((await read(url)).ids).toEqual(['u1', 'u2']);
  await expectFailure(read(`${url}/away`), 'SourceUnreadable', /not https/);
  expect(plain.requests).toEqual([]);
});

test('asks whether an ETag has changed', async () => {
  const [validator, condition] = [{ etag: '"v1"' }, { 'if-none-match': '"v1"' }];
  const { url, requests } = await serve(answer(200, BODY, validator), answer(304), ok);
  const known = (await read(url)).origin;
  expect((await read(url, {}, { known })).kind).toBe('not-modified');
  expect(requests[1]!.headers).toMatchObject(condition);

  await read(url, { header: true }, { known });
  expect(requests[2]!.headers).not.toMatchObject(condition);
});

test('never asks by date, as an older file may have been put back', async () => {
  const { url, requests } = await serve(
    answer(200, BODY, { etag: '"v1"' }),
    answer(200, BODY, { 'last-modified': 'Fri, 01 May 2020 10:00:00 GMT' }),
  );
  const { origin } = await read(url);
  const stored = {
    ...origin,
    tag: origin!.tag!.replace(/ .*/, ' if-modified-since Fri, 01 May 2020 10:00:00 GMT'),
  };
  const known = (await read(url, {}, { known: stored })).origin;
  expect((await read(url, {}, { known })).ids).toEqual(['u1', 'u2']);
  expect(JSON.stringify(requests)).not.toContain('"if-');
});

test.each([
  ['ISO-8859-1', Buffer.from('zoë', 'latin1'), {}],
  ['"utf-16le"', Buffer.from('zoë', 'utf16le'), {}],
  ['us-ascii', 'zoë', {}],
  ['binary', 'zoë', {}],
  ['ISO-8859-1', 'zoë', { encoding: 'utf-8' }],
])('decodes an answer whose charset is %s', async (charset, body, options) => {
  const { url } = await serve(answer(200, body, { 'content-type': `text/csv; charset=${charset}` }));
  expect((await read(url, options)).ids).toEqual(['zoë']);
});

test('refuses one page of several', async () => {
  const { url } = await serve(
    answer(200, BODY, { link: '</?p=1>; rel="first", </?p=2>; rel="next"' }),
    answer(200, BODY, { 'content-range': '0-1/9' }),
    answer(200, BODY, { link: '</next>; rel="first"', 'content-range': '0-1/2' }),
  );
  await expectFailure(read(url), 'SourceInvalid', /next page/);
  await expectFailure(read(url), 'SourceInvalid', /next page/);
  expect((await read(url)).ids).toEqual(['u1', 'u2']);
});

test('keeps a validator across signatures, but not across resources', async () => {
  const { url, requests } = await serve(answer(200, BODY, { etag: '"v1"' }));
  const readWith = (query: string, known?: unknown) => {
    vi.stubEnv('QUERY', query);
    return read(url, { querySecret: 'env:QUERY' }, { known });
  };
  const { origin } = await readWith('cohort=1&X-Amz-Signature=hush1');
  await readWith('?cohort=1&X-Amz-Signature=hush2', origin);
  await readWith(`${url}/?cohort=2`, origin);
  expect(requests.map(({ url, headers }) => [url, headers['if-none-match']])).toEqual([
    ['/?cohort=1&X-Amz-Signature=hush1', undefined],
    ['/?cohort=1&X-Amz-Signature=hush2', '"v1"'],
    ['/?cohort=2', undefined],
  ]);
  expect(JSON.stringify(origin)).not.toContain('hush');
});

test('sends credentials to their own origin only', async () => {
  vi.stubEnv('TOKEN', 'hush');
  const other = await serve(ok);
  const own = await serve(answer(307, '', { location: '/moved' }), answer(302, '', { location: other.url }));
  expect((await read(own.url, { secret: 'env:TOKEN' })).ids).toEqual(['u1', 'u2']);
  expect(own.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer hush', 'Bearer hush']);
  expect(other.requests[0]!.headers.authorization).toBeUndefined();
});

test('waits as long as Retry-After asks', async () => {
  const { url, requests } = await serve(
    answer(429, '', { 'retry-after': '1' }),
    (response) => response.destroy(),
    ok,
  );
  expect((await read(url)).ids).toEqual(['u1', 'u2']);
  expect(requests[1]!.at - requests[0]!.at).toBeGreaterThan(990);
});

test('reads a gzipped file that is gzipped again on its way, and Parquet', async () => {
  const { url } = await serve(
    answer(200, gzipSync(gzipSync(BODY)), { 'content-encoding': 'gzip' }),
    answer(200, fixture('zstd.parquet')),
  );
  expect((await read(`${url}/ids.gz`)).ids).toEqual(['u1', 'u2']);
  expect((await read(url)).ids).toHaveLength(270);
});

test('a slow sink is not a stalled server', async () => {
  const { url } = await serve(answer(200, 'u1234567\n'.repeat(300_000)));
  let pauses = 0;
  const drain = () => new Promise((resolve) => setTimeout(resolve, ++pauses === 20 ? 1200 : 0));
  expect((await read(url, { sourceTimeout: 1 }, { sink: { drain } })).ids).toHaveLength(300_000);
});

test.each([
  ['is missing', answer(404, 'hush'), 'SourceUnreadable', /404 Not Found/, 1],
  ['is forbidden', answer(403, 'hush'), 'SourceUnreadable', /403 .*expired/, 1],
  ['is partial', answer(206, BODY), 'SourceUnreadable', /206/, 1],
  ['is not modified, unasked', answer(304), 'SourceUnreadable', /304/, 1],
  ['keeps failing', answer(503), 'SourceUnavailable', /5 attempts.*503/, 5],
  ['asks for an hour', answer(429, '', { 'retry-after': '3600' }), 'SourceUnreadable', /3600 s/, 1],
  [
    'redirects in a circle',
    answer(302, '', { location: '/?hush' }),
    'SourceUnreadable',
    /redirects more/,
    11,
  ],
  ['never comes', () => {}, 'SourceUnavailable', /no answer within/, 3],
  ['stalls', halfOf(BODY, 'stall'), 'SourceUnavailable', /nothing arrived/, 1],
  ['is cut short', halfOf(BODY, 'cut'), 'SourceUnavailable', /cut short/, 1],
  [
    'is half a gzip',
    answer(200, gzipSync(BODY).subarray(0, -8), { 'content-encoding': 'gzip' }),
    'SourceInvalid',
    /cut off/,
    1,
  ],
])('fails, and tells no secret, if the answer %s', async (_, handler, name, message, attempts) => {
  vi.stubEnv('HIDDEN', 'hush');
  const { url, requests } = await serve(handler);
  const reading = read(url, { secret: 'env:HIDDEN', querySecret: 'env:HIDDEN', sourceTimeout: 0.5 });
  await expectFailure(reading, name, message);
  expect(inspect(await reading.catch((error) => error), { depth: null })).not.toContain('hush');
  expect(requests).toHaveLength(attempts);
});

test('an abort ends a wait', async () => {
  const controller = new AbortController();
  const reason = new Error('stop');
  const { url } = await serve(() => controller.abort(reason));
  await expect(read(url, {}, { signal: controller.signal })).rejects.toBe(reason);
});
