import { join } from 'node:path';
import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import { Logger } from '@aws-lambda-powertools/logger';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { awsFailure } from '../../lib/sources/aws.js';
import { type Server, startServer } from '../../scripts/servers/index.js';
import { runCli } from '../support/cli.js';
import { answer, folderOf, read, readContent, serve } from './support.js';

/** Stands for a member's id. It is too long for a port, a time or a folder's name to hold by chance. */
const ID = '73914682057';

const parquet = (name: string, type, data: unknown[]) =>
  new Uint8Array(parquetWriteBuffer({ columnData: [{ name, type, data }] }));

/** All that Lambda's runtime, its logger or the console could make of an error. */
function serialised(error) {
  const logged = new Logger()['getLogFormatter']().formatError(error);
  return inspect([error, logged], { showHidden: true, depth: null }) + JSON.stringify(error);
}

function expectOnlyOnTerminal(error, logged: RegExp) {
  expect(error.messageForTerminal()).toContain(ID);
  expect(error.message).toMatch(logged);
  expect(serialised(error)).not.toContain(ID);
}

const failureOf = (reading: Promise<unknown>) => reading.catch((error) => error);

describe('an error keeps its place and cause, and holds no content', () => {
  test.each([
    ['a bad id', `u1\n${ID}\x07\n`, {}, /line 2: the id \[not logged] contains .*U\+0007/],
    ['half a pair', `["${ID}\\ud800"]`, {}, /line 1: .*surrogate/],
    ['a rounded cell', `u1\n1.${ID}E+17\n`, {}, /line 2: the cell is a number/],
    ['a stray quote', `u1\n"${ID}\n`, {}, /line 2: the cell has an unclosed/],
    ['JSON in a list', `u1\n{"id":"${ID}"}\n`, {}, /line 2: the line is JSON/],
    ['a column too many', `user_id\nu1\n${ID},x\n`, {}, /line 3: the line has 2 columns/],
    ['no header', `${ID},a\nu2,b\n`, {}, /line 1: .*columns are not logged \(2 in all\)/],
    ['two id columns', `id,user_id,x${ID}\na,b,c\n`, {}, /are "id", "user_id" and 1 not logged/],
    ['a missing column', `${ID},a\nu2,b\n`, { column: 'member' }, /no column "member"/],
    ['a doubtful header', `a,b\nc,d\nuser_id,x${ID}\nu1,e\n`, {}, /line 3: the row could be a header/],
    ['a cut JSON line', `{"id":"u1"}\n{"id":"${ID}\n`, {}, /line 2: the line is not valid JSON/],
    ['ids as keys', `{"${ID}":true}\n`, {}, /no field looks like an id/],
    ['an object around a list', `{"id":"c","${ID}":[1,2]}\n`, {}, /around \[not logged], so "id"/],
    ['a doubtful value', `u1\n${ID}.0\n`, {}, /line 2: the value is a whole number/],
    ['a JSON float', `[${ID}.5]`, {}, /line 1: .*floating-point/],
    ['a Parquet double', parquet('id', 'DOUBLE', [Number(ID) + 0.5]), {}, /row 1: .*floating-point/],
    ['a Parquet column named after a row', parquet(ID, 'BOOLEAN', [true]), {}, /holds BOOLEAN/],
  ])('%s', async (_name, content, options, logged) => {
    expectOnlyOnTerminal(await failureOf(readContent(content, options)), logged);
  });

  test('a word that could be a heading', async () => {
    const error = await failureOf(readContent('annabel,x\nu1,y\n', { column: '1' }));
    expect(error.messageForTerminal()).toContain('"annabel" could be a heading');
    expect(serialised(error)).not.toContain('annabel');
  });

  test('parts whose headings differ', async () => {
    const folder = folderOf({ a: `${ID}\nu1\n`, b: `x${ID}\nu2\n` });
    expectOnlyOnTerminal(await failureOf(read(folder, { header: true })), /b has its ids in the column/);
  });

  test("the body of AWS's answer", () => {
    const thrown = Object.assign(new Error(ID), { name: 'SlowDown', $metadata: { httpStatusCode: 503 } });
    expectOnlyOnTerminal(awsFailure('s3://a/b', thrown, ''), /503 SlowDown/);
  });

  test.each([
    ['a JSON document', { ids: `["u1", x${ID}]` }, /line 1: the JSON is invalid/],
    ["Redshift's list of parts", { manifest: `x${ID}` }, /not a Redshift manifest/],
  ])('what a parser says of %s', async (_name, files, logged) => {
    const error = await failureOf(read(folderOf(files)));
    expect(error.message).toMatch(logged);
    expect(serialised(error)).not.toContain(ID);
  });
});

describe('the command shows a bad row once, and neither logs nor stores it', () => {
  let server: Server;
  beforeAll(async () => {
    server = await startServer();
    await server.client.config('SET', 'rdbcompression', 'no');
  });
  afterAll(() => server.stop());

  const file = (name: string, content) => async () => join(folderOf({ [name]: content }), name);
  const url = (body: string) => async () => `${(await serve(answer(200, body))).url}/ids`;

  test.each([
    ['lines', file('ids.txt', `u1\n${ID}\x07\n`), /ids.txt, line 2: the id .* control character/],
    ['csv', file('ids.csv.gz', gzipSync(`${ID},a\nu2,b\n`)), /ids.csv.gz, line 1: it is not clear/],
    ['json', url(`{"id":"u1"}\n{"id":"${ID}\n`), /\/ids, line 2: .* not valid JSON/],
    ['parquet', file('ids.parquet', parquet('id', 'STRING', [`${ID}\n`])), /row 1: the id .*U\+000A/],
  ])('%s', async (cohort, source, cause) => {
    const cli = (...args: string[]) => runCli([...args, '--redis', server.url]);
    const { exitCode, stdout, stderr } = await cli('sync', cohort, await source(), '--verbose', '--json');
    const lines = stderr.trim().split('\n');
    const shown = lines.pop();
    expect(exitCode).toBe(1);
    expect(shown).toMatch(cause);
    expect(shown).toContain(ID);

    const status = await cli('status', cohort, '--json');
    const keys = await server.client.keys('*');
    const stored = (await Promise.all(keys.map((key) => server.client.dump(key)))).join();
    for (const kept of [lines.join('\n'), status.stdout, stored]) {
      expect(kept).toMatch(cause);
      expect(kept + stdout).not.toContain(ID);
    }
  });
});
