// Whether an id is in a cohort, since when, and why.

import { forEachChange } from '../../blocks/changes.js';
import { diffIds } from '../../blocks/diff.js';
import { isErased } from '../../blocks/erased-ids.js';
import { bucketOf } from '../../blocks/hash.js';
import { packIds } from '../../blocks/revise.js';
import { explainFormula } from '../../computed/explain.js';
import { isError, quoted } from '../../contract/errors.js';
import type { CohortRecord } from '../../core/record.js';
import { isEdit } from '../../core/targets.js';
import { readErasures } from '../../erasure/list.js';
import type { ChangeSet, Entry } from '../../history/entries.js';
import { historyPart } from '../../history/entries.js';
import type { PublishedVersion } from '../../history/members.js';
import { liveVersionOf, readLasting } from '../../history/members.js';
import { type Explanation, HistoryTooShort } from '../../history/schema.js';
import { readEntries } from '../../history/store.js';
import { Stretch, walkBack } from '../../history/stretch.js';
import type { Pin } from '../../pins/schema.js';
import { readPin } from '../../pins/store.js';
import { hasWaitingPushes } from '../../pushes/inbox/glance.js';
import { inboxPart } from '../../pushes/rules.js';
import { storedId } from '../../schemes/stored-ids.js';
import { assertOwnIndex, readMemberships } from '../../store/member-index.js';
import { readDescriptions, readPublished } from '../../store/published.js';
import type { Store } from '../../store/store.js';
import { unknownCohort } from '../../store/unknown-cohort.js';

/** The last promotion that changed the id's membership, or else the oldest since which none has. */
interface MembershipChange {
  readonly version: number;
  readonly time: number;
  readonly isChange: boolean;
  readonly entry?: Entry | undefined;
}

/** What is the same for every cohort of a group type. */
export interface Subject {
  /** As it is stored. */
  readonly id: string;
  readonly cohorts: readonly string[];
  readonly isErased: boolean;
}

export async function explain(store: Store, cohort: string, given: string): Promise<Explanation> {
  const record = await readPublished(store, cohort);
  if (!record) throw await unknownCohort(store, cohort);
  assertOwnIndex(store, record);
  const subject = await readSubject(store, record.groupType, given);
  const hint = subject.cohorts.length === 0 ? await hintOfOtherType(store, record, given) : undefined;
  return { ...(await explainSubject(store, record, subject)), hint };
}

export async function readSubject(store: Store, groupType: string, given: string): Promise<Subject> {
  const id = await storedId(store, groupType, given);
  const [cohorts, { sieve }] = await Promise.all([
    readMemberships(store, groupType, id),
    readErasures(store, groupType),
  ]);
  return { id, cohorts, isErased: sieve !== undefined && isErased(sieve, id) };
}

export async function explainSubject(
  store: Store,
  record: CohortRecord,
  subject: Subject,
): Promise<Explanation> {
  const { cohort } = record;
  const { id } = subject;
  // What applications read is the answer, whatever the stored versions say.
  const member = subject.cohorts.includes(cohort);
  const answer = { cohort, member, since: null };

  if (member !== (await isInVersion(store, liveVersionOf(record), id))) {
    const reason = record.move
      ? `A ${record.move.action} that has not finished has ${member ? 'added' : 'removed'} it.`
      : 'The index disagrees with the live version. Run verify --repair.';
    return { ...answer, reason };
  }
  if (!record.live) return { ...answer, reason: 'The cohort has no live version.' };

  if (subject.isErased)
    return { ...answer, reason: member ? 'It is being erased.' : 'It has been erased, so nothing loads it.' };

  const [turn, pin] = await Promise.all([findTurn(store, record, id), readPin(store, cohort, id)]);
  const waits = inboxPart.of(record) && (await hasWaitingPushes(store, cohort));
  const isFirstLoad = turn.version === historyPart.of(record)?.firstLoad;
  const isKnown = turn.isChange || (member && isFirstLoad);
  const reason = [
    pin && describePin(pin, member),
    await explainFormula(store, record, { ...subject, isPinned: pin !== undefined }),
    describeTurn(turn, member, isFirstLoad),
    waits && 'Pushes are waiting, which may change that.',
  ];
  return {
    ...answer,
    ...(isKnown && { since: new Date(turn.time).toISOString(), version: turn.version }),
    reason: reason.filter(Boolean).join(' '),
  };
}

