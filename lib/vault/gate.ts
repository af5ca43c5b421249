// What a process does about the vault before it acts: it restores Redis, starts a vault, or finds that it must stop.

import { CohortSyncError, isError } from '../contract/errors.js';
import type { VaultChoice } from '../contract/vault.js';
import { readListHead } from '../erasure/list.js';
import type { WorkContext } from '../feature/work.js';
import { readPinState } from '../pins/store.js';
import { inboxPart } from '../pushes/rules.js';
import { command } from '../redis/commands.js';
import { readRecords, recordsAmong } from '../store/record-reading.js';
import { inCohortBatches } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { boardKey, readKeeper, readTickets } from './board.js';
import { essenceFolder, hasLostKeys, keptOf, pinsFolder } from './kinds/cohort.js';
import { keptListRevision } from './kinds/erased.js';
import { COHORTS, ERASED, HEAD, IDENTITY } from './layout.js';
import { guardStranger, sealWith, withLock } from './restore.js';
import { readSeals, ShardLostDecisions } from './seals.js';
import type { Own, Situation } from './situation.js';
import { describeVault, readSituation } from './situation.js';

export type VaultContext = Pick<WorkContext, 'store' | 'log' | 'count' | 'signal'>;

export interface GateOptions {
  /** Starts a vault if the prefix has none. */
  readonly starts?: boolean | undefined;
  /** Also looks whether this cohort has lost keys that the seals do not show. */
  readonly cohort?: string | undefined;
  /** The caller has found such a loss. */
  readonly hasLostKeys?: boolean | undefined;
}

/** Mends what this process can, and gives the situation after that. Undefined if Redis is trusted. */
export async function passGate(
  context: VaultContext,
  options: GateOptions = {},
): Promise<Situation | undefined> {
  const { store, signal } = context;
  const choice = store.location.vault;
  if (!choice) return undefined;
  const found = await readSituation(store, choice);
  if (found.kind === 'stranger') await guardStranger(store, found.vault);
  if (found.kind === 'elsewhere') await removeIfReplaced(found, context);
  if (!(await remedyFor(store, choice, found, options))) return found;

  await withLock(store, signal, async (locked) => {
    // Whoever held the lock may have done the work.
    const situation = await readSituation(locked, choice);
    const remedy = await remedyFor(locked, choice, situation, options);
    if (!remedy || situation.kind === 'unreachable') return;
    if (situation.kind === 'gone')
      context.log.warn(
        `The vault ${choice.location} was empty or replaced, so it is written afresh from Redis.`,
      );
    const seals = 'seals' in situation ? situation.seals : undefined;
    await sealWith(
      locked,
      { choice, vault: situation.vault, seals, restores: remedy === 'restore' },
      context,
    );
  });
  return readSituation(store, choice);
}

/** For whatever loads ids (rule 20). With a vault that is away, it goes on while the shards show no loss. */
export async function requireDecisions(
  context: VaultContext,
  cohort?: string,
): Promise<Situation | undefined> {
  const situation = await passGate(context, { cohort }).catch(async (error: unknown): Promise<Situation> => {
    if (!isError(error, 'VaultUnavailable')) throw error;
    return { kind: 'unreachable', error, seals: await readSeals(context.store) };
  });
  const loss = situation && describeLoss(situation, context.store.location.vault!);
  // Another process is restoring, or is about to.
  if (loss && 'seals' in situation && (situation.kind === 'behind' || (await isBeingRestored(context.store))))
    throw new ShardLostDecisions();
  if (loss) throw new CohortSyncError('DataDamaged', loss);
  return situation;
}

/** For a decision. An incident must be handled even while the vault is away. */
export function mendIfAble(context: VaultContext, cohort?: string): Promise<Situation | undefined> {
  return passGate(context, { cohort }).catch((error: unknown) => {
    if (!isError(error, 'VaultUnavailable', 'DataDamaged')) throw error;
    return undefined;
  });
}

/** For a check, which must not call what a loss has left exact. It changes nothing. */
export async function requireNoLoss(store: Store): Promise<void> {
  const loss = await readLoss(store);
  if (loss) throw new CohortSyncError('DataDamaged', loss);
}

export async function readLoss(store: Store): Promise<string | undefined> {
  const choice = store.location.vault;
  return choice && describeLoss(await readSituation(store, choice), choice);
}

