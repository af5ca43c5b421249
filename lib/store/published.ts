// What is published of a cohort, read with plain commands: a read-only user may not run scripts.

import type { CohortRecord, Description } from '../core/record.js';
import { command } from '../redis/commands.js';
import { decodeRecord, RECORD_FIELDS, type RecordFields } from './format/format.js';
import { textNames } from './format/texts.js';
import { inCohortBatches, listCohorts } from './registry.js';
import type { ReadStore } from './store.js';

export async function readPublished(store: ReadStore, cohort: string): Promise<CohortRecord | undefined> {
  // The texts must come in the same reply as the record that lists them, as a write may remove them.
  let texts: string[] = [];
  for (;;) {
    const fields = await readFields(store, cohort, ...RECORD_FIELDS, ...texts);
    if (fields.format === undefined) return undefined;
    texts = textNames(fields);
    if (texts.every((name) => name in fields)) return decodeRecord(cohort, fields);
  }
}

export async function readFields(
  { redis, keys }: ReadStore,
  cohort: string,
  ...wanted: string[]
): Promise<RecordFields> {
  const names = [...new Set(['format', ...wanted])];
  const values = (await redis.call(command('hmget', keys.record(cohort), ...names))) as (Buffer | null)[];
  return Object.fromEntries(names.map((name, at) => [name, values[at]?.toString()]));
}

/** The description of each cohort that has a live version. */
export async function readDescriptions(store: ReadStore): Promise<Description[]> {
  const descriptions: Description[] = [];
  for (const cohorts of inCohortBatches(await listCohorts(store))) {
    const found = await Promise.all(cohorts.map((cohort) => readFields(store, cohort, 'description')));
    for (const { description } of found) if (description) descriptions.push(JSON.parse(description));
  }
  return descriptions;
}
