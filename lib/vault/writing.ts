// One round of writes to the vault, all at one position.

import type { Store } from '../store/store.js';
import type { VaultPosition } from './layout.js';
import { entryNameOf, HEAD, namesBefore, positionText, writeHead } from './layout.js';
import type { Seals } from './seals.js';
import { assertSealsHold, takePosition } from './seals.js';
import type { Shelf } from './shelf/shelf.js';
import { jsonOf, writeChecked } from './shelf/shelf.js';
import type { Own } from './situation.js';

export class Writing {
  readonly store: Store;
  readonly shelf: Shelf;
  readonly position: string;
  readonly #seals: Seals;

  private constructor(store: Store, shelf: Shelf, seals: Seals, position: VaultPosition) {
    this.store = store;
    this.shelf = shelf;
    this.position = positionText(position);
    this.#seals = { ...seals, issued: position.sequence };
  }

  /** Only what is read from Redis after this may be written. */
  static async begin(store: Store, { vault, seals }: Own): Promise<Writing> {
    const position = await takePosition(store, seals);
    const writing = new Writing(store, vault.shelf, seals, position);
    // The head comes first, so that no entry is ever ahead of it.
    await writeHead(vault.shelf, position);
    await vault.shelf.remove(namesBefore(vault.headNames, HEAD, writing.position));
    vault.headNames.splice(0, Number.POSITIVE_INFINITY, HEAD + writing.position);
    return writing;
  }

  /** It refuses what may have been read from an emptied shard. */
  async put(name: string, parts: readonly Buffer[]): Promise<void> {
    await assertSealsHold(this.store, this.#seals);
    await writeChecked(this.shelf, name, parts);
  }

  /** For a folder in which only the newest entry counts. */
  async replace(folder: string, facts: readonly (string | number)[], value: unknown): Promise<void> {
    await this.put(entryNameOf(folder, this.position, facts), jsonOf(value));
    await this.shelf.remove(namesBefore(await this.shelf.list(folder), folder, this.position));
  }

  /** As `put`: an emptied shard would make everything look unneeded. */
  async remove(names: readonly string[]): Promise<void> {
    if (names.length === 0) return;
    await assertSealsHold(this.store, this.#seals);
    await this.shelf.remove(names);
  }
}
