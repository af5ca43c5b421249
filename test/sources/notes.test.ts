import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Server, startServer } from '../../scripts/servers/index.js';
import { runCli } from '../support/cli.js';
import { ids, Site } from '../support/site.js';

let server: Server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

const LINES = ['Hidden title', '', 'hidden_id', ...ids(0, 20), 'a hidden row', 'user-20'];

test("the rows' text reaches the terminal's warnings, and no result, log or record", async () => {
  const site = new Site(server);
  const sync = ['sync', 'a', site.file(LINES), '--json', '--verbose'];
  const { stdout, stderr } = await runCli([...sync, ...site.args]);
  const lines = stderr.split('\n');

  expect(JSON.parse(stdout).notes).toMatchObject({
    column: { number: 1 },
    skipped: [
      { cause: 'title', lines: [1] },
      { cause: 'guessed-header', lines: [3] },
    ],
    odd: [{ cause: 'shape', count: 1, lines: [24] }],
  });
  expect(lines.filter((line) => /hidden/i.test(line))).toEqual([
    expect.stringMatching(/^warning: skipped .*line 1 "Hidden title"/),
    expect.stringMatching(/^warning: skipped .*line 3 "hidden_id"/),
    expect.stringMatching(/^warning: .*line 24 "a hidden row": not shaped/),
  ]);
  expect(stderr).toContain('"metric":"OddRows","value":1,');
  expect(stdout + JSON.stringify(await site.record('a'))).not.toMatch(/hidden/i);
});

test('a sync that removes most of a small cohort says how to undo it', async () => {
  const site = new Site(server);
  await site.sync('a', ids(0, 800));
  expect((await site.sync('a', ids(400, 400))).warning).toBeUndefined();
  const { stderr } = await runCli(['sync', 'a', site.file(ids(400, 3)), '--force', ...site.args]);
  expect(stderr).toMatch(/warning: This sync removed 397 of the 400 members.*cohort-sync rollback/);
});
