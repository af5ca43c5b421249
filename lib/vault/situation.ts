// How this process, its vault and Redis stand to each other. Looking changes nothing.

import { stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { isAbsolute } from 'node:path';
import { CohortSyncError, isError, quoted } from '../contract/errors.js';
import type { VaultChoice } from '../contract/vault.js';
import { command } from '../redis/commands.js';
import { readRecords, recordsAmong } from '../store/record-reading.js';
import { inCohortBatches, listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';
import type { VaultIdentity, VaultPosition } from './layout.js';
import { COHORTS, ERASED, POINTER, positionText, readHead, readIdentity } from './layout.js';
import type { Sealed, Seals } from './seals.js';
import { readSeals } from './seals.js';
import type { Shelf } from './shelf/shelf.js';
import { openShelf } from './shelf/shelf.js';

export interface Vault {
  readonly location: string;
  readonly shelf: Shelf;
  readonly identity: VaultIdentity | undefined;
  readonly head: VaultPosition;
  /** The entries of the head, of which only the newest is needed. */
  readonly headNames: string[];
}

export type Situation =
  /** The prefix has no vault, and this process's is empty. */
  | { readonly kind: 'none'; readonly vault: Vault }
  /** The vault is the prefix's, and Redis has all that it was told. */
  | { readonly kind: 'own'; readonly vault: Vault; readonly seals: Seals }
  /** The vault is the prefix's, and Redis has lost something. */
  | { readonly kind: 'behind'; readonly vault: Vault; readonly seals: Seals | undefined }
  /** The prefix has cohorts and names no vault. It may have been loaded after a loss, or be another Redis. */
  | { readonly kind: 'stranger'; readonly vault: Vault }
  /** The prefix names this process's vault, which is now empty, or is an earlier one that has been put back. */
  | { readonly kind: 'gone'; readonly vault: Vault; readonly seals: Seals }
  /** The prefix names a vault that this process does not have. */
  | { readonly kind: 'elsewhere'; readonly vault: Vault; readonly seals: Seals }
  | { readonly kind: 'unreachable'; readonly error: Error; readonly seals: Seals | undefined };

export type Own = Extract<Situation, { kind: 'own' }>;

/** The ids of the vaults that this process, as their keeper, has seen in step with Redis. */
export const watched = new Set<string>();

export async function readSituation(store: Store, choice: VaultChoice): Promise<Situation> {
  // Connecting comes first: a shard that goes back after the head is read then fails this invocation.
  await store.redis.primaries();
  let vault: Vault;
  try {
    vault = await openVault(choice.location);
  } catch (error) {
    if (!isError(error, 'VaultUnavailable')) throw error;
    return { kind: 'unreachable', error, seals: await readSeals(store) };
  }
  // The seals are read after the head, as they are raised before it.
  let seals = await readSeals(store);
  if (!vault.identity && seals?.sealed.location === choice.location) {
    // Another process may have started it between the two looks.
    [vault, seals] = [await openVault(choice.location), await readSeals(store)];
  } else if (seals && seals.sealed.id !== vault.identity?.id && choice.isDefault && !choice.keeper) {
    const named = await openIfOurs(seals.sealed);
    if (named) [vault, seals] = [named, await readSeals(store)];
  }
  // Redis may have lost the seal that named it.
  const pointer = !seals && !vault.identity && choice.isDefault && (await vault.shelf.get(POINTER));
  if (pointer) return readSituation(store, { ...choice, location: pointer.toString(), isDefault: false });
  return judge(store, choice, vault, seals);
}

export async function openVault(location: string): Promise<Vault> {
  const shelf = await openShelf(location);
  const [identity, { head, names }] = await Promise.all([readIdentity(shelf, location), readHead(shelf)]);
  return { location, shelf, identity, head, headNames: names };
}

export function hostOf(location: string): string | undefined {
  return isAbsolute(location) ? hostname() : undefined;
}

export function describeVault({ location, host }: Pick<Sealed, 'location' | 'host'>): string {
  return host && host !== hostname() ? `${location} on ${host}` : location;
}

async function judge(
  store: Store,
  choice: VaultChoice,
  vault: Vault,
  seals: Seals | undefined,
): Promise<Situation> {
  const { identity, head, location } = vault;
  if (identity && identity.prefix !== store.keys.prefix) {
    throw new CohortSyncError(
      'InvalidRequest',
      `The vault ${location} belongs to the prefix ${quoted(identity.prefix)}. Give each prefix a vault of its own. ` +
        'To copy from that one, run restore with its location.',
    );
  }
  const knowsItsRedis = choice.keeper === 'deployment' || watched.has(identity?.id ?? '');
  if (!seals) {
    // A vault that is being started has its identity before Redis has the seals.
    if (head.epoch === 0 && (!identity || (await holdsNothing(vault)))) return { kind: 'none', vault };
    const isEmpty = knowsItsRedis || (await store.redis.call(command('exists', store.keys.registry))) === 0;
    return isEmpty || (await sharesRecord(store, vault))
      ? { kind: 'behind', vault, seals }
      : { kind: 'stranger', vault };
  }

  const { sealed } = seals;
  if (sealed.id === identity?.id) {
    const hasAll =
      seals.agree && positionText({ epoch: sealed.epoch, sequence: seals.issued }) >= positionText(head);
    return { kind: hasAll ? 'own' : 'behind', vault, seals };
  }
  const isInItsPlace = sealed.location === location && sealed.host === hostOf(location);
  if (isInItsPlace && (!identity || sealed.replaces.includes(identity.id)))
    return { kind: 'gone', vault, seals };
  // Someone found Redis empty just before its keeper did, and started a vault of their own.
  const wasOvertaken =
    identity && knowsItsRedis && sealed.isDefault && !sealed.replaces.includes(identity.id);
  return { kind: wasOvertaken ? 'behind' : 'elsewhere', vault, seals };
}

/** A folder that another process of this user has named. Another user could not read what this one wrote there. */
async function openIfOurs({ id, location }: Sealed): Promise<Vault | undefined> {
  const owner = isAbsolute(location) && (await stat(location).catch(() => undefined))?.uid;
  if (owner !== (process.getuid?.() ?? 0)) return undefined;
  const vault = await openVault(location).catch(() => undefined);
  return vault?.identity?.id === id ? vault : undefined;
}

export function describeStranger({ location }: Vault): string {
  return (
    `This Redis has cohorts and names no vault, though ${location} has been kept for its address. Only that vault's ` +
    'erasures and out-pins apply. If Redis was emptied, run restore. If it is another Redis, name its own --vault.'
  );
}

/** A user who has kept a decision in a vault that only Redis named must find that vault after a loss. */
export async function rememberVault({ location }: VaultChoice, { vault }: Own): Promise<void> {
  if (vault.location === location) return;
  const shelf = await openShelf(location);
  if ((await shelf.get(POINTER))?.toString() !== vault.location)
    await shelf.put(POINTER, Buffer.from(vault.location));
}

/** Only this vault's own Redis, from before the vault began, can have a record with an id that the vault knows. */
async function sharesRecord(store: Store, { shelf }: Vault): Promise<boolean> {
  const names = (await shelf.list(COHORTS)).filter((name) => name.includes('/essence/'));
  const lineages = new Set(names.map((name) => name.split('_')[1]));
  for (const cohorts of inCohortBatches(await listCohorts(store)))
    if (recordsAmong(await readRecords(store, cohorts)).some(({ id }) => lineages.has(id))) return true;
  return false;
}

async function holdsNothing({ shelf }: Vault): Promise<boolean> {
  return (await Promise.all([shelf.list(COHORTS), shelf.list(ERASED)])).flat().length === 0;
}
