import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { checkout, findRedisPython } from '../../scripts/programs.js';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { BASIC, DEPLOYMENT, KEYS, startServe } from '../reader/support.js';
import { runCli } from '../support/cli.js';
import { run } from '../support/process.js';
import { Site } from '../support/site.js';
import { clientOf, hashesOf, KEY, PEOPLE } from './support.js';

const DOCS = readFileSync(join(checkout, 'docs/personal-data.md'), 'utf8');
const python = findRedisPython();

let server;
let site;
const cli = (...args) => runCli([...args, ...site.args], { env: { MY_KEY: `${KEY}\n` } });
const withKey = (...args) => cli(...args, '--hash-key', 'env:MY_KEY');

beforeAll(async () => {
  server = await startServer();
  site = new Site(server, 'cs');
  const load = await withKey('sync', 'a', site.file(PEOPLE), '--group-type', 'Email', '--lowercase');
  if (load.exitCode !== 0) throw new Error(load.stderr);
});
afterAll(() => server.stop());

test("the docs' test vector is what is stored", async () => {
  const vector = [...DOCS.matchAll(/^\| `(\S+)` \| `([0-9a-f]{32})` \|$/gm)];
  expect(vector.map(([, id]) => id)).toEqual([PEOPLE[0], PEOPLE[2]]);
  expect(await site.members('a', 'Email')).toEqual(expect.arrayContaining(vector.map(([, , hash]) => hash)));
  expect(DOCS).toContain(`check is \`${(await site.status('a')).idScheme.keyCheck}\``);
});

test.skipIf(python === undefined && !process.env.CI)("the docs' Python finds a member", async () => {
  const [, lines] = /```python\n(.*?)```/s.exec(DOCS);
  const program = `import hmac, sys, unicodedata
from redis import Redis
redis, key = Redis.from_url(sys.argv[1], decode_responses=True), sys.argv[2].encode()
for user_id in [" ANN@example.com ", "zoe\\u0308@Example.com", "eve@example.com"]:
${lines.replace(/^(?=.)/gm, '    ')}    print(sorted(cohorts))`;
  const { stdout, stderr } = await run(python, ['-c', program, server.url, KEY]);
  expect(stdout + stderr).toBe("['a']\n['a']\n[]\n");
});

test('a look-up needs the key', async () => {
  const lookUp = ['memberships', 'ANN@example.com', '--group-type', 'Email'];
  expect(await withKey(...lookUp)).toMatchObject({ exitCode: 0, stdout: 'a\n' });
  expect(await cli(...lookUp)).toMatchObject({
    exitCode: 1,
    stdout: '',
    stderr: expect.stringContaining('--hash-key'),
  });
});

test.each([
  ['export', 'a'],
  ['export', 'a', '--spreadsheet'],
  ['changes', 'a', '--joined'],
])('%s %s %s needs no key, and loads back as it is', async (...args) => {
  const { stdout } = await cli(...args);
  expect(stdout).toMatch(/^\uFEFF?hashed_lowercase_id_[0-9a-f]{16}\n/);
  const again = await clientOf(site, KEY).sync('a', site.file([stdout]));
  expect(again).toMatchObject({ outcome: 'unchanged', size: 3, notes: { odd: [] } });
});

test('serve looks ids up with its key, and gives hashes for a download', async () => {
  const path = '/sdk/v2/memberships/Email/ANN@example.com';
  await using keyed = await startServe([...site.args, '--hash-key', 'env:MY_KEY'], {
    ...KEYS,
    MY_KEY: KEY,
  } as never);
  expect(await keyed.request(path, DEPLOYMENT)).toMatchObject({ status: 200, text: '["a"]' });

  await using keyless = await startServe(site.args);
  expect(await keyless.request(path, DEPLOYMENT)).toMatchObject({ status: 500 });
  const download = JSON.parse((await keyless.request('/sdk/v1/cohort/a', BASIC)).text);
  expect(download.memberIds.sort()).toEqual(hashesOf(PEOPLE));
});

test('the config gives each group type its own scheme', async () => {
  const other = new Site(server);
  const config = join(temporaryFolder(), 'config.json');
  const source = other.file(PEOPLE);
  const cohorts = ['Email', 'Name', 'User'].map((groupType) => ({ id: groupType, groupType, source }));
  const idSchemes = { Email: { lowercase: true, hashKey: 'env:MY_KEY' }, Name: { lowercase: true } };
  writeFileSync(config, JSON.stringify({ idSchemes, cohorts }));

  const { exitCode, stderr } = await runCli(['sync', '--all', '--config', config, ...other.args], {
    env: { MY_KEY: KEY },
  });
  expect(exitCode).toBe(0);
  expect(stderr.trim().split('\n')).toEqual([expect.stringMatching(/^warning: User: .*--lowercase/)]);
  expect(await other.members('Email', 'Email')).toEqual(hashesOf(PEOPLE));
  expect(await other.members('Name', 'Name')).toContain('ann@example.com');
  expect(await other.members('User')).toContain('Ann@Example.com');
});
