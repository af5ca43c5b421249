// Reading records only to show them. It takes plain commands, as a read-only user may not run scripts.

import { type CohortSyncError, isError } from '../contract/errors.js';
import { dropExpired } from '../core/leases.js';
import { readPublished } from './published.js';
import type { RecordReading } from './record-reading.js';
import type { ReadStore } from './store.js';

export type Glance = Pick<RecordReading, 'record' | 'now'>;

/** A record that this release cannot read gives its error. */
export function glanceAtRecords(
  store: ReadStore,
  cohorts: readonly string[],
): Promise<(Glance | CohortSyncError)[]> {
  return Promise.all(
    cohorts.map((cohort) =>
      glanceAtRecord(store, cohort).catch((error: unknown) => {
        if (isError(error, 'FormatTooNew', 'DataDamaged')) return error;
        throw error;
      }),
    ),
  );
}

export async function glanceAtRecord(store: ReadStore, cohort: string): Promise<Glance> {
  const [record, micros] = await Promise.all([
    readPublished(store, cohort),
    readClock(store, store.keys.record(cohort)),
  ]);
  const now = Math.floor(micros / 1000);
  if (record) dropExpired(record, now);
  return { record, now };
}

/** In microseconds, on the server that has this key. */
export async function readClock({ redis }: ReadStore, key: string): Promise<number> {
  const [seconds, micros] = (await redis.call({ key, name: 'time', args: [] })) as Buffer[];
  return Number(String(seconds)) * 1_000_000 + Number(String(micros));
}
