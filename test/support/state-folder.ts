import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Keeps every default vault of the test run out of the user's own state folder. */
export default async function setup(): Promise<() => Promise<void>> {
  const folder = await mkdtemp(join(tmpdir(), 'cohort-sync-state-'));
  process.env.XDG_STATE_HOME = folder;
  delete process.env.STATE_DIRECTORY;
  return () => rm(folder, { recursive: true, force: true });
}
