// Working out a bucket's members after edits and pins.
//
// A cohort's *content* is what its exports and pushed changes say. Its members are the content, plus the ids
// pinned in, minus those pinned out. A version stores its members and its *overrides*, the ids on which the two
// disagree. So the content is the members with every override flipped.

import { writeLength } from './block.js';
import { type BucketDiff, diffIds, distinctIds, forEachId, NO_IDS, type PackedIds } from './diff.js';
import { type IdSieve, isErased } from './erased-ids.js';

const MOST_LENGTH_BYTES = 2;

/** What happens to an id in the content. */
export type Edit = 'add' | 'remove' | 'flip';

export interface StoredBucket {
  readonly members: PackedIds;
  readonly overrides: PackedIds;
}

export interface RevisedBucket {
  /** The members that nothing here concerns. */
  readonly untouched: PackedIds;
  /** The other members. */
  readonly members: string[];
  readonly overrides: string[];
  /** By how many ids the members have grown. */
  readonly sizeGain: number;
  /** By how much the members' lead over the content, in ids, has grown. */
  readonly surplusGain: number;
  /** An erasure does not count as a change of content: no rollback undoes it. */
  readonly changesContent: boolean;
  readonly changesBucket: boolean;
}

/** What one input does to a bucket. Each kind wins over those before it. */
export interface BucketRevision {
  /** The bucket's whole content, with no repeats, in place of what it had. */
  readonly content?: PackedIds | undefined;
  readonly edits?: ReadonlyMap<string, Edit> | undefined;
  /** All ids whose membership it decides whatever the content says, and whether each is a member. */
  readonly pins?: ReadonlyMap<string, boolean> | undefined;
  /** `pins` covers only the edited ids, as the version holds every pin already. So its overrides stay. */
  readonly keepsOverrides?: boolean | undefined;
  /** Ids that may be stored nowhere. */
  readonly erased?: IdSieve | undefined;
}

/** Where two revisions say the same kind of thing of one id, the later counts. */
export function reviseBucket(stored: StoredBucket, revisions: readonly BucketRevision[]): RevisedBucket {
  const content = revisions.findLast((revision) => revision.content)?.content;
  return content ? replaceContent(stored, content, revisions) : editBucket(stored, revisions);
}

/** Revises the new content as if it had been stored without overrides, and compares the outcome with what was. */
function replaceContent(
  stored: StoredBucket,
  content: PackedIds,
  revisions: readonly BucketRevision[],
): RevisedBucket {
  const revised = revisions.some(({ edits, pins, erased }) => edits?.size || pins?.size || erased)
    ? editBucket({ members: content, overrides: NO_IDS }, revisions)
    : { untouched: content, members: [], overrides: [], surplusGain: 0 };
  const members = membersOf(revised);
  const overrides = packIds(revised.overrides);
  const changed = diffIds(stored.members, members);
  const overridden = diffIds(stored.overrides, overrides);
  const pinnedOut = overridden.before && diffIds(stored.overrides, stored.members).removed.length;
  // The content has changed where either the members or the overrides have, and not both.
  const [ofMembers, ofOverrides] = [differingIn(changed), differingIn(overridden)];
  const ofContent = flipIds(ofMembers, ofOverrides);
  const erased = new Set(
    revisions.flatMap(({ erased: sieve }) => (sieve ? erasedAmong(ofContent, sieve) : [])),
  );
  return {
    ...revised,
    sizeGain: members.count - changed.before,
    surplusGain: revised.surplusGain - (overridden.before - 2 * pinnedOut),
    changesContent: ofContent.count > erased.size,
    changesBucket: ofMembers.count + ofOverrides.count > 0,
  };
}

function editBucket(stored: StoredBucket, revisions: readonly BucketRevision[]): RevisedBucket {
  const edits = merged(revisions.flatMap((revision) => revision.edits ?? []));
  const pins = merged(revisions.flatMap((revision) => revision.pins ?? []));
  const sieves = revisions.flatMap((revision) => revision.erased ?? []);
  const keepsOverrides = revisions.some((revision) => revision.keepsOverrides);
  const wasOverridden = new Set(distinctIds(stored.overrides).toTexts());
  const toErase = sieves.flatMap((sieve) => erasedAmong(stored.members, sieve));
  const concerned = new Set([...wasOverridden, ...edits.keys(), ...pins.keys(), ...toErase]);
  const { added: others, removed: absent } = diffIds(packIds(concerned), stored.members);
  const untouched = { parts: [others.pack()], count: others.length };
  const wasAbsent = new Set(absent.toTexts());

  const revised = { untouched, members: [] as string[], overrides: [] as string[], surplusGain: 0 };
  let [changesContent, changesBucket] = [false, false];
  for (const id of concerned) {
    const wasMember = !wasAbsent.has(id);
    const wasHeld = wasMember !== wasOverridden.has(id);
    const mayStay = !sieves.some((sieve) => isErased(sieve, id));
    const isHeld = mayStay && afterEdit(wasHeld, edits.get(id));
    const isMember = mayStay && (pins.get(id) ?? (keepsOverrides && !edits.has(id) ? wasMember : isHeld));
    if (isMember) revised.members.push(id);
    if (isMember !== isHeld) revised.overrides.push(id);
    revised.surplusGain += Number(isMember) - Number(isHeld) - (Number(wasMember) - Number(wasHeld));
    changesContent ||= mayStay && isHeld !== wasHeld;
    changesBucket ||= isMember !== wasMember || isHeld !== wasHeld;
  }
  const sizeGain = revised.members.length - (concerned.size - wasAbsent.size);
  return { ...revised, sizeGain, changesContent, changesBucket };
}

export function membersOf({ untouched, members }: Pick<RevisedBucket, 'untouched' | 'members'>): PackedIds {
  return { parts: [...untouched.parts, ...packIds(members).parts], count: untouched.count + members.length };
}

export function erasedAmong(ids: PackedIds, { has }: IdSieve): string[] {
  const found: string[] = [];
  forEachId(ids, (bytes, start, end) => {
    if (has(bytes, start, end)) found.push(bytes.toString('utf8', start, end));
  });
  return found;
}

/** The ids that are in just one of the two. */
export function flipIds(ids: PackedIds, flips: PackedIds): PackedIds {
  if (flips.count === 0) return ids;
  return differingIn(diffIds(flips, ids));
}

function differingIn({ added, removed }: BucketDiff): PackedIds {
  return { parts: [added.pack(), removed.pack()], count: added.length + removed.length };
}

export function packIds(ids: Iterable<string>): PackedIds {
  const texts = [...ids];
  // One call into the encoder is much cheaper than one for each id.
  const joined = texts.join('');
  const encoded = Buffer.from(joined);
  const isAscii = encoded.length === joined.length;
  const packed = Buffer.allocUnsafe(encoded.length + MOST_LENGTH_BYTES * texts.length);
  let [from, at] = [0, 0];
  for (const id of texts) {
    const end = from + (isAscii ? id.length : Buffer.byteLength(id));
    at = writeLength(packed, at, end - from);
    while (from < end) packed[at++] = encoded[from++]!;
  }
  return { parts: [packed.subarray(0, at)], count: texts.length };
}

function afterEdit(held: boolean, edit: Edit | undefined): boolean {
  if (edit === undefined) return held;
  return edit === 'flip' ? !held : edit === 'add';
}

function merged<Value>(maps: readonly ReadonlyMap<string, Value>[]): ReadonlyMap<string, Value> {
  return maps.length === 1 ? maps[0]! : new Map(maps.flatMap((map) => [...map]));
}