/** Why nothing may be loaded, if so. */
export function describeLoss(situation: Situation, choice: VaultChoice): string | undefined {
  if (situation.kind === 'behind')
    return `Redis has lost data that the vault ${situation.vault.location} has. Run restore.`;
  if (situation.kind === 'unreachable' && !situation.seals && (!choice.isDefault || choice.keeper))
    return `${situation.error.message} Redis names no vault, and may have lost all its decisions, so nothing is loaded.`;
  if (!('seals' in situation) || !situation.seals || situation.seals.agree) return undefined;
  return (
    `Redis has lost pins, pushes, erasures or other decisions, so nothing is loaded. They are in the vault ` +
    `${describeVault(situation.seals.sealed)}, which this process cannot read. Run restore where it can be read. ` +
    'If it is gone too, run restore --accept-loss.'
  );
}

async function isBeingRestored(store: Store): Promise<boolean> {
  return (
    (await store.redis.call(command('exists', boardKey(store, 'lock')))) === 1 ||
    (await readKeeper(store)) !== undefined
  );
}

async function remedyFor(
  store: Store,
  choice: VaultChoice,
  situation: Situation,
  options: GateOptions,
): Promise<'restore' | 'seal' | undefined> {
  const isWanted = !choice.isDefault || choice.keeper !== undefined;
  switch (situation.kind) {
    case 'none':
      return options.starts ||
        isWanted ||
        (await hasDecisions(store, options.cohort === undefined ? [] : [options.cohort]))
        ? 'seal'
        : undefined;
    case 'behind':
      return 'restore';
    case 'gone':
      return situation.seals.agree ? 'seal' : undefined;
    case 'own':
      if (options.hasLostKeys || (await lacksKeys(store, situation, options.cohort))) return 'restore';
      return isWanted && !situation.seals.sealed.keepsAllMembers ? 'seal' : undefined;
    case 'elsewhere': {
      const { vault, seals } = situation;
      // A default folder gives way to a named vault or to `run`, once its own keeper has gone.
      const mayTakeOver = isWanted && seals.agree && seals.sealed.isDefault && !vault.identity;
      return mayTakeOver && (await readKeeper(store)) === undefined ? 'seal' : undefined;
    }
    default:
      return undefined;
  }
}

async function lacksKeys(
  store: Store,
  { vault: { shelf } }: Own,
  cohort: string | undefined,
): Promise<boolean> {
  if (cohort === undefined) return false;
  const [erased, ...own] = await Promise.all(
    [ERASED, essenceFolder(cohort), pinsFolder(cohort)].map((folder) => shelf.list(folder)),
  );
  return (
    (await readListHead(store)).revision < keptListRevision(erased!) ||
    hasLostKeys(store, cohort, keptOf(own.flat(), cohort))
  );
}

/** A vault that another has taken over from would otherwise keep ids that no erasure reaches. */
async function removeIfReplaced(
  situation: Extract<Situation, { kind: 'elsewhere' }>,
  { store, log }: VaultContext,
): Promise<void> {
  const { vault, seals } = situation;
  if (!vault.identity || !seals.agree || !seals.sealed.replaces.includes(vault.identity.id)) return;
  // Until the new vault has everything, this one may be the only other copy.
  if ((await readTickets(store)).some(({ item }) => item.kind === 'all')) return;
  const { shelf } = vault;
  for (const folder of [COHORTS, ERASED, HEAD]) await shelf.remove(await shelf.list(folder));
  await shelf.remove([IDENTITY]);
  log.warn(`The vault ${describeVault(seals.sealed)} has taken over, so ${vault.location} has been emptied.`);
}

/** Whether there is a vault to look after here, and nobody does. */
export async function needsKeeper(store: Store, cohort: string): Promise<boolean> {
  const choice = store.location.vault;
  if (!choice || (await readKeeper(store)) !== undefined) return false;
  const { kind } = await readSituation(store, choice);
  if (kind === 'none') return !choice.isDefault || hasDecisions(store, [cohort]);
  return kind !== 'unreachable' && kind !== 'elsewhere';
}

/** Those made by an earlier release, or with no vault: erasures, and whatever concerns these cohorts. */
export async function hasDecisions(store: Store, cohorts: readonly string[]): Promise<boolean> {
  for (const batch of inCohortBatches(cohorts)) {
    const records = recordsAmong(await readRecords(store, batch));
    if (records.some((record) => record.paused || record.idScheme || inboxPart.of(record))) return true;
    const pins = await Promise.all(records.map((record) => readPinState(store, record)));
    if (pins.some(({ revision }) => revision > 0)) return true;
  }
  return (await readListHead(store)).revision > 0;
}
