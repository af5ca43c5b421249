import { createHmac } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { builtCommand } from '../../scripts/programs.js';
import { duckdbArgs } from './duckdb.js';
import type { Format } from './files.js';
import { RELEASE, releasedCommand } from './release.js';
import { COHORT } from './target.js';

export interface Method {
  readonly format: Format;
  /** Absent, it is Node. */
  readonly program?: string;
  /** Its arguments for bringing the index to the given version. */
  readonly args: (url: string, file: string, version: number, oldFile?: string) => string[];
  /** What an id becomes in the index, if not itself. */
  readonly storedId?: (id: string) => string;
}

export function commandArgs(url: string, ...args: readonly string[]): string[] {
  return [builtCommand, ...args, '--redis', url];
}

const HASH_KEY = 'the key of the benchmark';
// The measured processes inherit it.
process.env.BENCH_HASH_KEY = HASH_KEY;

function product(format: Format, ...options: string[]): Method {
  return { format, args: (url, file) => commandArgs(url, 'sync', COHORT, file, ...options) };
}

function baseline(name: string): Method {
  const script = fileURLToPath(new URL('./baselines.ts', import.meta.url));
  return {
    format: 'txt',
    args: (url, file, version) => ['--import', 'tsx', script, name, url, file, String(version)],
  };
}

const released: Method = {
  format: 'txt',
  args: (url, file) => [releasedCommand(), 'sync', COHORT, file, '--redis', url],
};

const duckdb: Method = {
  format: 'txt',
  program: 'bash',
  args: (url, file, _version, oldFile) => duckdbArgs(url, file, oldFile),
};

export const METHODS = {
  'cohort-sync': product('txt'),
  [RELEASE]: released,
  duckdb,
  sdiffstore: baseline('sdiffstore'),
  rescan: baseline('rescan'),
  gzip: product('gz'),
  csv: product('csv'),
  'csv-gzip': product('csv.gz'),
  jsonl: product('jsonl'),
  json: product('json'),
  parquet: product('parquet'),
  lowercase: product('txt', '--lowercase'),
  hashed: {
    ...product('txt', '--lowercase', '--hash-key', 'env:BENCH_HASH_KEY'),
    storedId: (id: string) => createHmac('sha256', HASH_KEY).update(id).digest('hex').slice(0, 32),
  },
} as const;

export type MethodName = keyof typeof METHODS;
