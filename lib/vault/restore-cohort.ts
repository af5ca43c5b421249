// Giving one cohort back what Redis lacks of it. Its decisions come back here, and a reconcile then loads its members.

import type { Damage } from '../contract/damage.js';
import { HANDED_BACK } from '../contract/layout.js';
import { resolveSettings } from '../contract/settings.js';
import { noteDamage } from '../core/damage.js';
import { definedSettings } from '../core/definition.js';
import { hasStoredIds, mayHaveMembers } from '../core/group-type.js';
import { releaseLease } from '../core/leases.js';
import { dropMove } from '../core/moves.js';
import type { CohortRecord, Draft } from '../core/record.js';
import { newRecord, versionOf } from '../core/record.js';
import { rejectionOf } from '../core/rejections.js';
import { removeExpiredPins } from '../expiry/expire.js';
import { scheduleLook } from '../expiry/timetable.js';
import type { Pin } from '../pins/schema.js';
import { readPinState, readPins, restorePins } from '../pins/store.js';
import { inboxPart, resetInbox } from '../pushes/rules.js';
import { command } from '../redis/commands.js';
import { restoreScheme } from '../schemes/copies.js';
import { isVersionWhole } from '../store/buckets.js';
import { firstRecord, lookForLosses } from '../store/losses.js';
import { readRecord, updateRecord } from '../store/record-store.js';
import { isRegistered, registration } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { boardKey } from './board.js';
import type { ChainLink } from './kinds/chain.js';
import type { KeptCohort, KeptEssence } from './kinds/cohort.js';
import { isOfThisLife, keptOf, lineageOf, vaultPart } from './kinds/cohort.js';
import { isInRedis, restoreInbox } from './kinds/pushes.js';
import { isPartial } from './layout.js';
import type { Shelf } from './shelf/shelf.js';
import { readJson } from './shelf/shelf.js';

export interface RestoreSource {
  readonly shelf: Shelf;
  /** Its location, unless it is the prefix's own vault. */
  readonly from: string | undefined;
  /** Redis lacked some of its erasures, so any index may have erased ids. */
  readonly lackedErasures: boolean;
}

/** What was found of a cohort in Redis, before anything was written. */
interface Found {
  readonly record: CohortRecord | undefined;
  /** Its index cannot be trusted, and why. */
  readonly loss: Damage | undefined;
  readonly isLiveWhole: boolean;
}

/** `names` are those in one cohort's folder. It gives the cohort, if Redis lacked anything of it. */
export async function restoreCohort(
  store: Store,
  source: RestoreSource,
  names: readonly string[],
): Promise<string | undefined> {
  const { shelf } = source;
  const saved = await readEssence(shelf, names);
  if (!saved) return undefined;
  const { cohort, essence, typeScheme } = saved;
  const kept = keptOf(names, cohort);
  const found = await inspect(store, cohort);
  if (typeScheme) await restoreScheme(store, { groupType: essence.groupType, cohort, stored: typeScheme });

  // Pins and pushes are the cohort's only if the essence that results says so.
  const trial = structuredClone(found.record) ?? newRecord(cohort, essence.groupType);
  restoreEssence(trial, saved, found.record === undefined);
  const deliveries = kept.deliveries.filter(({ since }) => isOfThisLife(trial, since));
  const applied = (found.record && inboxPart.of(found.record)?.applied) ?? 0;
  const isInboxWhole =
    found.record?.holdsIdsSince === trial.holdsIdsSince &&
    (await isInRedis(
      store,
      cohort,
      deliveries.filter(({ stamp }) => stamp === 0 || stamp > applied),
    ));
  const plan = planReturn(found, trial, saved, kept);
  const rewritesInbox = (saved.isPushed || deliveries.length > 0) && (plan.isLost || !isInboxWhole);
  if (rewritesInbox) await restoreInbox(store, shelf, cohort, deliveries);
  const gotPins = await restoreKeptPins(store, shelf, trial, kept, found.record);
  const lackedPins = (await removeExpiredPins(store, cohort)) || gotPins;
  await scheduleLook(store, cohort);

  const claimant = {
    cohort,
    groupType: essence.groupType,
    settings: resolveSettings(definedSettings(essence)),
  };
  const { record } = await updateRecord(
    store,
    cohort,
    (current: Draft, now) => {
      restoreEssence(current, saved, found.record === undefined);
      if (found.loss) noteDamage(current, found.loss);
      if (rewritesInbox) resetInbox(current, plan.isLost ? (plan.tip?.applied ?? 0) : applied);
      beginReturn(current, now, plan, saved);
      if (!plan.isLost && current.live && (lackedPins || rewritesInbox || source.lackedErasures))
        current.returning = 'decisions';
      vaultPart.set(current, { lineage: saved.lineage, from: source.from, applied: plan.tip?.applied });
    },
    (now) => firstRecord(store, claimant, now),
  );
  const wasListed = await isRegistered(store, cohort);
  await store.redis.send([registration(store, cohort), command('sadd', boardKey(store, 'restored'), cohort)]);
  const lacked =
    !wasListed ||
    lackedPins ||
    rewritesInbox ||
    record.returning ||
    record.decidedAt !== found.record?.decidedAt;
  return lacked || !found.record ? cohort : undefined;
}

