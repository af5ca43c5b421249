// Types the commands of docs/recipes.md, with the vault on as it is by default. Folders stand in for its S3 buckets.
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { builtCommand, checkout } from '../../scripts/programs.js';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { run } from '../support/process.js';

const [first, second] = await Promise.all([startServer(), startServer()]);
afterAll(() => Promise.all([first.stop(), second.stop()]));

const PAGE = readFileSync(join(checkout, 'docs/recipes.md'), 'utf8');
const BUYERS = Array.from({ length: 1000 }, (_, index) => `user-${index}`);

const bin = temporaryFolder();
writeFileSync(join(bin, 'cohort-sync'), `#!/bin/sh\nexec "${process.execPath}" "${builtCommand}" "$@"\n`, {
  mode: 0o755,
});

let home;
const save = (file, ids) => writeFileSync(join(home, file), ['user_id', ...ids, ''].join('\n'));
const cohortsOf = async (id, server = first) => (await server.client.smembers(`cs:m:User:${id}`)).sort();

/** Runs the lines on this test's servers and in its home, and gives what they print. */
async function type(lines) {
  const script = lines
    .replace(/rediss?:\/\/(\w+):6379/g, (_, host) => (/^(staging|old|us)$/.test(host) ? first : second).url)
    .replace(/s3:\/\/|\/srv\//g, `${home}/`);
  const env = {
    PATH: bin + delimiter + process.env.PATH,
    COHORT_SYNC_REDIS: first.url,
    COHORT_SYNC_VAULT: undefined,
    NODE_EXTRA_CA_CERTS: undefined,
    XDG_STATE_HOME: home,
  };
  const { exitCode, stdout, stderr } = await run('bash', ['-ec', script], { cwd: home, env });
  expect({ exitCode, stderr }).toMatchObject({ exitCode: 0 });
  expect(stderr).not.toContain('warning:');
  return stdout;
}

/** The blocks of commands under the heading that the test is named after, which must all be used. */
function blocksOf({ task }, count) {
  const section = PAGE.split(/^## /m).find((text) => text.startsWith(`${task.name}\n`));
  const blocks = [...section.matchAll(/```sh\n(.*?)```/gs)].map(([, lines]) => lines);
  expect(blocks).toHaveLength(count);
  return blocks;
}

beforeEach(async () => {
  await Promise.all([first.client.flushall(), second.client.flushall()]);
  home = temporaryFolder();
  save('buyers.csv', BUYERS);
});

const LOAD = 'cohort-sync sync buyers buyers.csv';

test('A holdout', async (context) => {
  const [split] = blocksOf(context, 1);
  await type(`${LOAD}\n${split}`);
  const sides = (ids) => Promise.all(ids.map(async (id) => (await cohortsOf(id)).join()));
  const before = await sides(BUYERS);
  const grown = [...BUYERS, ...BUYERS.map((id) => `${id}000`).slice(1)];
  save('buyers.csv', grown);

  await type(LOAD);

  const after = await sides(grown);
  expect(after.slice(0, BUYERS.length)).toEqual(before);
  expect(new Set(after)).toEqual(new Set(['buyers,campaign', 'buyers,holdout']));
  expect(after.filter((side) => side === 'buyers,holdout').length / grown.length).toBeCloseTo(0.1, 1);
});

test('Temporary access', async (context) => {
  const [grant, end] = blocksOf(context, 2);
  const [listed] = /^auditor-1 .*$/m.exec(await type(`${LOAD}\n${grant}`));
  const [from, until] = listed.match(/\d{4}-\S+Z/g).map(Date.parse);
  expect(Math.abs(until - from) / 86_400_000).toBeCloseTo(14);
  expect(await cohortsOf('auditor-1')).toEqual(['buyers']);

  expect(await type(`${end}cohort-sync activity`)).toMatch(/The audit is over.*Audit of the checkout/s);
  expect(await cohortsOf('auditor-1')).toEqual([]);
});

test('An opt-out list', async (context) => {
  const [subtract, optOut] = blocksOf(context, 2);
  save('opted-out.csv', ['user-1']);
  await type(`${LOAD}\n${subtract}`);
  expect(await cohortsOf('user-1')).toEqual(['buyers', 'opted-out']);
  expect(await cohortsOf('user-7')).toEqual(['buyers', 'newsletter']);

  expect(await type(optOut)).toMatch(/is not in newsletter.*opted-out/s);
  expect(await cohortsOf('user-7')).toEqual(['buyers', 'opted-out']);
});

test('An access request', async (context) => {
  const [list, erase] = blocksOf(context, 2);
  await type(`${LOAD}\n${list}`);
  expect(JSON.parse(readFileSync(join(home, 'user-7.json'), 'utf8'))).toMatchObject([
    { cohort: 'buyers', member: true, since: expect.any(String) },
  ]);

  await type(erase + LOAD);
  expect(await cohortsOf('user-7')).toEqual([]);
});

test('Staging to production', async (context) => {
  const [copy] = blocksOf(context, 1);
  await type(`${LOAD}\ncohort-sync add buyers user-5000\n${copy}`);

  expect(await second.client.keys('cs:m:*')).toHaveLength(BUYERS.length + 1);
  expect(await cohortsOf('user-5000', second)).toEqual(['buyers']);
});

test('Moving to a new cluster', async (context) => {
  const [move] = blocksOf(context, 1);
  await type(`${LOAD}
cohort-sync sync everyone --all-of buyers
cohort-sync remove buyers user-1
cohort-sync erase user-2 --yes
${move}`);
  expect(await second.client.keys('cs:m:*')).toHaveLength(BUYERS.length - 2);

  save('buyers.csv', [...BUYERS, 'user-5000']);
  await type(`rm -r /srv/vault\n${LOAD} --redis redis://new:6379 --vault /srv/vault-new`);

  expect(await cohortsOf('user-5000', second)).toEqual(['buyers', 'everyone']);
  expect([await cohortsOf('user-1', second), await cohortsOf('user-2', second)]).toEqual([[], []]);
});

test('A second region', async (context) => {
  const [fill, erase] = blocksOf(context, 2);
  await type(`${LOAD} --vault s3://acme-us/vault\n${fill}`);
  expect(await second.client.keys('cs:m:*')).toHaveLength(BUYERS.length);

  await type(erase);
  expect([await cohortsOf('user-7'), await cohortsOf('user-7', second)]).toEqual([[], []]);
});

test('every recipe has a test', ({ task }) => {
  const headings = [...PAGE.matchAll(/^## (.*)/gm)].map(([, heading]) => heading);
  expect(task.file.tasks.map(({ name }) => name)).toEqual([...headings, task.name]);
});
