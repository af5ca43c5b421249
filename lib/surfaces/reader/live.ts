// What readers are told of a cohort's live version.
import { isError, quoted } from '../../contract/errors.js';
import { type Description, describe } from '../../core/record.js';
import { standingOf } from '../../core/standing.js';
import { liveVersionOf, type PublishedVersion } from '../../history/members.js';
import { assertKnownFormat } from '../../store/format/format.js';
import { assertOwnIndex } from '../../store/member-index.js';
import { readFields, readPublished } from '../../store/published.js';
import { listCohorts } from '../../store/registry.js';
import type { ReadStore } from '../../store/store.js';
import { cannotTell, lostMessage } from './vouching/listing.js';

export interface Live {
  readonly description: Description;
  readonly version: PublishedVersion;
}

export async function readDescription(store: ReadStore, cohort: string): Promise<Description | undefined> {
  const fields = await readFields(store, cohort, 'description');
  assertKnownFormat(cohort, fields);
  return fields.description === undefined ? undefined : JSON.parse(fields.description);
}

/** Both come from one read of the record, so they agree whatever is promoted afterwards. */
export async function readLive(store: ReadStore, cohort: string): Promise<Live | undefined> {
  const record = await readPublished(store, cohort);
  // Its live version may be older than the one that was lost.
  if (record && standingOf(record)?.state === 'lost') throw cannotTell(lostMessage([record]));
  const description = record && describe(record);
  return description && { description, version: liveVersionOf(record) };
}

/** Says why, if no cohort is in this index. A wrong one fails every look-up. */
export async function doubtAboutIndex(store: ReadStore): Promise<string | undefined> {
  let doubt = `No cohort has been synced under the prefix ${quoted(store.keys.prefix)}. Check --prefix.`;
  for (const cohort of await listCohorts(store)) {
    try {
      const record = await readPublished(store, cohort);
      if (!record) continue;
      assertOwnIndex(store, record);
      return undefined;
    } catch (error) {
      if (!isError(error, 'WrongState', 'FormatTooNew', 'DataDamaged')) throw error;
      doubt = error.message;
    }
  }
  return doubt;
}
