import { spawnSync } from 'node:child_process';
import { readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkout } from '../programs.js';

const BUILD_INPUTS = [
  'lib',
  'functions',
  'scripts/build.ts',
  'package.json',
  'package-lock.json',
  'tsconfig.json',
  'tsconfig.build.json',
];

/** Dated to the start of the last build that succeeded. */
const LAST_BUILD = join(checkout, 'dist/.built');

/** A folder's own time counts too, since it is the only trace of a deleted file. */
function lastChange(path: string): number {
  const stats = statSync(path, { throwIfNoEntry: false });
  const children = stats?.isDirectory() ? readdirSync(path) : [];
  return Math.max(stats?.mtimeMs ?? 0, ...children.map((child) => lastChange(join(path, child))));
}

/** Returns false if a build was needed and failed. */
export function buildIfStale(): boolean {
  if (BUILD_INPUTS.every((input) => lastChange(join(checkout, input)) < lastChange(LAST_BUILD))) return true;
  console.error('Building');
  const startedAt = new Date();
  if (spawnSync('npm', ['run', '--silent', 'build'], { cwd: checkout, stdio: 'inherit' }).status !== 0)
    return false;
  writeFileSync(LAST_BUILD, '');
  utimesSync(LAST_BUILD, startedAt, startedAt);
  return true;
}
