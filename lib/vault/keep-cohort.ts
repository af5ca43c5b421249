// Copying to the vault what it lacks of one cohort.

import { isErased } from '../blocks/erased-ids.js';
import { CohortSyncError, isError, quoted } from '../contract/errors.js';
import { essenceOf } from '../core/essence.js';
import { isProvisional } from '../core/invariants.js';
import type { CohortRecord } from '../core/record.js';
import { versionOf } from '../core/record.js';
import type { Erasures } from '../erasure/list.js';
import { readErasures, readListHead } from '../erasure/list.js';
import type { ListHead } from '../erasure/list-head.js';
import { typeOn } from '../erasure/list-head.js';
import type { PinsReading } from '../pins/rules.js';
import { readPinState, readPins } from '../pins/store.js';
import type { DeliveryCopy } from '../pushes/inbox/copies.js';
import { walkDeliveries } from '../pushes/inbox/copies.js';
import { inboxPart } from '../pushes/rules.js';
import { newestOf, readEachCopy } from '../schemes/copies.js';
import { readRecord } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { keepActivity, lacksActivity } from './kinds/activity.js';
import { linksIn } from './kinds/chain.js';
import type { KeptCohort, KeptEssence } from './kinds/cohort.js';
import {
  essenceFolder,
  hasEssence,
  hasLostKeys,
  isOfThisLife,
  keptOf,
  lineageOf,
  pinsFolder,
} from './kinds/cohort.js';
import { factsOf, holdsErased, keepMembers, membersFolder, sieveChain } from './kinds/members.js';
import type { KeptDelivery } from './kinds/pushes.js';
import {
  deliveriesIn,
  deliveryKeyOf,
  keepPages,
  pagesLacking,
  purgePages,
  pushesFolder,
} from './kinds/pushes.js';
import { cohortFolder, isPartial } from './layout.js';
import { LostKeys } from './seals.js';
import { MissingEntry } from './shelf/shelf.js';
import type { Own } from './situation.js';
import { Writing } from './writing.js';

/** A steady stream of pushes is kept push by push, and folded into the content only when so many have come. */
const MOST_APPLIED_PUSHES = 500;
const MOST_TRIES = 5;

interface CohortState {
  readonly record: CohortRecord;
  readonly erasures: Erasures;
  readonly pins: PinsReading;
  /** Those that the kept content does not hold, or may still need. */
  readonly deliveries: readonly DeliveryCopy[];
}

interface Work {
  readonly purge: boolean;
  readonly members: boolean;
  readonly pins: boolean;
  readonly pages: readonly (readonly [copy: DeliveryCopy, page: number])[];
  readonly essence: boolean;
  readonly unneeded: readonly string[];
}

/**
 * `eager` also keeps content that the kept pushes would give again. A decision needs that: after a pause, say, a
 * restore could not tell the pushes that were applied from those that wait. An erasure after the revision
 * `searchesAfter` has the entries searched for its ids, even if they have been before.
 */
export async function keepCohort(
  store: Store,
  own: Own,
  cohort: string,
  { eager, searchesAfter = Number.POSITIVE_INFINITY }: { eager: boolean; searchesAfter?: number | undefined },
): Promise<void> {
  const { shelf } = own.vault;
  let suspectsErased = false;
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const kept = keptOf(await shelf.list(cohortFolder(cohort)), cohort);
    if (await hasLostKeys(store, cohort, kept)) throw new LostKeys();
    const glance = await readState(store, cohort, kept);
    if (glance && tries === 0) suspectsErased = erasedAt(glance.erasures.head, glance.record) > searchesAfter;
    const wish = { eager, suspectsErased, keepsAllMembers: own.seals.sealed.keepsAllMembers };
    const lacksLog = await lacksActivity(store, cohort, kept.names);
    if (!glance || !(lacksLog || isAny(workFor(glance, kept, wish)))) return;

    const writing = await Writing.begin(store, own);
    const state = await readState(store, cohort, kept);
    if (!state) return;
    if (lacksLog) await keepActivity(writing, cohort, kept.names);
    const lasts = await write(writing, state, kept, workFor(state, kept, wish)).catch((error: unknown) => {
      // The cohort has moved on, or another writer has.
      if (error instanceof MissingEntry || isError(error, 'HistoryTooShort')) return false;
      throw error;
    });
    // An erasure that came meanwhile may have searched the vault before these writes reached it.
    suspectsErased =
      erasedAt(await readListHead(store), state.record) > erasedAt(state.erasures.head, state.record);
    if (lasts && !suspectsErased) return;
  }
  throw new CohortSyncError(
    'RedisUnavailable',
    `Cohort ${quoted(cohort)} keeps changing while it is being kept. Try again.`,
  );
}