export async function isInVersion(store: Store, version: PublishedVersion, id: string): Promise<boolean> {
  for await (const [, ids] of readLasting(store, version, [bucketOf(id)]))
    if (diffIds(packIds([id]), ids).removed.length === 0) return true;
  return false;
}

export async function findTurn(store: Store, record: CohortRecord, id: string): Promise<MembershipChange> {
  const sets: ChangeSet[] = [];
  for await (const set of walkBack(store, record)) sets.push(set);
  const { next = 0, newest } = historyPart.of(record) ?? {};
  const version = record.lastModified!;
  const live = { version, time: newest?.entry.time ?? version };
  const wanted = Buffer.from(id);
  try {
    for await (const [set, blocks] of new Stretch(store, record, sets).read(bucketOf(id))) {
      let isChange = false;
      forEachChange(blocks, (kind, bytes, start, end) => {
        isChange ||= kind !== 'overridden' && wanted.compare(bytes, start, end) === 0;
      });
      if (!isChange) continue;
      const number = next - 1 - sets.indexOf(set);
      const entry = (await readEntries(store, record.cohort, number, number + 1)).get(number);
      return { version: set.version, time: set.time, isChange, entry };
    }
  } catch (error) {
    if (!(error instanceof HistoryTooShort)) throw error;
    return { ...sets.find((set) => set.version === error.oldestVersion)!, isChange: false };
  }
  return { ...(sets.at(-1)?.from ?? live), isChange: false };
}

function describeTurn(
  { version, time, isChange, entry }: MembershipChange,
  member: boolean,
  isFirstLoad: boolean,
): string {
  if (isChange)
    return `It ${member ? 'joined' : 'left'} in version ${version}${entry ? `, by ${causeOf(entry)}` : ''}.`;
  if (isFirstLoad)
    return member
      ? `It came with the first load, version ${version}.`
      : `It has not been a member since the first load, version ${version}.`;
  const oldest = `version ${version} of ${new Date(time).toISOString()}`;
  return `That has not changed since ${oldest}, and history reaches no further.`;
}

function causeOf({ action, source }: Entry): string {
  if (!source) return `a ${action}`;
  if (isEdit(action)) return source;
  return action === 'rollback' ? `a rollback to the members of ${source}` : `a ${action} from ${source}`;
}

function describePin({ pin, time, note, until }: Pin, member: boolean): string {
  const waits = member === (pin === 'in') ? '' : ' That pin has not been applied yet.';
  return `It was pinned ${pin} at ${time}${until ? ` until ${until}` : ''}${note ? `, with the note ${quoted(note)}` : ''}.${waits}`;
}

/** For an id that is in no cohort of this one's group type. */
async function hintOfOtherType(
  store: Store,
  { groupType }: CohortRecord,
  id: string,
): Promise<string | undefined> {
  for (const type of new Set((await readDescriptions(store)).map((description) => description.groupType))) {
    if (type !== groupType && (await isKnownAs(store, type, id)))
      return `This cohort holds ids of the group type ${quoted(groupType)}, but this id is known as a ${quoted(type)}.`;
  }
  return undefined;
}

/** A hint is not worth failing for, so a group type whose key is not at hand is passed over. */
async function isKnownAs(store: Store, groupType: string, id: string): Promise<boolean> {
  try {
    return (await readMemberships(store, groupType, await storedId(store, groupType, id))).length > 0;
  } catch (error) {
    if (isError(error, 'WrongHashKey')) return false;
    throw error;
  }
}
