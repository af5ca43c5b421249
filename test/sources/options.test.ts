import { relative } from 'node:path';
import { Command } from 'commander';
import { expect, test } from 'vitest';
import { describeSource } from '../../lib/sources/index.js';
import { addSourceOptions, sourceFrom } from '../../lib/surfaces/cli/source-options.js';
import { requireDeployable } from '../../lib/surfaces/client/members.js';
import { answer, expectFailure, folderOf, read, serve } from './support.js';

async function parse(location: string, ...args: string[]) {
  return sourceFrom(location, addSourceOptions(new Command()).parse(args, { from: 'user' }).opts());
}

test('makes a path absolute, and keeps only what was given', async () => {
  const folder = folderOf({});
  expect(await parse(relative('.', folder))).toEqual({ location: folder });
  expect(await parse('-', '--no-header', '--column', '2', '--delimiter', '\\t', '--settle', '0')).toEqual({
    location: '-',
    header: false,
    column: '2',
    delimiter: 'tab',
    settle: 0,
  });
});

test("a URL's query and password reach the server, and nothing else", async () => {
  const { url, requests } = await serve(answer(200, 'u1'));
  const source = await parse(`${url.replace('//', '//ann:hu%20sh@')}/ids?sig=hush%2B`);
  expect(JSON.stringify(source) + describeSource(source)).not.toMatch(/hu(%20| )?sh/);
  expect(() => requireDeployable(source)).toThrow(/signature or password/);
  await read(source.location, source);
  expect(requests[0]).toMatchObject({
    url: '/ids?sig=hush%2B',
    headers: { authorization: `Basic ${btoa('ann:hu sh')}` },
  });
});

test('refuses a missing file at once', () =>
  expectFailure(parse('no-such.csv'), 'SourceUnreadable', /^no-such.csv does not exist/));

test.each([
  [['gs://bucket/a?sig=hush'], /s3:\/\/, https:\/\/ or amplitude:\/\//],
  [['http://example.invalid/a?sig=hush'], /must start with https/],
  [['s3://'], /s3:\/\/bucket\/key/],
  [['amplitude://key:hush@c1'], /<cohort id>/],
  [[''], /is empty/],
  [['-', '--column', '0'], /^--column/],
  [['-', '--encoding', 'klingon'], /^--encoding/],
  [['-', '--delimiter', ':'], /^--delimiter/],
  [['-', '--settle', 'soon'], /^--settle must be a number/],
  [['-', '--format', 'json', '--delimiter', ','], /does not go with/],
  [['amplitude://c1', '--secret', 'hush'], /^--secret must be env:/],
  [['amplitude://c1', '--secret', 'env:AWS_SESSION_TOKEN'], /must not name/],
])('refuses %j', async ([location, ...args], message) => {
  await expectFailure(parse(location!, ...args), 'InvalidRequest', message);
  await expect(parse(location!, ...args)).rejects.not.toThrow('hush');
});