/** For a Redis that may not be the vault's: whoever is pinned out stays out. */
export async function restoreOutPins(store: Store, shelf: Shelf, names: readonly string[]): Promise<void> {
  const saved = await readEssence(shelf, names);
  const kept = saved && keptOf(names, saved.cohort).pins;
  if (!saved || !kept) return;
  const { cohort, essence } = saved;
  const { record } = await readRecord(store, cohort);
  if (record && record.groupType !== essence.groupType) return;
  const own = new Set((await readPins(store, cohort)).pins.map(({ id }) => id));
  const pins = (await readJson<Pin[]>(shelf, kept.name)).filter(
    ({ id, pin }) => pin === 'out' && !own.has(id),
  );
  await restorePins(store, cohort, { pins, removed: [], floor: 0 });
  if (pins.length > 0) await store.redis.call(command('sadd', boardKey(store, 'restored'), cohort));
}

async function readEssence(shelf: Shelf, names: readonly string[]): Promise<KeptEssence | undefined> {
  const name = names.findLast((each) => each.includes('/essence/') && !isPartial(each));
  return name === undefined ? undefined : readJson<KeptEssence>(shelf, name);
}

async function inspect(store: Store, cohort: string): Promise<Found> {
  const { record } = await readRecord(store, cohort);
  if (!record) return { record, loss: undefined, isLiveWhole: false };
  const { live } = record;
  const isLiveWhole =
    live !== undefined && !versionOf(record, live)!.damaged && (await isVersionWhole(store, record, live));
  return { record, loss: (await lookForLosses(store, [record])).get(cohort), isLiveWhole };
}

/** The newer essence counts. A record that was begun anew after the loss adds its decisions to the vault's. */
function restoreEssence(
  record: Draft,
  { essence, lineage, decidedAt = 0, newest }: KeptEssence,
  isNew: boolean,
): void {
  const isSameCohort = lineageOf(record) === lineage;
  const isOlder = (record.decidedAt ?? 0) < decidedAt;
  if (isSameCohort && !isOlder) return;
  const { definition, paused, rejected, holdsIdsSince, groupType, idScheme, layout, lastWhole } = essence;
  const hasOwnIds = !isNew && !isSameCohort && hasStoredIds(record);
  if (hasOwnIds) {
    record.paused ??= paused;
    if (definition?.listed && !record.definition?.listed) record.definition = definition;
    if (record.groupType === groupType) record.holdsIdsSince = holdsIdsSince ?? record.holdsIdsSince;
    record.rejected = [...rejected.filter(({ digest }) => !rejectionOf(record, digest)), ...record.rejected];
  } else {
    // Entries of another group type than the vault's can only be found by a rebuild.
    if (record.groupType !== groupType && mayHaveMembers(record)) noteDamage(record, 'record-behind');
    const own = isSameCohort ? undefined : record.paused;
    Object.assign(record, {
      definition,
      paused: paused ?? own,
      rejected,
      holdsIdsSince,
      groupType,
      idScheme,
      lastWhole,
    });
    record.layout = layout ?? record.layout;
    // So that an execution from before the loss, if it is redriven, finds that it is over.
    if (!record.lease) record.newest = newest;
  }
  record.decidedAt = Math.max(record.decidedAt ?? 0, decidedAt);
}

