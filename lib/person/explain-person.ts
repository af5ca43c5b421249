// All about one person: each cohort that holds their id, pins it or has lately lost it.
// The answer may be sent to that person, so it fails rather than leave a cohort out.

import { mapAtOnce } from '../contract/at-once.js';
import { CohortSyncError, isError, quoted } from '../contract/errors.js';
import { isSameLayout } from '../contract/layout.js';
import { DEFAULT_GROUP_TYPE } from '../contract/names.js';
import { type CohortRecord, storedVersion } from '../core/record.js';
import {
  explainSubject,
  findTurn,
  isInVersion,
  readSubject,
  type Subject,
} from '../engine/upkeep/explain.js';
import { readPin } from '../pins/store.js';
import { lookForLosses } from '../store/losses.js';
import { readPublished } from '../store/published.js';
import { listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';
import type { PersonEntry } from './schema.js';

/** Each holds a bucket in memory, and their small reads share a round trip. */
const COHORTS_AT_ONCE = 50;
const NO_RECORD = 'The index lists it, and nothing else is stored of this cohort.';

export interface Person {
  readonly id: string;
  /** By default, the id is looked for in every group type. */
  readonly groupType?: string | undefined;
}

/** Throws where the index cannot be believed about this id. */
export type Vouch = (groupType: string, id: string) => Promise<void>;

/** The cohorts that it is in come first. */
export async function explainPerson(store: Store, person: Person, vouch: Vouch): Promise<PersonEntry[]> {
  const records = await readAllRecords(store);
  const known = new Set(records.map(({ groupType }) => groupType));
  const types = person.groupType ? [person.groupType] : known.size > 0 ? [...known] : [DEFAULT_GROUP_TYPE];

  const entries: PersonEntry[] = [];
  for (const groupType of types) {
    const ofType = records.filter((record) => record.groupType === groupType);
    // A group type whose cohorts are only configured so far has no index to vouch for.
    const isUnloaded = ofType.length > 0 && ofType.every(({ live, lost }) => !live && !lost);
    try {
      if (!isUnloaded) await vouch(groupType, person.id);
      entries.push(...(await explainInType(store, groupType, ofType, person.id)));
    } catch (error) {
      if (!isError(error, 'WrongHashKey') || types.length === 1) throw error;
      throw new CohortSyncError(
        error.name,
        `${error.message} Or ask about one other group type, with --group-type.`,
      );
    }
  }
  return entries.sort((a, b) => Number(b.member) - Number(a.member));
}

/** Pins and history lie on other shards than the id's own, so a loss anywhere may hide something. */
async function readAllRecords(store: Store): Promise<CohortRecord[]> {
  const { hostedIndex } = store.keys;
  const found = await mapAtOnce(await listCohorts(store), COHORTS_AT_ONCE, (cohort) =>
    readPublished(store, cohort),
  );
  const records = found.filter((record) => record !== undefined);
  // Every loaded cohort has markers on all shards, so one shows a shard that was wiped.
  const loaded = store.redis.clustered ? records.filter(({ live }) => live).slice(0, 1) : [];
  if (records.length < found.length || (await lookForLosses(store, loaded)).size > 0)
    throw new CohortSyncError(
      'CannotTell',
      'Redis has lost data, so the answer could lack a cohort. See "cohort-sync status".',
    );
  if (records.length === 0 && !hostedIndex)
    throw new CohortSyncError(
      'CannotTell',
      `There is no cohort under the prefix ${quoted(store.keys.prefix)}. Check it and the address.`,
    );
  return records.filter(({ layout }) => isSameLayout(layout, hostedIndex?.layout));
}

async function explainInType(
  store: Store,
  groupType: string,
  records: readonly CohortRecord[],
  id: string,
): Promise<PersonEntry[]> {
  const subject = await readSubject(store, groupType, id);
  const entries = await mapAtOnce(records, COHORTS_AT_ONCE, (record) => entryOf(store, record, subject));
  const unrecorded = subject.cohorts
    .filter((cohort) => !records.some((record) => record.cohort === cohort))
    .map((cohort) => ({ cohort, member: true, since: null, reason: NO_RECORD, groupType }));
  return [...entries.filter((entry) => entry !== undefined), ...unrecorded];
}

async function entryOf(
  store: Store,
  record: CohortRecord,
  subject: Subject,
): Promise<PersonEntry | undefined> {
  const { cohort, groupType, live, hold } = record;
  const isMember = subject.cohorts.includes(cohort);
  const [pin, hasLeft, isHeld] = await Promise.all([
    readPin(store, cohort, subject.id),
    !isMember && live && findTurn(store, record, subject.id).then(({ isChange }) => isChange),
    !isMember && hold?.version && isInVersion(store, storedVersion(record, hold.version), subject.id),
  ]);
  if (!isMember && !pin && !hasLeft && !isHeld) return undefined;
  const explanation = await explainSubject(store, record, subject);
  const held = isHeld ? ' It is in a version that the brake holds.' : '';
  return { ...explanation, reason: explanation.reason + held, groupType, pin: pin?.pin };
}
