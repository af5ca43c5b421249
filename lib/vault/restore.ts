// Giving Redis what it lacks, and making a vault the prefix's own. One process at a time does either.

import { setTimeout as sleep } from 'node:timers/promises';
import { mapAtOnce } from '../contract/at-once.js';
import { CohortSyncError } from '../contract/errors.js';
import { counted } from '../contract/figures.js';
import type { Restoration, VaultChoice } from '../contract/vault.js';
import { newId } from '../core/record.js';
import type { WorkContext } from '../feature/work.js';
import { command } from '../redis/commands.js';
import { publishDirectory } from '../store/directory/publish.js';
import { inCohortBatches, listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { confirmReplicated, withStore } from '../store/store.js';
import { swapCommand, swapFields } from '../store/swap.js';
import { boardKey, postTicket, readNotes, writeNotes } from './board.js';
import { restoreActivity } from './kinds/activity.js';
import { restoreList } from './kinds/erased.js';
import type { VaultIdentity } from './layout.js';
import { COHORTS, IDENTITY, positionText, VAULT_FORMAT, writeHead } from './layout.js';
import { restoreCohort, restoreOutPins } from './restore-cohort.js';
import type { Sealed, Seals } from './seals.js';
import { writeSeals } from './seals.js';
import type { Shelf } from './shelf/shelf.js';
import { DamagedEntry, jsonOf } from './shelf/shelf.js';
import type { Vault } from './situation.js';
import { hostOf } from './situation.js';

const LOCK_MS = 9000;
const LOOK_GAP_MS = 100;
const COHORTS_AT_ONCE = 8;

export type Reporting = Pick<WorkContext, 'log' | 'count' | 'signal'>;

/** Copies the vault's decisions into Redis. It leaves the seals alone, and only reads the vault. */
export async function restoreFrom(
  store: Store,
  { shelf, location }: Vault,
  { isOwn, acceptLoss = false }: { isOwn: boolean; acceptLoss?: boolean | undefined },
): Promise<Restoration> {
  const problems: string[] = [];
  const unlessDamaged = <T>(work: Promise<T>): Promise<T | undefined> =>
    work.catch((error: unknown) => {
      if (!(error instanceof DamagedEntry)) throw error;
      if (!acceptLoss) throw damagedVault(location, error);
      problems.push(error.message);
      return shelf.remove(isOwn ? [error.entry] : []).then(() => undefined);
    });
  // Erasures come first, so that nothing which comes back can load an erased id.
  const erasedIds = (await unlessDamaged(restoreList(store, shelf, { onlyAdds: !isOwn }))) ?? 0;
  const source = { shelf, from: isOwn ? undefined : location, lackedErasures: erasedIds > 0 };
  const lacked = await mapAtOnce(await listByCohort(shelf), COHORTS_AT_ONCE, async (names) => {
    await restoreActivity(store, shelf, names);
    return unlessDamaged(restoreCohort(store, source, names));
  });
  // Readers must also hear of losses in cohorts that the vault has nothing of.
  await publishDirectory(store, []);
  await confirmReplicated(store);
  return { vault: location, cohorts: lacked.filter(Boolean).length, erasedIds, problems };
}

/** For a Redis that has cohorts and names no vault. It is given only what cannot make anyone a member. */
export async function guardStranger(store: Store, { shelf, head }: Vault): Promise<void> {
  if ((await readNotes(store)).guardedAt === positionText(head)) return;
  if ((await restoreList(store, shelf, { onlyAdds: true })) > 0)
    for (const cohorts of inCohortBatches(await listCohorts(store)))
      await store.redis.call(command('sadd', boardKey(store, 'restored'), ...cohorts));
  await mapAtOnce(await listByCohort(shelf), COHORTS_AT_ONCE, (names) => restoreOutPins(store, shelf, names));
  await writeNotes(store, { guardedAt: positionText(head) });
}

interface Sealing {
  readonly choice: VaultChoice;
  readonly vault: Vault;
  readonly seals: Seals | undefined;
  /** Otherwise the vault is new, or has nothing that Redis lacks. */
  readonly restores: boolean;
  readonly acceptLoss?: boolean | undefined;
}

/** Begins a new epoch, in which every shard names this vault. */
export async function sealWith(
  store: Store,
  { choice, vault, seals, restores, acceptLoss }: Sealing,
  { log, count }: Reporting,
): Promise<Restoration | undefined> {
  const { shelf, location, head } = vault;
  const before = seals?.sealed;
  const isNamed = location === choice.location && !choice.isDefault;
  const id = vault.identity?.id ?? newId();
  const earlier = [...(vault.identity?.replaces ?? []), ...(before ? [...before.replaces, before.id] : [])];
  const identity: VaultIdentity = {
    format: VAULT_FORMAT,
    id,
    prefix: store.keys.prefix,
    keepsAllMembers: Boolean(
      isNamed || choice.keeper || vault.identity?.keepsAllMembers || before?.keepsAllMembers,
    ),
    replaces: [...new Set(earlier)].filter((each) => each !== id),
  };
  const sealed: Sealed = {
    id: identity.id,
    epoch: Math.max(head.epoch, before?.epoch ?? 0) + 1,
    location,
    host: hostOf(location),
    isDefault: !isNamed && (before?.id === identity.id ? before.isDefault : true),
    keepsAllMembers: identity.keepsAllMembers,
    replaces: identity.replaces,
  };
  const position = { epoch: sealed.epoch, sequence: Math.max(head.sequence, seals?.highest ?? 0) };

  if (!vault.identity) await shelf.assertErasable();
  if (JSON.stringify(identity) !== JSON.stringify(vault.identity))
    await shelf.put(IDENTITY, jsonOf(identity)[0]!);
  const restoring = { ...sealed, restoring: newId() };
  await writeSeals(store, restoring, position.sequence);
  await writeHead(shelf, position);
  const restoration = restores ? await restoreFrom(store, vault, { isOwn: true, acceptLoss }) : undefined;
  await postTicket(store, { kind: 'all' });
  const isNews = restoration && (await noteRestoration(store, restoration, count));
  await writeSeals(store, sealed, position.sequence, restoring);
  if (isNews) {
    const { cohorts, erasedIds } = restoration;
    log.warn(
      `Redis lacked data. The vault has given back ${counted(cohorts, 'cohort')} and ${counted(erasedIds, 'erased id')}, ` +
        `and members follow. If you meant to start afresh, stop everything, remove ${location} and empty Redis again.`,
    );
  }
  return restoration;
}

/** Runs `work` on connections of its own, which are dropped before the lock can pass to another. */
export function withLock<T>(
  { location }: Store,
  signal: AbortSignal,
  work: (store: Store) => Promise<T>,
): Promise<T> {
  return withStore(
    location,
    async (store) => {
      const [key, holder] = [boardKey(store, 'lock'), newId()];
      const hold = async (expected: string | undefined): Promise<boolean> => {
        const askedAt = performance.now();
        const isHeld = await swapFields(store, key, {
          expected: { holder: expected },
          changed: { holder },
          keepMs: LOCK_MS,
        });
        if (isHeld) store.redis.setDeadline(askedAt + (LOCK_MS * 2) / 3);
        return isHeld;
      };
      while (!(await hold(undefined)))
        await sleep(LOOK_GAP_MS, undefined, { signal }).catch(() => signal.throwIfAborted());
      const renewal = setInterval(() => void hold(holder).catch(() => {}), LOCK_MS / 6);
      try {
        return await work(store);
      } finally {
        clearInterval(renewal);
        await store.redis
          .call(swapCommand(key, { expected: { holder }, changed: { holder: undefined } }))
          .catch(() => {});
      }
    },
    signal,
  );
}

/** The names in each cohort's folder. */
async function listByCohort(shelf: Shelf): Promise<string[][]> {
  const byFolder = new Map<string, string[]>();
  for (const name of await shelf.list(COHORTS)) {
    const folder = name.split('/')[1]!;
    (byFolder.get(folder) ?? byFolder.set(folder, []).get(folder)!).push(name);
  }
  return [...byFolder.values()];
}

function damagedVault(location: string, cause: DamagedEntry): CohortSyncError {
  return new CohortSyncError(
    'DataDamaged',
    `Redis has lost data, and the vault ${location} cannot give all of it back. ${cause.message} Put a copy of ` +
      'that entry back, or go on without it: cohort-sync restore --accept-loss.',
  );
}

/** Tells `status` and the metrics, and says whether anything was restored. */
export async function noteRestoration(
  store: Store,
  { cohorts, erasedIds }: Restoration,
  count: Reporting['count'],
): Promise<boolean> {
  if (cohorts + erasedIds === 0) return false;
  await writeNotes(store, { lastRestore: { time: new Date().toISOString(), cohorts, erasedIds } });
  count('Restored', cohorts);
  return true;
}
