import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { start } from '../support/process.js';

const STOPPED = 'Stopped the server';

/** Starts the demo as npm does when the user is in another folder, which holds these files. */
function startDemo(args, files: Record<string, string> = {}) {
  const folder = temporaryFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return start(process.execPath, ['--import', 'tsx', 'scripts/demo.ts', ...args], {
    env: { INIT_CWD: folder },
  });
}

test("loads the user's files in turn, and looks up members of the last", async () => {
  const files = { 'a.txt': 'ann\nbob\n', 'b c.txt': '-7\nbob\n' };
  const { exitCode, stdout } = await startDemo([...Object.keys(files), '--json'], files).result;
  expect(stdout.match(/"removed": ?\d+/g).map((field) => field.at(-1))).toEqual(['0', '1']);
  expect(stdout).toMatch(/memberships .* bob\ndemo\n/);
  expect(stdout).toMatch(/memberships .* -7\ndemo\n/);
  expect(exitCode).toBe(0);
});

test('stops at a file that cannot be loaded', async () => {
  const { exitCode, stdout, stderr } = await startDemo(['missing.txt', 'next.txt']).result;
  expect(stderr).toContain('missing.txt');
  expect(stdout).not.toContain('next.txt');
  expect(stdout).toContain(STOPPED);
  expect(exitCode).toBe(1);
});

test('cleans up when it is told to end during a load', async () => {
  const demo = startDemo([]);
  await demo.printed(/cohort-sync sync/);
  demo.child.kill('SIGTERM');
  const { exitCode, stdout } = await demo.result;
  expect(stdout).not.toContain('version-2.txt');
  expect(stdout).toContain(STOPPED);
  expect(exitCode).toBe(143);
});
