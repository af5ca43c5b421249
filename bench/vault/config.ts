import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../../scripts/servers/index.js';

/** Gives the path of a config with these cohorts. */
export function writeConfig(cohorts: readonly object[]): string {
  const path = join(temporaryFolder(), 'config.json');
  writeFileSync(path, JSON.stringify({ cohorts }));
  return path;
}
