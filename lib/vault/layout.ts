// What a vault holds, and under which names.
//
//   vault.json                          which vault this is
//   head/<position>                     the newest position that anything was written at
//   erased/<position>_<revision>        the list of erased ids
//   cohorts/<name>/essence/<position>_…, pins/<position>_…, members/<position>_…, pushes/… and activity/…
//
// A *position* is an epoch and a sequence number, which Redis gives out before the state to be kept is read. So the
// entry with the highest position has every decision that a lower one was answered for, and writers need no lock.

import { createHash } from 'node:crypto';
import * as z from 'zod';
import { CohortSyncError } from '../contract/errors.js';
import { parseJson } from '../contract/execution.js';
import type { Shelf } from './shelf/shelf.js';

export const VAULT_FORMAT = 1;
export const IDENTITY = 'vault.json';
export const HEAD = 'head/';
export const ERASED = 'erased/';
export const COHORTS = 'cohorts/';

/** Written and removed at once, to learn whether the vault can be written. */
export const PROBE = 'probe';

/** In a default folder that is no vault: the location of the one in which its user has kept decisions. */
export const POINTER = 'elsewhere';

export const identitySchema = z.object({
  format: z.number(),
  id: z.string(),
  prefix: z.string(),
  keepsAllMembers: z.boolean(),
  /** The ids of the vaults that it has taken over from. */
  replaces: z.array(z.string()),
});
export type VaultIdentity = z.infer<typeof identitySchema>;

export interface VaultPosition {
  readonly epoch: number;
  readonly sequence: number;
}

/** These sort as the positions do. */
export function positionText({ epoch, sequence }: VaultPosition): string {
  return `${String(epoch).padStart(6, '0')}-${String(sequence).padStart(16, '0')}`;
}

/** A hash, as a cohort's id may be too long for a file's name, or differ from another only in letter case. */
export function cohortFolder(cohort: string): string {
  return `${COHORTS}${createHash('sha256').update(cohort).digest('hex').slice(0, 32)}/`;
}

/** An entry's name has its position and then some facts, so that a listing shows what the vault lacks. */
export interface Named {
  readonly name: string;
  readonly position: string;
  readonly facts: readonly string[];
}

export function entryNameOf(folder: string, position: string, facts: readonly (string | number)[]): string {
  return folder + [position, ...facts].join('_');
}

/** The finished entries in a folder, oldest first. */
export function entriesIn(names: readonly string[], folder: string): Named[] {
  return names.flatMap((name) => {
    const [position = '', ...facts] = name.slice(folder.length).split('_');
    return name.startsWith(folder) && !isPartial(name) ? [{ name, position, facts }] : [];
  });
}

/** What a killed write leaves. */
export function isPartial(name: string): boolean {
  return name.includes('.partial');
}

export function namesBefore(names: readonly string[], folder: string, position: string): string[] {
  return names.filter((name) => name.startsWith(folder) && name < folder + position);
}

/** Undefined for a vault that is empty, or whose identity is damaged. */
export async function readIdentity(shelf: Shelf, location: string): Promise<VaultIdentity | undefined> {
  const text = (await shelf.get(IDENTITY))?.toString();
  const { format = VAULT_FORMAT } = parseJson(z.object({ format: z.number() }), text) ?? {};
  if (format <= VAULT_FORMAT) return parseJson(identitySchema, text);
  throw new CohortSyncError(
    'FormatTooNew',
    `The vault ${location} is in format ${format}, and this release knows formats up to ${VAULT_FORMAT}. Upgrade cohort-sync.`,
  );
}

/** Its name says it all. */
export function writeHead(shelf: Shelf, position: VaultPosition): Promise<void> {
  return shelf.put(HEAD + positionText(position), Buffer.alloc(0));
}

export async function readHead(shelf: Shelf): Promise<{ head: VaultPosition; names: string[] }> {
  const names = await shelf.list(HEAD);
  const [epoch = 0, sequence = 0] = entriesIn(names, HEAD).at(-1)?.position.split('-').map(Number) ?? [];
  return { head: { epoch, sequence }, names };
}
