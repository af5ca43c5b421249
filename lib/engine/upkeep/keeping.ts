// A keeper's work, and `restore`.

import { mapAtOnce } from '../../contract/at-once.js';
import { inBatches } from '../../contract/batches.js';
import { CohortSyncError, isError } from '../../contract/errors.js';
import { counted } from '../../contract/figures.js';
import type { KeepPass, Restoration, RestoreRequest } from '../../contract/vault.js';
import { reclaimLapsedLease } from '../../core/leases.js';
import type { WorkContext } from '../../feature/work.js';
import { command } from '../../redis/commands.js';
import { readRecord } from '../../store/record-reading.js';
import type { RecordReading } from '../../store/record-store.js';
import { readRecords, updateRecord } from '../../store/record-store.js';
import { cohortsIn, inCohortBatches, listCohorts } from '../../store/registry.js';
import type { Store } from '../../store/store.js';
import { boardKey, readNotes, readTickets, writeNotes } from '../../vault/board.js';
import { hasDecisions, passGate, requireDecisions } from '../../vault/gate.js';
import { keepTickets, sweepCohort } from '../../vault/keep.js';
import { activityFolder, keepPrefixActivity } from '../../vault/kinds/activity.js';
import { keepList } from '../../vault/kinds/erased.js';
import { cohortFolder, ERASED, isPartial } from '../../vault/layout.js';
import { noteRestoration, restoreFrom, sealWith, withLock } from '../../vault/restore.js';
import { LostKeys, writeSeals } from '../../vault/seals.js';
import type { Shelf } from '../../vault/shelf/shelf.js';
import { DamagedEntry, MissingEntry, readChecked } from '../../vault/shelf/shelf.js';
import type { Own, Situation } from '../../vault/situation.js';
import { describeVault, openVault, readSituation } from '../../vault/situation.js';
import { readInputs } from '../inputs.js';
import { hasAbandonedEdits } from './rules.js';

const SWEEP_EVERY_MS = 15 * 60_000;
const CHECK_EVERY_MS = 24 * 3_600_000;
const JUST_RESTORED_MS = 3_600_000;
const COHORTS_AT_ONCE = 4;

/** One invocation's share of all that a keeper does. A process that has no vault does nothing. */
export async function keepAndRestore(input: KeepPass, context: WorkContext): Promise<KeepPass> {
  const pass = { ...input, more: false };
  let situation = await requireDecisions(context);
  const { store } = context;
  if (
    situation?.kind === 'none' &&
    (input.starts || (input.sweep && (await hasDecisions(store, await listCohorts(store)))))
  )
    situation = await passGate(context, { starts: true });
  if (situation?.kind === 'unreachable' && situation.seals) throw situation.error;
  if (situation?.kind === 'stranger') return { ...pass, restart: await listDue(context.store) };
  if (situation?.kind !== 'own') return pass;
  // Members come back before anything is kept, which can take long.
  const restart = await listDue(context.store);
  if (input.onlyRestores || (restart.length > 0 && !input.sweep)) return { ...pass, restart };
  await notingFailure(context, async () => {
    await keepTickets(context, situation, 'all');
    pass.more = !(await sweepIfDue(pass, context, situation));
  });
  return { ...pass, restart: pass.more ? [] : await listDue(context.store) };
}

/** One look of a keeper that stays. While nothing waits and no sweep is due, it does not touch the vault. */
export async function keepWaiting(
  context: WorkContext,
  which: 'awaited' | 'unawaited' | 'all',
): Promise<void> {
  const { store } = context;
  const sweeps = which === 'unawaited' && isOver((await readNotes(store)).sweptAt, SWEEP_EVERY_MS);
  if (!sweeps && (await readTickets(store, which)).length === 0) return;
  const situation = await readSituation(store, store.location.vault!);
  if (situation.kind !== 'own') return;
  await notingFailure(context, async () => {
    await keepTickets(context, situation, which);
    if (sweeps) await sweepIfDue({ restart: [] }, context, situation);
  });
}

/** The clock may have stepped either way. */
function isOver(since: number | undefined, everyMs: number): boolean {
  return Math.abs(Date.now() - (since ?? 0)) > everyMs;
}

/** Tells `status` of a keeper's failure, and restores Redis if that is what it shows. */
async function notingFailure(context: WorkContext, work: () => Promise<void>): Promise<void> {
  const { store } = context;
  try {
    await work();
    if ((await readNotes(store)).failure) await writeNotes(store, { failure: undefined });
  } catch (error) {
    if (error instanceof LostKeys) await passGate(context, { hasLostKeys: true });
    else if (isError(error, 'VaultUnavailable')) await writeNotes(store, { failure: error.message });
    if (!(error instanceof LostKeys)) throw error;
  }
}

