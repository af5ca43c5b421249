// Putting people on the list of erased ids, and taking them off it.

import { entryOf } from '../blocks/erased-ids.js';
import { inBatches } from '../contract/batches.js';
import { type IdScheme } from '../contract/id-scheme.js';
import { command } from '../redis/commands.js';
import { readGenerationsOfEach } from '../store/markers.js';
import { inCohortBatches, registration } from '../store/registry.js';
import { confirmReplicated, type Store } from '../store/store.js';
import type { ListChange } from './list.js';
import { changeList, readListHead } from './list.js';
import { assertListScheme, type ListHead, noteErased, noteUnerased } from './list-head.js';
import type { ErasureReplies } from './schema.js';

const IDS_AT_ONCE = 250;

interface Person {
  readonly given: string;
  /** As they are stored. There are several for an email address or a UUID, of which the first is in lower case. */
  readonly spellings: readonly string[];
}

export interface ErasedPeople {
  readonly groupType: string;
  /** The id scheme that their spellings went through. */
  readonly scheme: IdScheme;
  readonly people: readonly Person[];
}

/**
 * For ids that no version has any more. A key that is left is drift, which only a scan of the index would find.
 * Another system's index has that system's own cohorts in these keys, so they stay.
 */
export async function removeStrays(store: Store, people: ErasedPeople): Promise<void> {
  if (store.keys.hostedIndex) return;
  // A first load may have set another scheme since they were listed.
  assertListScheme(await readListHead(store), people.groupType, people.scheme);
  let removed = 0;
  for await (const [, reply] of askIndex(store, 'unlink', people)) removed += Number(reply);
  if (removed > 0) await confirmReplicated(store);
}

/** The reply to one command for each spelling's key. */
async function* askIndex(
  { redis, keys }: Store,
  name: string,
  { groupType, people }: ErasedPeople,
): AsyncGenerator<[id: string, reply: unknown]> {
  const ids = [...new Set(people.flatMap(({ spellings }) => spellings))];
  for (const batch of inBatches(ids, IDS_AT_ONCE)) {
    const replies = await redis.send(batch.map((id) => command(name, keys.memberPrefix(groupType) + id)));
    for (const [at, id] of batch.entries()) yield [id, replies[at]];
  }
}

/** Puts the people on the list, after which no load takes their ids in. */
export async function erasePeople(store: Store, erased: ErasedPeople): Promise<ErasureReplies['erase']> {
  const { groupType, scheme, people } = erased;
  const found = await findMemberships(store, erased);
  const caseless = people.filter(({ spellings }) => spellings.length > 1).length;
  // In clear, the lower case stands for every spelling. Hashes show nothing in common, so each known one is listed.
  const isCaseless = caseless > 0 && !scheme.keyCheck;
  const note: ListChange['note'] = (head) =>
    noteErased(head, head.revision, { groupType, scheme, isCaseless });
  const changed = await change(
    store,
    erased,
    'add',
    people.map(({ spellings }) => spellings[0]!),
    note,
  );
  if (caseless > 0 && !isCaseless)
    await change(
      store,
      erased,
      'add',
      people.flatMap(({ spellings }) => spellings.slice(1)),
      note,
    );
  return { ...found, changed, hasOtherSpellings: isCaseless, hiddenSpellings: isCaseless ? 0 : caseless };
}

/** Gives how many of them the list had. */
export async function unerasePeople(store: Store, erased: ErasedPeople): Promise<number> {
  const { groupType, people } = erased;
  const note: ListChange['note'] = (head, left) =>
    noteUnerased(head, head.revision, groupType, left.hasType(groupType));
  const others = people.flatMap(({ spellings }) => spellings.slice(1));
  const changed = await change(
    store,
    erased,
    'remove',
    people.map(({ spellings }) => spellings[0]!),
    note,
  );
  const besides = others.length > 0 ? await change(store, erased, 'remove', others, note) : 0;
  return changed || Math.min(besides, people.length);
}

function change(
  store: Store,
  { groupType, scheme }: ErasedPeople,
  change: ListChange['change'],
  ids: readonly string[],
  note: ListChange['note'],
): Promise<number> {
  const entries = ids.map((id) => entryOf(groupType, Buffer.from(id)));
  const check = (head: ListHead): void => assertListScheme(head, groupType, scheme);
  return changeList(store, { change, entries, check, note });
}

/** It also registers their cohorts again, as the registry may have been on a shard that was lost. Then it may lack others. */
async function findMemberships(
  store: Store,
  erased: ErasedPeople,
): Promise<Pick<ErasureReplies['erase'], 'memberships' | 'unmatched' | 'hasOrphans'>> {
  const [named, matched] = [new Set<string>(), new Set<string>()];
  let [memberships, hasOrphans] = [0, false];
  for await (const [id, reply] of askIndex(store, 'smembers', erased)) {
    for (const cohort of reply as Buffer[]) {
      named.add(String(cohort));
      matched.add(id);
      memberships++;
    }
  }
  for (const cohorts of inCohortBatches([...named])) {
    // Markers outlast a lost record, and another system's cohorts have none.
    const generations = await readGenerationsOfEach(store, cohorts);
    const ours = cohorts.filter((_, at) => generations[at]!.some((generation) => generation !== undefined));
    const registered = await store.redis.send(ours.map((cohort) => registration(store, cohort)));
    hasOrphans ||= registered.some(Boolean);
  }
  const unmatched = erased.people.filter(({ spellings }) => !spellings.some((id) => matched.has(id)));
  return { memberships, unmatched: unmatched.map(({ given }) => given), hasOrphans };
}
