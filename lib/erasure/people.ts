// Changing the list of erased ids, saving it and restoring it.

import { entryOf, splitEntries } from '../blocks/erased-ids.js';
import { BUCKET_COUNT } from '../blocks/hash.js';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { sum } from '../contract/figures.js';
import {
  describeScheme,
  type IdScheme,
  isSameScheme,
  NO_SCHEME,
  type SchemeOptions,
} from '../contract/id-scheme.js';
import { command } from '../redis/commands.js';
import { type GivenIds, readScheme, requireWantedScheme, storedIds } from '../schemes/stored-ids.js';
import { readGenerationsOfEach } from '../store/markers.js';
import { inBatches, registration } from '../store/registry.js';
import { confirmReplicated, type Store } from '../store/store.js';
import { changeList, readList, readListHead, requireWhole } from './list.js';
import { assertListScheme, type ListHead, noteErased, noteRestored, noteUnerased } from './list-head.js';
import { SAVED_PARTS, type SavedPart } from './schema.js';

const IDS_AT_ONCE = 250;

export interface ErasedPeople {
  readonly groupType: string;
  /** As they are stored. */
  readonly ids: readonly string[];
  /** The id scheme that made them so. */
  readonly scheme: IdScheme;
}

export async function peopleOf(
  store: Store,
  given: GivenIds & Pick<SchemeOptions, 'lowercase'> & { readonly groupType: string },
): Promise<ErasedPeople> {
  const { groupType } = given;
  if (given.lowercase) await requireWantedScheme(store, groupType);
  const ids = await storedIds(store, groupType, given);
  return { groupType, ids, scheme: (await readScheme(store, groupType)) ?? NO_SCHEME };
}

/** Gives how many of them are new to the list. From now on, nothing loads them. */
export function listErased(store: Store, { groupType, ids, scheme }: ErasedPeople): Promise<number> {
  return changeList(store, {
    change: 'add',
    entries: ids.map((id) => entryOf(groupType, Buffer.from(id))),
    check: (head) => assertListScheme(requireWhole(head), groupType, scheme),
    note: (head) => noteErased(head, groupType, scheme),
  });
}

/** Gives how many of them the list had. */
export function unlistErased(store: Store, { groupType, ids, scheme }: ErasedPeople): Promise<number> {
  return changeList(store, {
    change: 'remove',
    entries: ids.map((id) => entryOf(groupType, Buffer.from(id))),
    check: (head) => assertListScheme(requireWhole(head), groupType, scheme),
    note: (head, left) => noteUnerased(head, groupType, left.hasType(groupType)),
  });
}

/** It also registers their cohorts again, as the registry may have been on a shard that was lost. Then it may lack others. */
export async function countMemberships(
  store: Store,
  people: ErasedPeople,
): Promise<{ memberships: number; hasOrphans: boolean }> {
  const named = new Set<string>();
  let [memberships, hasOrphans] = [0, false];
  for await (const replies of askIndex(store, 'smembers', people)) {
    for (const cohort of (replies as Buffer[][]).flat()) {
      named.add(String(cohort));
      memberships++;
    }
  }
  for (const cohorts of inBatches([...named])) {
    // Markers outlast a lost record, and another system's cohorts have none.
    const generations = await readGenerationsOfEach(store, cohorts);
    const ours = cohorts.filter((_, at) => generations[at]!.some((generation) => generation !== undefined));
    const registered = await store.redis.send(ours.map((cohort) => registration(store, cohort)));
    hasOrphans ||= registered.some(Boolean);
  }
  return { memberships, hasOrphans };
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
  for await (const replies of askIndex(store, 'unlink', people)) removed += sum(replies as number[]);
  if (removed > 0) await confirmReplicated(store);
}

export async function savePart(store: Store, part: number): Promise<SavedPart> {
  const { head, ids } = await readList(store, requireWhole(await readListHead(store)));
  const width = BUCKET_COUNT / SAVED_PARTS;
  return {
    revision: head.revision,
    schemes: Object.fromEntries(
      head.types.flatMap(([type, { scheme }]) => (scheme === undefined ? [] : [[type, scheme]])),
    ),
    entries: Buffer.concat(ids.buckets.slice(part * width, (part + 1) * width)).toString('base64'),
  };
}

/** Adds the part's entries to those that the list has. */
export function restorePart(store: Store, { schemes, entries }: SavedPart): Promise<number> {
  const types = Object.entries(schemes);
  return changeList(store, {
    change: 'add',
    entries: splitEntries(Buffer.from(entries, 'base64')),
    check: (head) => {
      for (const [type, scheme] of types) assertListScheme(head, type, scheme);
    },
    note: (head) => types.reduce((noted, [type, scheme]) => noteErased(noted, type, scheme), head),
  });
}

/** Takes the list for whole again, if what was restored is of this revision. With none, it does so regardless. */
export async function endRestore(store: Store, revision = Number.POSITIVE_INFINITY): Promise<string[]> {
  const check = ({ lost = 0 }: ListHead): void => {
    if (revision >= lost) return;
    throw new CohortSyncError(
      'WrongState',
      `The saved list has been added, but it is of ${new Date(revision).toISOString()}, and the lost one changed at ` +
        `${new Date(lost).toISOString()}. Restore a newer one. If there is none, run "cohort-sync erasures --force", ` +
        'and at once erase again whoever was erased between those times.',
    );
  };
  if ((await readListHead(store)).lost)
    await changeList(store, { change: 'add', entries: [], check, note: noteRestored });
  return schemeProblems(store);
}

/** For the group types that have been loaded anew in another scheme than their erased ids are in. */
async function schemeProblems(store: Store): Promise<string[]> {
  const problems: string[] = [];
  for (const [type, { scheme }] of (await readListHead(store)).types) {
    const current = scheme && (await readScheme(store, type));
    if (!current || isSameScheme(current, scheme)) continue;
    problems.push(
      `The erased ids of the group type ${quoted(type)} are ${describeScheme(scheme)}, but its cohorts' ids are ` +
        `${describeScheme(current)}. Delete those cohorts, and load them with the earlier --lowercase and --hash-key.`,
    );
  }
  return problems;
}

/** The replies to one command for each id's key, a batch at a time. */
async function* askIndex(
  { redis, keys }: Store,
  name: string,
  { groupType, ids }: ErasedPeople,
): AsyncGenerator<unknown[]> {
  for (let at = 0; at < ids.length; at += IDS_AT_ONCE)
    yield await redis.send(
      ids.slice(at, at + IDS_AT_ONCE).map((id) => command(name, keys.memberPrefix(groupType) + id)),
    );
}
