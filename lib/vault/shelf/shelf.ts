// Where a vault's entries lie. An entry is written whole, once, and checks itself.

import { createHash } from 'node:crypto';
import { CohortSyncError, toError } from '../../contract/errors.js';
import { folderShelf } from './folder.js';

/** Names are paths with `/`, of letters, digits, `.`, `-` and `_`. */
export interface Shelf {
  /** Undefined if there is no such entry. */
  get(name: string): Promise<Buffer | undefined>;
  /** It appears whole or not at all, and is durable when this resolves. */
  put(name: string, bytes: Buffer): Promise<void>;
  /** The sorted names under a folder, which ends in `/`, at any depth. */
  list(folder: string): Promise<string[]>;
  remove(names: readonly string[]): Promise<void>;
  /** Throws unless what is removed is really gone. */
  assertErasable(): Promise<void>;
}

const CHECKSUM_BYTES = 32;

export class DamagedEntry extends CohortSyncError {
  readonly entry: string;

  constructor(entry: string) {
    super('DataDamaged', `The vault's entry ${entry} is damaged.`);
    this.entry = entry;
  }
}

/** Another process has replaced an entry since it was listed. */
export class MissingEntry extends CohortSyncError {
  constructor(entry: string) {
    super('RedisUnavailable', `The vault's entry ${entry} was replaced while it was being read. Try again.`);
  }
}

/** The SDK is loaded only for a vault in S3. */
export async function openShelf(location: string): Promise<Shelf> {
  const shelf = location.startsWith('s3://')
    ? (await import('./s3.js')).s3Shelf(location)
    : folderShelf(location);
  const explained = <T>(work: Promise<T>): Promise<T> =>
    work.catch((cause: unknown) => {
      if (cause instanceof CohortSyncError) throw cause;
      const { name, message } = toError(cause);
      throw new CohortSyncError(
        'VaultUnavailable',
        `The vault ${location} cannot be used: ${message || name}.`,
        { cause },
      );
    });
  return {
    get: (name) => explained(shelf.get(name)),
    put: (name, bytes) => explained(shelf.put(name, bytes)),
    list: (folder) => explained(shelf.list(folder)),
    remove: (names) => explained(shelf.remove(names)),
    assertErasable: () => explained(shelf.assertErasable()),
  };
}

export function writeChecked(shelf: Shelf, name: string, parts: readonly Buffer[]): Promise<void> {
  return shelf.put(name, Buffer.concat([...parts, checksumOf(name, parts)]));
}

export async function readChecked(shelf: Shelf, name: string): Promise<Buffer> {
  const stored = await shelf.get(name);
  if (!stored) throw new MissingEntry(name);
  const body = stored.subarray(0, -CHECKSUM_BYTES);
  if (!checksumOf(name, [body]).equals(stored.subarray(body.length))) throw new DamagedEntry(name);
  return body;
}

export async function readJson<T>(shelf: Shelf, name: string): Promise<T> {
  return JSON.parse((await readChecked(shelf, name)).toString());
}

export function jsonOf(value: unknown): Buffer[] {
  return [Buffer.from(JSON.stringify(value))];
}

/** It covers the name, which says much of what an entry is. */
function checksumOf(name: string, parts: readonly Buffer[]): Buffer {
  const hash = createHash('sha256').update(name);
  for (const part of parts) hash.update(part);
  return hash.digest();
}
