import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import {
  findChromium,
  findMotoFolder,
  findPostgresFolder,
  findPrograms,
  findRedisPython,
  toolsFolder,
} from '../programs.js';
import { availableEngines, type Engine } from '../servers/engines.js';
import type { Requirement } from './install.js';
import { LAMBDA_RUNTIME } from './lambda.js';

/**
 * apt's redis-server package would enable a service with no password. Its program is only a link to redis-check-rdb,
 * of redis-tools, which is the server when it is run under that name. So this checkout makes such a link for itself.
 */
function linkServerOfRedisTools(): boolean {
  const [program] = findPrograms('redis-check-rdb');
  const link = join(toolsFolder, 'redis-tools/bin/redis-server');
  if (!program || existsSync(link)) return false;
  mkdirSync(dirname(link), { recursive: true });
  rmSync(link, { force: true });
  symlinkSync(program, link);
  return true;
}

function hasServer(wanted: (engine: Engine) => boolean): boolean {
  return availableEngines().some(wanted) || (linkServerOfRedisTools() && availableEngines().some(wanted));
}

const anyServer: Requirement = {
  name: 'Redis or Valkey 7 or later',
  isMet: () => hasServer(() => true),
  apt: ['redis-tools'],
  brew: ['valkey'],
  conda: ['valkey-server'],
};

const redis: Requirement = {
  name: 'Redis 7 or later',
  isMet: () => hasServer((engine) => engine === 'redis'),
  apt: ['redis-tools'],
  conda: ['redis-server'],
};

const valkey: Requirement = {
  name: 'Valkey',
  isMet: () => availableEngines().includes('valkey'),
  conda: ['valkey-server'],
};

const openssl: Requirement = {
  name: 'OpenSSL',
  isMet: () => findPrograms('openssl').length > 0,
  apt: ['openssl'],
  brew: ['openssl'],
  conda: ['openssl'],
};

const moto: Requirement = {
  name: 'moto, a stand-in for AWS,',
  isMet: () => findMotoFolder() !== undefined,
  conda: ['moto', 'antlr-python-runtime', 'jsonpath-ng', 'docker-py', 'cfn-lint'],
  otherwise: process.env.CI ? undefined : 'Until then, the tests that need it are skipped.',
};

const redisPython: Requirement = {
  name: 'Python with redis-py',
  isMet: () => findRedisPython() !== undefined,
  conda: ['redis-py', 'botocore'],
  otherwise: moto.otherwise,
};

const postgres: Requirement = {
  name: 'Postgres',
  isMet: () => findPostgresFolder() !== undefined,
  // apt's package also starts a system service, which is too much to do to a developer's machine for one test.
  ...(process.env.CI && { apt: ['postgresql'] }),
  conda: ['postgresql'],
  otherwise: moto.otherwise,
};

const duckdb: Requirement = {
  name: 'DuckDB',
  isMet: () => findPrograms('duckdb').length > 0,
  conda: ['duckdb-cli'],
  otherwise: moto.otherwise,
};

/** conda-forge's build has no promtool. apt's enables a system service, so only CI installs it. */
const prometheus: Requirement = {
  name: 'Prometheus, with promtool,',
  isMet: () => findPrograms('promtool').length > 0,
  apt: ['--no-install-recommends', 'prometheus'],
};

const chromium: Requirement = {
  name: 'Chromium',
  isMet: () => findChromium() !== undefined,
  apt: ['--no-install-recommends', 'chromium', 'fonts-inter'],
  otherwise: moto.otherwise,
};

/** What each npm script needs from outside npm. CI tests on both engines. */
export const requirements: Record<string, Requirement[]> = {
  prepare: [],
  start: [anyServer],
  bench: [redis, valkey, openssl, duckdb],
  browser: [anyServer, chromium],
  test: [
    ...(process.env.CI ? [redis, valkey] : [anyServer]),
    openssl,
    moto,
    redisPython,
    postgres,
    duckdb,
    chromium,
    ...(process.env.FULL_TESTS ? LAMBDA_RUNTIME : []),
    ...(process.env.CI ? [prometheus] : []),
  ],
};
