// Refreshes a throwaway cohort on a deployed stack, checks it and deletes it.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { parseArgs } from 'node:util';
import { toError } from '../lib/contract/errors.js';
import type { Result } from '../lib/contract/result.js';
import { findDeployment } from '../lib/surfaces/remote/deployment.js';
import { builtCommand } from './programs.js';

const COHORT = 'cohort-sync-smoke';
/** A group type of its own, so that no application sees the cohort, whatever its ids are. */
const GROUP_TYPE = ['--group-type', 'CohortSyncSmoke'];

function command<Output = Result>(stack: string, ...args: string[]): Output {
  console.error(`$ cohort-sync ${args.join(' ')}`);
  const { status, stdout } = spawnSync(
    process.execPath,
    [builtCommand, `--stack=${stack}`, '--json', '--yes', ...args],
    {
      stdio: ['ignore', 'pipe', 'inherit'],
      encoding: 'utf8',
      maxBuffer: 2 ** 28,
    },
  );
  assert.equal(status, 0, `${args[0]} exited with ${status}. ${stdout}`);
  return JSON.parse(stdout);
}

function smoke(stack: string, source: string): void {
  const cohortsOf = (id: string): string[] => command(stack, 'memberships', ...GROUP_TYPE, '--', id);
  let ids: string[];
  try {
    const { size } = command(stack, 'sync', COHORT, source, ...GROUP_TYPE);
    ids = command(stack, 'export', COHORT);
    assert.equal(ids.length, size, 'The export does not have the size that the sync reported.');
    assert.deepEqual(cohortsOf(ids[0]!), [COHORT], 'A member is not in the index.');
    assert.equal(command(stack, 'verify', COHORT).outcome, 'unchanged');
  } finally {
    command(stack, 'delete', COHORT);
  }
  assert.deepEqual(cohortsOf(ids[0]!), [], 'A member is still in the index after the delete.');
  console.log(`The stack ${stack} loaded, served, verified and deleted a cohort of ${ids.length}.`);
}

try {
  const { stack, source } = parseArgs({
    options: { stack: { type: 'string', default: 'CohortSync' }, source: { type: 'string' } },
  }).values;
  const location = source ?? (await findDeployment(stack)).smokeSource;
  assert(location, 'Name a small source that the stack may read, with --source s3://<bucket>/<key>.');
  smoke(stack, location);
} catch (error) {
  console.error(`error: ${toError(error).message}`);
  process.exitCode = 1;
}