/** Keeps one page that has just been stored, without listing the others. */
export async function keepPush(
  store: Store,
  own: Own,
  cohort: string,
  ids: readonly string[],
  page: number,
): Promise<void> {
  const kept = keptOf(await own.vault.shelf.list(essenceFolder(cohort)), cohort);
  if (await hasLostKeys(store, cohort, kept)) throw new LostKeys();
  const writing = await Writing.begin(store, own);
  const { record } = await readRecord(store, cohort);
  const copies: DeliveryCopy[] = [];
  for await (const copy of walkDeliveries(store, cohort)) {
    if (ids.includes(copy.id)) copies.push(copy);
    if (copies.length === ids.length || (copy.entry && copy.id === ids[0])) break;
  }
  const erasures = record && (await readErasures(store, record.groupType));
  const isAlone = ids.length === 1 && copies.length === 1;
  if (
    record &&
    erasures &&
    isAlone &&
    (await keepPages(writing, record, [[copies[0]!, page]], erasures.sieve))
  ) {
    if (!hasEssence(record, kept)) await keepEssence(writing, record, kept.essence?.cleanAt ?? 0);
    const { sieve, head } = await readErasures(store, record.groupType);
    if (!sieve || head.revision === erasures.head.revision) return;
    await purgePages(
      writing.shelf,
      deliveriesIn(await writing.shelf.list(pushesFolder(cohort)), cohort),
      sieve,
    );
    return;
  }
  await keepCohort(store, own, cohort, { eager: copies.length === 0 });
}

async function readState(store: Store, cohort: string, kept: KeptCohort): Promise<CohortState | undefined> {
  const { record } = await readRecord(store, cohort);
  if (!record || isProvisional(record)) return undefined;
  const [erasures, pins] = await Promise.all([
    readErasures(store, record.groupType),
    readPinState(store, record),
  ]);
  const deliveries: DeliveryCopy[] = [];
  let neededAfter = kept.chain.at(-1)?.applied ?? 0;
  const applied = inboxPart.of(record)?.applied ?? 0;
  for await (const copy of inboxPart.of(record) ? walkDeliveries(store, cohort) : []) {
    if (copy.entry && copy.entry.stamp <= neededAfter) break;
    // A list that is yet to be loaded has the changes that came after its first page applied on top of it again.
    if (copy.note?.isList) neededAfter = Math.min(neededAfter, copy.note.openedAt);
    if (copy.entry && copy.openedAt > 0 && copy.entry.stamp > applied)
      neededAfter = Math.min(neededAfter, copy.openedAt);
    deliveries.push(copy);
  }
  return { record, erasures, pins, deliveries };
}

function workFor(
  { record, erasures, pins, deliveries }: CohortState,
  kept: KeptCohort,
  { eager, suspectsErased, keepsAllMembers }: Record<'eager' | 'suspectsErased' | 'keepsAllMembers', boolean>,
): Work {
  const { cohort } = record;
  const tip = kept.chain.at(-1);
  const purge = suspectsErased || erasedAt(erasures.head, record) > (kept.essence?.cleanAt ?? 0);
  const applied = inboxPart.of(record)?.applied ?? 0;

  const facts =
    hasKeepableMembers(record) && (keepsAllMembers || inboxPart.of(record)) && factsOf(record, erasures);
  const isOutOfDate = !tip || tip.version < (record.lastWhole?.version ?? 0);
  const isEdited = facts && (facts.digest !== tip?.digest || facts.applied !== tip.applied);
  const manyApplied =
    deliveries.filter(({ entry }) => entry && entry.stamp <= applied).length >= MOST_APPLIED_PUSHES;
  const members = Boolean(facts && (isOutOfDate || (isEdited && (eager || manyApplied))));

  const known = new Map(kept.deliveries.map((delivery) => [delivery.key, delivery]));
  const needed = new Set(deliveries.map(deliveryKeyOf));
  const isDone = ({ key, since, stamp }: KeptDelivery): boolean =>
    !isOfThisLife(record, since) || (!needed.has(key) && stamp <= (tip?.applied ?? 0));
  const isEmptied = record.lastWhole?.isEmpty && !record.live && !record.lost;
  const hasOldPins = kept.pins && !isOfThisLife(record, kept.pins.since);
  return {
    purge,
    members,
    pins:
      record.holdsIdsSince !== undefined &&
      pins.revision > 0 &&
      (purge || hasOldPins || pins.revision > (kept.pins?.revision ?? 0)),
    pages: deliveries.flatMap((copy) =>
      pagesLacking(copy, known.get(deliveryKeyOf(copy))).map((page) => [copy, page] as const),
    ),
    essence: purge || !hasEssence(record, kept),
    unneeded: [
      ...kept.deliveries.filter(isDone).flatMap(({ names }) => names),
      ...kept.names.filter((name) => isEmptied && name.startsWith(membersFolder(cohort))),
      ...kept.names.filter((name) => hasOldPins && name.startsWith(pinsFolder(cohort))),
    ],
  };
}