/** Compares every cohort with the vault, for what a killed process has left unkept. Returns false if time ran short. */
async function sweepIfDue(
  pass: KeepPass,
  { store, log, signal, timeIsShort }: WorkContext,
  own: Own,
): Promise<boolean> {
  const { sweptAt, checkedAt } = await readNotes(store);
  pass.check ??= store.location.vault?.keeper !== undefined && isOver(checkedAt, CHECK_EVERY_MS);
  if (!pass.sweep && !pass.check && pass.after === undefined && !isOver(sweptAt, SWEEP_EVERY_MS)) return true;

  const { shelf } = own.vault;
  const mend = async (folder: string): Promise<void> => {
    const damaged = pass.check ? await findDamaged(shelf, folder) : [];
    if (damaged.length > 0)
      log.warn(
        `${counted(damaged.length, 'entry', 'entries')} of the vault failed their check, and are written afresh from Redis.`,
      );
    await shelf.remove(damaged);
  };
  if (pass.check && pass.after === undefined) await shelf.assertErasable();
  if (pass.after === undefined) for (const folder of [ERASED, activityFolder()]) await mend(folder);
  await keepList(store, own);
  await keepPrefixActivity(store, own);
  // A write that was under way during an erasure may have landed since, and its process have been killed.
  const searchesAfter = pass.check ? 0 : Math.max(0, (sweptAt ?? 0) - SWEEP_EVERY_MS);
  const cohorts = (await listCohorts(store)).filter((cohort) => cohort > (pass.after ?? ''));
  for (const batch of inBatches(cohorts, COHORTS_AT_ONCE)) {
    signal.throwIfAborted();
    await mapAtOnce(batch, COHORTS_AT_ONCE, async (cohort) => {
      await mend(cohortFolder(cohort));
      await sweepCohort(store, own, cohort, searchesAfter);
    });
    pass.after = batch.at(-1);
    if (timeIsShort()) return false;
  }
  await writeNotes(store, { sweptAt: Date.now(), ...(pass.check && { checkedAt: Date.now() }) });
  return true;
}

/** Whether the cohort has its members, or is getting them, from a restore within the last hour. */
export async function isJustRestored(context: WorkContext, cohort: string): Promise<boolean> {
  await requireDecisions(context, cohort);
  const [{ lastRestore }, { record }] = await Promise.all([
    readNotes(context.store),
    readRecord(context.store, cohort),
  ]);
  const restoredAt = Date.parse(lastRestore?.time ?? '');
  const hasMembers = record?.returning === 'content' || (record?.live !== undefined && !record.lost);
  return (
    hasMembers &&
    Date.now() - restoredAt < JUST_RESTORED_MS &&
    (record?.lastChecked ?? restoredAt) < restoredAt
  );
}

/** The cohorts that a restore has left with work to do, and that nobody is working on. */
export async function listDue(store: Store): Promise<string[]> {
  const key = boardKey(store, 'restored');
  const due: string[] = [];
  for (const cohorts of inCohortBatches(await cohortsIn(store, key))) {
    const readings = await readRecords(store, cohorts);
    await mapAtOnce([...cohorts.entries()], COHORTS_AT_ONCE, async ([at, cohort]) => {
      const reading = readings[at]!;
      const found = reading instanceof Error ? undefined : reading.record;
      const tell = found && !found.returning && (await readInputs(store, found));
      const record = tell ? (await updateRecord(store, cohort, tell)).record : found;
      if (record) reclaimLapsedLease(record, (reading as RecordReading).now);
      if (record?.lease || record?.waiters.length) return;
      if (record && hasAbandonedEdits(record)) due.push(cohort);
      else await store.redis.call(command('srem', key, cohort));
    });
  }
  return due.sort();
}

/** Brings back the decisions. The caller then starts a reconcile for each cohort that is due. */
export async function restore(
  { from, acceptLoss }: RestoreRequest,
  context: WorkContext,
): Promise<Restoration & { restart: string[] }> {
  const choice = context.store.location.vault;
  // The prefix's own decisions come before those of a copy.
  if (from !== undefined && from !== choice?.location && !acceptLoss) await requireDecisions(context);
  const restoration = await withLock(context.store, context.signal, async (store) => {
    const situation = choice && (await readSituation(store, choice));
    const other = from === undefined ? undefined : await openVault(from);
    const own = situation && situation.kind !== 'unreachable' ? situation.vault : undefined;
    if (other && other.location !== own?.location) {
      if (!other.identity)
        throw new CohortSyncError('InvalidRequest', `There is no vault at ${other.location}.`);
      const copied = await restoreFrom(store, other, { isOwn: false, acceptLoss });
      await noteRestoration(store, copied, context.count);
      return copied;
    }
    return restoreOwn(store, situation, acceptLoss, context);
  });
  return { ...restoration, restart: await cohortsIn(context.store, boardKey(context.store, 'restored')) };
}

async function restoreOwn(
  store: Store,
  situation: Situation | undefined,
  acceptLoss: boolean | undefined,
  context: WorkContext,
): Promise<Restoration> {
  const choice = store.location.vault;
  const nothing = { vault: choice?.location ?? '', cohorts: 0, erasedIds: 0, problems: [] };
  if (!choice || !situation) {
    if (!acceptLoss)
      throw new CohortSyncError('InvalidRequest', 'Name the vault to restore from, or leave out --no-vault.');
    await writeSeals(store, undefined, 0);
    return nothing;
  }
  if (situation.kind === 'unreachable') throw situation.error;
  const { vault } = situation;
  const seals = 'seals' in situation ? situation.seals : undefined;
  const hasNothing = situation.kind === 'none' || situation.kind === 'gone' || situation.kind === 'elsewhere';
  if (hasNothing && !acceptLoss) {
    const named = seals ? ` The prefix's vault is ${describeVault(seals.sealed)}.` : '';
    throw new CohortSyncError(
      'WrongState',
      `This process has no vault of this prefix at ${vault.location}.${named} Name it, or if it is gone, go on without it: restore --accept-loss.`,
    );
  }
  return (await sealWith(store, { choice, vault, seals, restores: true, acceptLoss }, context)) ?? nothing;
}

async function findDamaged(shelf: Shelf, folder: string): Promise<string[]> {
  const damaged: string[] = [];
  for (const name of (await shelf.list(folder)).filter((each) => !isPartial(each))) {
    await readChecked(shelf, name).catch((error: unknown) => {
      if (error instanceof DamagedEntry) damaged.push(name);
      else if (!(error instanceof MissingEntry)) throw error;
    });
  }
  return damaged;
}
