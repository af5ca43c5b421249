// Answering only for what the vault has (rule 21).

import { setTimeout as sleep } from 'node:timers/promises';
import { notePush } from '../activity/note.js';
import { mapAtOnce } from '../contract/at-once.js';
import { CohortSyncError, isError, PASSING_ERRORS, quoted } from '../contract/errors.js';
import type { VaultChoice } from '../contract/vault.js';
import { acceptPush } from '../pushes/receiving/accept.js';
import type { PushTerms } from '../pushes/receiving/admit.js';
import type { Push, PushReceipt } from '../pushes/schema.js';
import { DamagedVersion } from '../store/buckets.js';
import { listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';
import type { KeepTicket, Unkept } from './board.js';
import { isPosted, postTicket, readKeeper, readNotes, readTickets, removeTickets } from './board.js';
import type { VaultContext } from './gate.js';
import { describeLoss, mendIfAble, passGate, requireDecisions } from './gate.js';
import { keepCohort, keepPush } from './keep-cohort.js';
import { keepPrefixActivity } from './kinds/activity.js';
import { keepList } from './kinds/erased.js';
import { assertSealsHold, readSeals, ShardLostDecisions, takePosition } from './seals.js';
import type { Own, Situation } from './situation.js';
import { describeStranger, describeVault, rememberVault } from './situation.js';

/** How long a process that has no vault waits for a keeper, beyond the time between the keeper's looks. */
const PATIENCE_MS = { pushes: 2000, cohort: 60_000, erased: 15_000, all: 120_000 };
const LOOK_GAP_MS = 25;
const ITEMS_AT_ONCE = 4;
/** A keeper that looks this often is left to keep a refresh, which then need not wait for that. */
const PROMPT_KEEPER_MS = 5000;

export class NotKept extends CohortSyncError {
  /** What the change gave. */
  value: unknown;

  constructor(cause: Error) {
    super(
      'NotKept',
      `The change is applied, but not yet kept, so a loss of Redis would undo it. ${cause.message}`,
      { cause },
    );
  }
}

/**
 * Makes a decision, and resolves once it is kept. Both happen on one connection and in one epoch, so no loss or
 * restore in between can pass for success. If only the keeping fails, the error is `NotKept`.
 */
export async function deciding<T>(context: VaultContext, item: Unkept, decide: () => Promise<T>): Promise<T> {
  const cohort = 'cohort' in item ? item.cohort : undefined;
  const before = await mendIfAble(context, cohort);
  return giving(await decide(), keepDecided(context, item, before));
}

async function giving<T>(value: T, keeping: Promise<void>): Promise<T> {
  await keeping.catch((error: unknown) => {
    throw error instanceof NotKept ? Object.assign(error, { value }) : error;
  });
  return value;
}

/** Resolves once the push is in the inbox and in the vault. */
export async function acceptAndKeep(
  context: VaultContext,
  push: Push,
  terms: PushTerms,
): Promise<PushReceipt> {
  const { cohort } = push;
  const before = await requireDecisions(context);
  let keepPage: Keeping | undefined;
  const onStored = (deliveries: string[], page: number): void => {
    keepPage = (own) => keepPush(context.store, own, cohort, deliveries, page);
  };
  const receipt = await acceptPush(context.store, push, { ...terms, onStored });
  if (!keepPage) return receipt;
  const isNews = !receipt.repeated && !receipt.lacksPages && (await notePush(context.store, push));
  const keeping: Keeping = async (own) => {
    await keepPage!(own);
    if (isNews) await keepCohort(context.store, own, cohort, { eager: false });
  };
  return giving(receipt, keepDecided(context, { kind: 'pushes', cohort }, before, keeping));
}

type Keeping = (own: Own) => Promise<void>;

/** `before` is the situation from before the decision. */
export async function keepDecided(
  context: VaultContext,
  item: Unkept,
  before: Situation | undefined,
  keeping: Keeping = (own) => keepItem(context.store, own, item, { eager: true }),
): Promise<void> {
  const { store } = context;
  if (!store.location.vault) return noteUnkept(store, item);
  try {
    const situation = before?.kind === 'own' ? before : (await passGate(context, { starts: true }))!;
    const seals = 'seals' in situation ? situation.seals : undefined;
    const epochBefore = before && 'seals' in before ? before.seals?.sealed.epoch : undefined;
    if (seals?.agree && seals.sealed.epoch !== (epochBefore ?? seals.sealed.epoch))
      throw new ShardLostDecisions();
    if (situation.kind !== 'own') return await awaitKeeper(context, item, situation);
    await keeping(situation);
    // A service's user may have no state folder of its own.
    await rememberVault(store.location.vault, situation).catch(() => {});
    // A vault that this decision has started lacks everything else.
    if (before?.kind === 'none' && !(await readKeeper(store))) await keepTickets(context, situation, 'all');
  } catch (cause) {
    if (!(cause instanceof CohortSyncError) || context.signal.aborted) throw cause;
    await noteUnkept(store, item).catch(() => {});
    // Redis itself may have lost the change, so whoever asked must try again.
    throw PASSING_ERRORS.some((name) => name === cause.name) ? cause : new NotKept(cause);
  }
}

/** For a change that is no decision. The vault may follow a little later, and a failure only makes it later still. */
export async function keepRefreshed(
  context: VaultContext,
  cohort: string,
  situation: Situation | undefined,
): Promise<void> {
  const { store, log } = context;
  const item = { kind: 'cohort', cohort } as const;
  const isLeftToKeeper =
    situation?.kind !== 'own' || ((await readKeeper(store)) ?? Number.POSITIVE_INFINITY) <= PROMPT_KEEPER_MS;
  if (isLeftToKeeper) return situation?.kind === 'none' ? undefined : noteUnkept(store, item);
  try {
    await keepItem(store, situation, item, { eager: false });
    // Even if the vault lacked nothing, one shard that loses this change must call for a restore.
    if (store.redis.clustered) await takePosition(store, situation.seals);
  } catch (error) {
    if (!(error instanceof CohortSyncError)) throw error;
    log.warn(`The vault does not have this change of ${quoted(cohort)} yet. ${error.message}`);
    await noteUnkept(store, item);
  }
}

/** Keeps what other processes have asked for. One item's failure does not stop the others. */
export async function keepTickets(
  context: VaultContext,
  own: Own,
  which: 'awaited' | 'unawaited' | 'all',
): Promise<void> {
  const { store, signal } = context;
  const tickets = await readTickets(store, which);
  const byItem = new Map<string, KeepTicket[]>();
  for (const ticket of tickets) {
    const name = JSON.stringify(ticket.item);
    byItem.set(name, [...(byItem.get(name) ?? []), ticket]);
  }
  await mapAtOnce([...byItem.values()], ITEMS_AT_ONCE, async (same) => {
    signal.throwIfAborted();
    await keepItem(store, own, same[0]!.item, { eager: same.some(({ isAwaited }) => isAwaited) });
    await removeTickets(store, same);
  });
}

async function keepItem(store: Store, own: Own, item: Unkept, { eager }: { eager: boolean }): Promise<void> {
  if ('cohort' in item)
    return keepCohort(store, own, item.cohort, { eager: eager && item.kind === 'cohort' });
  await keepList(store, own);
  await keepPrefixActivity(store, own);
  if (item.kind === 'all')
    await mapAtOnce(await listCohorts(store), ITEMS_AT_ONCE, (cohort) => sweepCohort(store, own, cohort));
}

/** A record that this release cannot read is left to the release that wrote it. */
export function sweepCohort(store: Store, own: Own, cohort: string, searchesAfter?: number): Promise<void> {
  return keepCohort(store, own, cohort, { eager: true, searchesAfter }).catch((error: unknown) => {
    if (!isError(error, 'FormatTooNew') && !(error instanceof DamagedVersion)) throw error;
  });
}

/** Leaves it to a keeper, or to the next process that has the vault. */
export async function noteUnkept(store: Store, item: Unkept): Promise<void> {
  const seals = await readSeals(store);
  if (!seals) return;
  await postTicket(store, item);
  // So that the shards show it if one of them loses this change.
  if (seals.agree) await takePosition(store, seals);
}

async function awaitKeeper(
  { store, signal }: VaultContext,
  item: Unkept,
  situation: Situation,
): Promise<void> {
  const seals = 'seals' in situation ? situation.seals : undefined;
  const everyMs = await readKeeper(store);
  if (!seals?.agree || everyMs === undefined) throw whyNotKept(situation, store.location.vault!);
  const ticket = await postTicket(store, item, true);
  const until = performance.now() + PATIENCE_MS[item.kind] + (item.kind === 'pushes' ? 0 : everyMs);
  try {
    while (await isPosted(store, ticket)) {
      const { failure } = await readNotes(store);
      if (failure || performance.now() > until || (await readKeeper(store)) === undefined)
        throw new CohortSyncError(
          'VaultUnavailable',
          `The keeper of ${describeVault(seals.sealed)} has not kept it. ${failure ?? 'Check that it is running.'}`,
        );
      await sleep(Math.max(LOOK_GAP_MS, everyMs / 50), undefined, { signal }).catch(() =>
        signal.throwIfAborted(),
      );
    }
  } catch (error) {
    await removeTickets(store, [ticket]).catch(() => {});
    throw error;
  }
  // A wiped shard would have taken the ticket away too.
  await assertSealsHold(store, seals);
}

function whyNotKept(situation: Situation, choice: VaultChoice): Error {
  const loss = describeLoss(situation, choice);
  if (loss) return new CohortSyncError('DataDamaged', loss);
  if (situation.kind === 'unreachable')
    return new CohortSyncError(
      'VaultUnavailable',
      `${situation.error.message} Mend that or name another with --vault, and run gc.`,
    );
  if (situation.kind === 'stranger')
    return new CohortSyncError('WrongState', describeStranger(situation.vault));
  const where =
    'seals' in situation && situation.seals ? describeVault(situation.seals.sealed) : choice.location;
  return new CohortSyncError(
    'VaultUnavailable',
    `The prefix's vault is ${where}, and it has no keeper. Start run there, or run gc there, or name a vault that every machine can reach with --vault.`,
  );
}