interface ReturnPlan {
  readonly isLost: boolean;
  readonly returning: CohortRecord['returning'];
  readonly tip: ChainLink | undefined;
}

/** `restored` is the record with its essence back. */
function planReturn(
  found: Found,
  restored: CohortRecord,
  saved: KeptEssence,
  { chain }: KeptCohort,
): ReturnPlan {
  const { record, loss, isLiveWhole } = found;
  const tip = chain.at(-1);
  const isSameCohort = record && lineageOf(record) === saved.lineage;
  // A sync that came after the loss knew nothing of the pushes, and of the rollback or delete that paused it.
  const isOverruled = !isSameCohort && (saved.essence.paused !== undefined || saved.isPushed);
  const lastWhole = isOverruled ? saved.essence.lastWhole : restored.lastWhole;
  const newest = Math.max(lastWhole?.version ?? 0, tip?.version ?? 0);
  const isEmpty = (lastWhole?.isEmpty ?? !lastWhole) && !(tip && tip.version >= (lastWhole?.version ?? 0));
  const isUpToDate =
    !isOverruled &&
    record !== undefined &&
    !record.lost &&
    Math.max(record.lastModified ?? 0, record.lastWhole?.version ?? 0) >= newest;

  if (isUpToDate && (isLiveWhole || !record.live)) {
    const needsRebuild = (loss ?? record.damage) && record.live && !record.move;
    return {
      isLost: false,
      returning: record.returning ?? (needsRebuild ? 'live' : undefined),
      tip: undefined,
    };
  }
  if (restored.paused?.reason === HANDED_BACK) return { isLost: false, returning: undefined, tip: undefined };
  if (isEmpty) return { isLost: true, returning: 'nothing', tip: undefined };
  // Content from before the newest load would be a guess.
  const hasNewest = tip && tip.version >= (lastWhole?.version ?? 0);
  return hasNewest
    ? { isLost: true, returning: 'content', tip }
    : { isLost: true, returning: undefined, tip: undefined };
}

function beginReturn(
  record: Draft,
  now: number,
  { isLost, returning }: ReturnPlan,
  saved: KeptEssence,
): void {
  record.returning = returning;
  if (!isLost) return;
  if (record.move) dropMove(record);
  releaseLease(record, now);
  record.previous = record.held = record.hold = undefined;
  if (!record.live) {
    record.lastModified = Math.max(record.lastModified ?? 0, saved.lastModified ?? 0) || undefined;
    record.lastChecked ??= saved.lastChecked;
  }
  // A cohort that had no members, and has none in the index, is as it was.
  if (returning === 'nothing' && !mayHaveMembers(record)) record.returning = undefined;
  else record.lost = true;
}

/** Says whether Redis lacked any. Its own pins stay if they are the newer ones. */
async function restoreKeptPins(
  store: Store,
  shelf: Shelf,
  restored: CohortRecord,
  { pins: kept }: KeptCohort,
  found: CohortRecord | undefined,
): Promise<boolean> {
  const { cohort } = restored;
  const { revision } = await readPinState(store, { cohort });
  const entry = kept && isOfThisLife(restored, kept.since) ? kept : undefined;
  // Pins that the vault's essence knows nothing of are from before a delete, unless they are newer than that.
  const floor =
    entry?.revision ?? (found?.holdsIdsSince === restored.holdsIdsSince ? 0 : (restored.decidedAt ?? 0));
  if (revision === floor || (!entry && (revision === 0 || revision > floor))) return false;

  const wanted = entry ? await readJson<Pin[]>(shelf, entry.name) : [];
  const own = new Set((await readPins(store, cohort)).pins.map(({ id }) => id));
  if (revision > floor) {
    const lacking = wanted.filter(({ id }) => !own.has(id));
    await restorePins(store, cohort, { pins: lacking, removed: [], floor });
    return lacking.length > 0;
  }
  for (const { id } of wanted) own.delete(id);
  await restorePins(store, cohort, { pins: wanted, removed: [...own], floor });
  return true;
}
