import { attach } from '../../lib/core/part.js';
import { entryField, historyPart } from '../../lib/history/entries.js';
import { updateRecord } from '../../lib/store/record-store.js';
import { withStore } from '../../lib/store/store.js';
import type { Fleet } from '../cohorts/fleet.js';

/** As many as an hourly cohort has in reach. */
const REAL_VERSIONS = 48;
const HOUR_MS = 3_600_000;

/** Only the newest versions are loaded. Of the others, history keeps nothing but an entry, which is written here. */
export async function loadLongHistory(fleet: Fleet, cohort: string, versions: number): Promise<void> {
  const older = Math.max(1, versions - REAL_VERSIONS);
  await fleet.run(fleet.sync(cohort, 0, 1000));
  await withStore(fleet.location, (store) =>
    updateRecord(store, cohort, (record) => {
      const history = Object.assign(historyPart.edit(record)!, {
        next: older,
        reach: older,
        unlinked: older,
      });
      const { entry } = history.newest!;
      for (let number = 0; number < older; number++) {
        const time = entry.time - (older - 1 - number) * HOUR_MS;
        attach(
          record,
          entryField(number),
          JSON.stringify({ ...entry, version: time, time, added: 10, removed: 10 }),
        );
      }
    }),
  );
  for (let version = 1; version <= REAL_VERSIONS; version++)
    await fleet.run(fleet.sync(cohort, version * 10, 1000));
}
