import { isProvisional } from '../../core/invariants.js';
import { listedBuckets } from '../../core/sharing.js';
import type { KeyKind } from '../../feature/feature.js';
import type { ParsedKey } from '../../store/keys.js';
import { readRecord } from '../../store/record-store.js';
import { registration } from '../../store/registry.js';
import { confirmReplicated, type Store } from '../../store/store.js';
import { FEATURES } from '../features.js';

export interface OrphanOptions {
  readonly dryRun: boolean;
  readonly onProblem: (error: unknown) => void;
  /** For a cohort that only a dry run has met, which the registry does not list. */
  readonly onUnregistered: (cohort: string) => Promise<void>;
}

const VERSION_BUCKETS: KeyKind = {
  parse: (keys, key) => keys.parseBucket(key),
  listed: async (_store, { id }, record) => (record ? listedBuckets(record, id) : () => false),
};

const KEY_KINDS = [VERSION_BUCKETS, ...FEATURES.flatMap(({ keyKind }) => keyKind ?? [])];

/**
 * Tells which scanned keys hold blocks that nothing lists. Such a key is listed before its first
 * write and never again once it is dropped, so one that is unlisted after it was seen is dead.
 */
export class OrphanFinder {
  readonly #store: Store;
  readonly #options: OrphanOptions;
  /** For each name, which of its numbers are listed. */
  readonly #listed = new Map<string, (number: number) => boolean>();

  constructor(store: Store, options: OrphanOptions) {
    this.#store = store;
    this.#options = options;
  }

  async among(keys: readonly string[]): Promise<string[]> {
    const orphans: string[] = [];
    for (const key of new Set(keys)) {
      for (const kind of KEY_KINDS) {
        const name = kind.parse(this.#store.keys, key);
        if (!name) continue;
        const id = `${name.id}:${name.cohort}`;
        if (!this.#listed.has(id)) this.#listed.set(id, await this.#readListed(kind, name));
        if (!this.#listed.get(id)!(name.bucket)) orphans.push(key);
      }
    }
    // A primary that has been replaced would have answered with an old record.
    if (orphans.length > 0 && !this.#options.dryRun) await confirmReplicated(this.#store);
    return orphans;
  }

  async #readListed(kind: KeyKind, name: ParsedKey): Promise<(number: number) => boolean> {
    const store = this.#store;
    const { dryRun, onProblem, onUnregistered } = this.#options;
    const reading = await readRecord(store, name.cohort).catch(onProblem);
    if (!reading) return () => true;
    const { record } = reading;
    if (record && isProvisional(record)) await onUnregistered(name.cohort);
    // The registry may have been on a shard that was lost.
    else if (record && !dryRun) await store.redis.call(registration(store, name.cohort));
    return kind.listed(store, name, record);
  }
}
