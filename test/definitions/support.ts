import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, vi } from 'vitest';
import { configurationIn } from '../../lib/contract/configuration.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { readLocalConfig } from '../../lib/surfaces/client/local-config.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { KEY } from '../schemes/support.js';
import { runCli } from '../support/cli.js';

const CONFIG = 'cohort-sync.config.json';
export const KEY_REFERENCE = 'env:TEST_HASH_KEY';
export const HASHED = { idSchemes: { Email: { lowercase: true, hashKey: KEY_REFERENCE } } };

/** Lets this file's tests, and the commands that they start, read the key that a config names. */
export function provideKey() {
  vi.stubEnv('TEST_HASH_KEY', KEY);
  afterAll(() => void vi.unstubAllEnvs());
}

/** A folder in which someone works on a site. Only its config, if it has one, tells the command the prefix. */
export class Checkout {
  readonly cwd = temporaryFolder();
  readonly path = join(this.cwd, CONFIG);
  readonly site;
  readonly env;

  constructor(site, cohorts?, more?) {
    this.site = site;
    this.env = { COHORT_SYNC_REDIS: site.redis.url };
    if (cohorts) this.configure(cohorts, more);
  }

  configure(cohorts, more = {}) {
    writeFileSync(this.path, JSON.stringify({ prefix: this.site.prefix, cohorts, ...more }));
  }

  write(name, members) {
    writeFileSync(join(this.cwd, name), `${members.join('\n')}\n`);
  }

  cli(...args) {
    return runCli(args, { cwd: this.cwd, env: this.env });
  }

  /** The client that the command would make from the config, without the cost of a process. */
  get client() {
    const config = readLocalConfig(this.path);
    const { prefix, idSchemes } = config;
    const configOf = (cohort) => configurationIn(config, cohort);
    return new CohortClient({ prefix, idSchemes, configOf, environment: this.env });
  }
}
