// Keeping a cohort's content: as the changes since the last link where history has them, and otherwise whole.

import type { IdSieve } from '../../blocks/erased-ids.js';
import { BUCKET_COUNT, BUCKETS } from '../../blocks/hash.js';
import { erasedAmong, flipIds, packIds } from '../../blocks/revise.js';
import { isError } from '../../contract/errors.js';
import { sum } from '../../contract/figures.js';
import { DEFAULT_SETTINGS } from '../../contract/settings.js';
import { contentDigestOf, contentOf } from '../../core/content.js';
import type { CohortRecord } from '../../core/record.js';
import { heldBy } from '../../core/record.js';
import type { Erasures } from '../../erasure/list.js';
import { bucketsErasedSince, typeOn } from '../../erasure/list-head.js';
import { ERASURE } from '../../erasure/rules.js';
import { contentFlipsOf, Stretch, stretchSince } from '../../history/stretch.js';
import { inboxPart } from '../../pushes/rules.js';
import { DamagedVersion } from '../../store/buckets.js';
import { readBuckets } from '../../store/read-buckets.js';
import { readRecord } from '../../store/record-store.js';
import type { Store } from '../../store/store.js';
import { cohortFolder, namesBefore } from '../layout.js';
import type { Shelf } from '../shelf/shelf.js';
import { DamagedEntry, MissingEntry } from '../shelf/shelf.js';
import { Writing } from '../writing.js';
import type { Buckets, ChainLink, LinkFacts } from './chain.js';
import { chainIn, linksIn, readChain, readLink, writeLink } from './chain.js';

/** Past either of these, the next link is a whole one. Together they bound a restore, and the bytes written. */
const MOST_LINKS = 48;
const MOST_CHANGES = 0.6;

export interface MembersToKeep {
  readonly record: CohortRecord;
  readonly erasures: Erasures;
  /** The vault's links may hold erased ids. */
  readonly mustBeWhole: boolean;
}

export function membersFolder(cohort: string): string {
  return `${cohortFolder(cohort)}members/`;
}

export function factsOf(record: CohortRecord, { head }: Erasures): LinkFacts {
  return {
    version: Math.max(record.lastModified!, record.lastWhole?.version ?? 0),
    digest: contentDigestOf(record, record.live)!,
    applied: inboxPart.of(record)?.applied ?? 0,
    checked: head.revision,
  };
}

/** Says whether the new link is sure to last. If not, another writer may have removed its base. */
export async function keepMembers(
  writing: Writing,
  names: readonly string[],
  wanted: MembersToKeep,
): Promise<boolean> {
  const { store, shelf, position } = writing;
  const { record, erasures } = wanted;
  const folder = membersFolder(record.cohort);
  const chain = chainIn(names, folder);
  const facts = factsOf(record, erasures);
  const changes = await changesSince(store, chain, wanted);
  const base = changes && chain.at(-1)!.position;
  const mayHaveErased = changes || heldBy(record, record.live, ERASURE).revision < erasures.head.revision;
  const buckets = changes ?? readContent(store, record);
  await writeLink(
    writing,
    folder,
    { ...facts, base },
    mayHaveErased ? sieved(buckets, erasures.sieve) : buckets,
  );

  const after = await shelf.list(folder);
  const isOvertaken = linksIn(after, folder).some(
    (link) => base && link.position > base && link.position < position,
  );
  const newest = chainIn(after, folder);
  if (isOvertaken || (newest.at(-1)?.position ?? '') < position) return false;
  const finished = new Set(linksIn(after, folder).flatMap((link) => link.names));
  const unfinished = namesBefore(after, folder, position).filter((name) => !finished.has(name));
  await shelf.remove([...namesBefore(after, folder, newest[0]!.position), ...unfinished]);
  return true;
}

/** Rids the vault's content of erased ids, for a cohort of which Redis has none to write in its place. */
export async function sieveChain(
  writing: Writing,
  cohort: string,
  chain: readonly ChainLink[],
  erasures: Erasures,
): Promise<void> {
  const { shelf, position } = writing;
  const folder = membersFolder(cohort);
  const facts = chain.length > 0 && { ...chain.at(-1)!, base: undefined, checked: erasures.head.revision };
  if (facts) await writeLink(writing, folder, facts, sieved(readChain(shelf, chain), erasures.sieve));
  await shelf.remove(namesBefore(await shelf.list(folder), folder, position));
}

/** Whether any link has an id that has been erased. One that cannot be read may have. */
export async function holdsErased(
  shelf: Shelf,
  links: readonly ChainLink[],
  record: CohortRecord,
  { head, sieve }: Erasures,
): Promise<boolean> {
  try {
    for (const link of links) {
      const suspect = new Set(bucketsErasedSince(head, record.groupType, link.checked));
      if (!sieve || suspect.size === 0) continue;
      for await (const [bucket, ids] of readLink(shelf, link))
        if (suspect.has(bucket) && erasedAmong(ids, sieve).length > 0) return true;
    }
    return false;
  } catch (error) {
    if (error instanceof DamagedEntry || error instanceof MissingEntry) return true;
    throw error;
  }
}

/** Undefined if the next link must be a whole one. */
async function changesSince(
  store: Store,
  chain: readonly ChainLink[],
  { record, erasures, mustBeWhole }: MembersToKeep,
): Promise<Buckets | undefined> {
  const tip = chain.at(-1);
  const changedBytes = sum(chain.slice(1).map(({ bytes }) => bytes));
  if (!tip || mustBeWhole || chain.length >= MOST_LINKS || changedBytes > chain[0]!.bytes * MOST_CHANGES)
    return undefined;
  // History never says that an erased id left, so it cannot say whether one that is unerased is in the vault.
  if ((typeOn(erasures.head, record.groupType)?.unerasedAt ?? 0) > tip.checked) return undefined;
  if (tip.digest === contentDigestOf(record, record.live)) return flipsOf(new Stretch(store, record, []));
  try {
    const stretch = await stretchSince(store, record, tip.version);
    return (stretch.sets.at(-1)?.from.digest ?? '') === tip.digest ? flipsOf(stretch) : undefined;
  } catch (error) {
    if (isError(error, 'HistoryTooShort')) return undefined;
    throw error;
  }
}

async function* flipsOf(stretch: Stretch): Buckets {
  for await (const [bucket, change] of stretch.netChanges(stretch.buckets))
    yield [bucket, packIds(contentFlipsOf(change))];
}

/** If the version is replaced and unlinked meanwhile, the rest comes from the new one, with the changes undone. */
async function* readContent(store: Store, first: CohortRecord): Buckets {
  let [record, done] = [first, 0];
  let undoing: Stretch | undefined;
  while (done < BUCKET_COUNT) {
    const version = contentOf(record, record.live);
    const wanted = BUCKETS.slice(done).map((bucket) => ({ version, bucket }));
    try {
      for await (const ids of readBuckets(store, wanted, DEFAULT_SETTINGS.scanCount)) {
        const bucket = done++;
        yield [bucket, undoing ? flipIds(ids, packIds(await undoing.contentFlips(bucket))) : ids];
      }
    } catch (error) {
      const newer = error instanceof DamagedVersion && (await readRecord(store, first.cohort)).record;
      if (!newer || !newer.live || newer.live === record.live) throw error;
      record = newer;
      undoing = await stretchSince(store, record, first.lastModified);
    }
  }
}

async function* sieved(buckets: Buckets, sieve: IdSieve | undefined): Buckets {
  for await (const [bucket, ids] of buckets)
    yield [bucket, sieve ? flipIds(ids, packIds(new Set(erasedAmong(ids, sieve)))) : ids];
}
