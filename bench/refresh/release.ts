// The first release, as a baseline.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { checkout } from '../../scripts/programs.js';

export const RELEASE = '3124ac5';

/** Its command, built from git history on first use. `BENCH_RELEASE` names a checkout of it that is built already. */
export function releasedCommand(): string {
  const folder = process.env.BENCH_RELEASE ?? buildOnce(join(checkout, '.cache', RELEASE));
  return join(folder, 'dist/cli/main.js');
}

function buildOnce(folder: string): string {
  if (existsSync(folder)) return folder;
  console.error(`Building release ${RELEASE} in ${folder}`);
  // A build that is cut short must not pass for a whole one.
  const unfinished = `${folder}.unfinished`;
  rmSync(unfinished, { recursive: true, force: true });
  mkdirSync(unfinished, { recursive: true });
  const run = (cwd: string, program: string, ...args: string[]): unknown =>
    execFileSync(program, args, { cwd, stdio: ['ignore', process.stderr, 'inherit'] });

  run(checkout, 'git', 'archive', '--output', join(unfinished, 'source.tar'), RELEASE);
  run(unfinished, 'tar', '-xf', 'source.tar');
  run(unfinished, 'npm', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');
  run(unfinished, 'npm', 'run', 'build');
  renameSync(unfinished, folder);
  return folder;
}
