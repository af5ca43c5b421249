import { afterAll, beforeAll, expect, test } from 'vitest';
import { describeHistory } from '../../lib/surfaces/cli/describe-history.js';
import { startServer } from '../../scripts/servers/index.js';
import { runCli } from '../support/cli.js';
import { Site } from '../support/site.js';
import { versionsOf } from './support.js';

let server;
let site;
let first;
const command = (args, options?) => runCli([...args, ...site.args], options);

beforeAll(async () => {
  server = await startServer();
  site = new Site(server);
  await site.sync('a', ['stays', '007']);
  await site.sync('a', ['stays', 'say "hi", Zoë']);
  [first] = await versionsOf(site, 'a');
});
afterAll(() => server.stop());

test('changes prints CSV, ids or JSON', async () => {
  const [csv, left, json, spreadsheet] = await Promise.all(
    [[], ['--left'], ['--json', '--since', `${first}`], ['--spreadsheet']].map(
      async (args) => (await command(['changes', 'a', ...args])).stdout,
    ),
  );

  expect(csv.split('\n')[0]).toBe('change,id');
  expect(csv.trim().split('\n').slice(1).sort()).toEqual(['joined,"say ""hi"", Zoë"', 'left,007']);
  expect(left).toBe('007\n');
  expect(JSON.parse(json)).toContainEqual({ change: 'left', id: '007' });
  expect(spreadsheet).toContain('left,="007"');
});

test('changes that are out of reach print nothing, and name the oldest version', async () => {
  expect(await command(['changes', 'a', '--since', '2001-01-01'])).toMatchObject({
    exitCode: 1,
    stdout: '',
    stderr: expect.stringContaining(`in reach is ${first}`),
  });
  expect(await command(['changes', 'a', '--since', 'last night'])).toMatchObject({ exitCode: 2 });
});

test('pins from a file are listed and explained, and outlast a rollback to a version', async () => {
  await site.sync('b', ['one']);
  await site.sync('b', ['two']);
  const [oldest] = await versionsOf(site, 'b');

  const added = await command(['add', 'b', '--from', '-', '--note', 'QA', '--json'], {
    input: 'ann\r\nbob\r\n',
  });
  expect(JSON.parse(added.stdout)).toMatchObject({ outcome: 'promoted', size: 3, added: 2 });
  expect((await command(['rollback', 'b', '--to', `${oldest}`, '--yes'])).exitCode).toBe(0);

  expect(await site.members('b')).toEqual(['ann', 'bob', 'one']);
  expect((await command(['pins', 'b'])).stdout).toMatch(/^ann +in +\S+Z +- +QA$/m);
  expect((await command(['explain', 'b', 'ann'])).stdout).toMatch(/^"ann" is in b, since .*\n.*pinned in/);
  expect((await command(['history', 'b'])).stdout).toMatch(
    new RegExp(`rollback +3 +1 +1 +version ${oldest}`),
  );
});

test('the plot of a long history hides no dip', () => {
  const entries = Array.from({ length: 2500 }, (_, at) => ({
    version: at,
    time: '',
    action: 'sync',
    added: 0,
    removed: 0,
    digest: '',
    source: null,
    inReach: false,
    size: at === 1234 ? 10 : 1000,
  }));

  expect(describeHistory(entries, true).at(-1)).toMatch(/: █{20,40}▁█{20,40} {2}\(10 to 1,000\)$/);
});
