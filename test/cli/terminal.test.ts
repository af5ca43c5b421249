import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { runCli } from '../support/cli.js';
import { Site } from '../support/site.js';

test("a file's name cannot send the terminal an escape code, and JSON keeps the name", async () => {
  await using server = await startServer();
  const site = new Site(server);
  const location = join(temporaryFolder(), 'a\x1b]0;title\x07\x9b2J\r.txt');
  writeFileSync(location, 'ann\n');
  await site.run({ cohort: 'a', source: { location } });
  const cli = (...args) => runCli([...site.args, ...args]);

  const failed = await cli('sync', 'a', `${location}.gone`);
  const [json, ...others] = await Promise.all([
    cli('history', 'a', '--json'),
    cli('history', 'a'),
    cli('status', 'a'),
    cli('status', `--${location}`),
  ]);

  for (const { stdout, stderr } of [failed, json, ...others]) {
    expect(stdout + stderr).toContain('a\\u001b]0;title');
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]/u);
  }
  expect(JSON.parse(json.stdout)[0].source).toBe(location);
});
