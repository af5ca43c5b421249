import { createWriteStream, existsSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { fileWriter, ParquetWriter } from 'hyparquet-writer';
import { type CohortSpec, cohortId, serialRange } from '../../scripts/generate-cohort.js';
import { temporaryFolder } from '../../scripts/servers/index.js';

const ROWS_A_GROUP = 500_000;
/** Primes, so that steps of either length visit every row of a round-sized cohort once. */
const STRIDES = [15_485_863, 32_452_843];

export interface FileSpec extends Required<Omit<CohortSpec, 'seed'>> {
  /** Whether its ids come in another order than those of the version before. */
  readonly shuffle: boolean;
}

function* groups(spec: FileSpec): Generator<string[]> {
  const { first } = serialRange(spec);
  const stride = spec.shuffle ? STRIDES[spec.version % STRIDES.length]! : 1;
  for (let start = 0; start < spec.size; start += ROWS_A_GROUP) {
    const length = Math.min(ROWS_A_GROUP, spec.size - start);
    yield Array.from({ length }, (_, row) => cohortId(first + (((start + row) * stride) % spec.size)));
  }
}

function* rows(spec: FileSpec, row: (id: string) => string, header = ''): Generator<string> {
  yield header;
  for (const ids of groups(spec)) yield `${ids.map(row).join('\n')}\n`;
}

function csvRows(spec: FileSpec): Generator<string> {
  return rows(spec, (id) => `${id},pro,2026-01-01`, 'user_id,plan,joined\n');
}

function jsonRow(id: string): string {
  return `{"user_id":"${id}","plan":"pro"}`;
}

function* jsonArray(spec: FileSpec): Generator<string> {
  let before = '[';
  for (const ids of groups(spec)) {
    yield before + ids.map(jsonRow).join(',');
    before = ',';
  }
  yield ']';
}

async function writeParquet(path: string, spec: FileSpec): Promise<void> {
  const writer = new ParquetWriter({
    writer: fileWriter(path),
    schema: [
      { name: 'root', num_children: 1 },
      { name: 'user_id', type: 'BYTE_ARRAY', converted_type: 'UTF8', repetition_type: 'OPTIONAL' },
    ],
  });
  for (const data of groups(spec))
    await writer.write({ columnData: [{ name: 'user_id', data }], rowGroupSize: ROWS_A_GROUP });
  await writer.finish();
}

const WRITERS = {
  txt: (path, spec) => pipeline(rows(spec, String), createWriteStream(path)),
  gz: (path, spec) => pipeline(rows(spec, String), createGzip({ level: 1 }), createWriteStream(path)),
  csv: (path, spec) => pipeline(csvRows(spec), createWriteStream(path)),
  'csv.gz': (path, spec) => pipeline(csvRows(spec), createGzip({ level: 1 }), createWriteStream(path)),
  jsonl: (path, spec) => pipeline(rows(spec, jsonRow), createWriteStream(path)),
  json: (path, spec) => pipeline(jsonArray(spec), createWriteStream(path)),
  parquet: writeParquet,
} satisfies Record<string, (path: string, spec: FileSpec) => Promise<void>>;

export type Format = keyof typeof WRITERS;

const folder = temporaryFolder();

/** Every method that asks for the same version in the same format gets the same file. */
export async function cohortFile(spec: FileSpec, format: Format): Promise<string> {
  const { size, churn, version, shuffle } = spec;
  const path = join(folder, `${size}-${churn}-${version}-${shuffle ? 'shuffled' : 'ordered'}.${format}`);
  if (!existsSync(path)) await WRITERS[format](path, spec);
  return path;
}