/** The essence comes last but for removals, as it says that the rest is there and is free of erased ids. */
async function write(writing: Writing, state: CohortState, kept: KeptCohort, work: Work): Promise<boolean> {
  const { store, shelf } = writing;
  const { record, erasures } = state;
  const { cohort, holdsIdsSince } = record;
  const { sieve } = erasures;
  const links = linksIn(kept.names, membersFolder(cohort)).filter(
    ({ names }) => !work.unneeded.includes(names[0]!),
  );
  const mustBeWhole = work.purge && (await holdsErased(shelf, links, record, erasures));
  if (mustBeWhole && !hasKeepableMembers(record)) await sieveChain(writing, cohort, kept.chain, erasures);
  else if (work.members || mustBeWhole) {
    if (!(await keepMembers(writing, kept.names, { record, erasures, mustBeWhole }))) return false;
  }
  // Content that has just been kept holds the pushes that Redis no longer has.
  const applied = work.members || mustBeWhole ? (inboxPart.of(record)?.applied ?? 0) : 0;
  const pages = work.pages.filter(([{ entry }]) => !entry || entry.stamp > applied);
  await keepPages(writing, record, pages, sieve);

  if (work.pins) {
    const pins = (await readPins(store, cohort)).pins.filter(({ id }) => !sieve || !isErased(sieve, id));
    await writing.replace(pinsFolder(cohort), [holdsIdsSince!, state.pins.revision], pins);
  }
  if (work.purge) {
    if (sieve)
      await purgePages(
        shelf,
        kept.deliveries.filter(({ names }) => !work.unneeded.includes(names[0]!)),
        sieve,
      );
    const finished = new Set(linksIn(kept.names, membersFolder(cohort)).flatMap(({ names }) => names));
    const isLeftOver = (name: string): boolean =>
      isPartial(name) || (name.startsWith(membersFolder(cohort)) && !finished.has(name));
    await shelf.remove([...kept.names.filter(isLeftOver), ...work.unneeded]);
  }
  if (work.essence)
    await keepEssence(writing, record, work.purge ? erasures.head.revision : (kept.essence?.cleanAt ?? 0));
  await writing.remove(work.unneeded);
  // New content may have made pushes unneeded, which the next try removes.
  return !(work.members && kept.deliveries.some(({ stamp }) => stamp > 0 && stamp <= applied));
}

async function keepEssence(writing: Writing, record: CohortRecord, cleanAt: number): Promise<void> {
  const { cohort, decidedAt = 0, lastModified, lastChecked, newest } = record;
  const kept: KeptEssence = {
    cohort,
    lineage: lineageOf(record),
    decidedAt,
    essence: essenceOf(record),
    typeScheme: newestOf(await Promise.all(readEachCopy(writing.store, record.groupType))),
    isPushed: inboxPart.of(record) !== undefined,
    lastModified,
    lastChecked,
    newest,
  };
  await writing.replace(essenceFolder(cohort), [kept.lineage, decidedAt, cleanAt], kept);
}

function hasKeepableMembers(record: CohortRecord): boolean {
  return record.live !== undefined && !record.lost && !versionOf(record, record.live)!.damaged;
}

function isAny({ purge, members, pins, pages, essence, unneeded }: Work): boolean {
  return purge || members || pins || essence || pages.length + unneeded.length > 0;
}

function erasedAt(head: ListHead, { groupType }: CohortRecord): number {
  return typeOn(head, groupType)?.erasedAt ?? 0;
}
