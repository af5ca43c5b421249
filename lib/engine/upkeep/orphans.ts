import { isProvisional } from '../../core/invariants.js';
import type { CohortRecord } from '../../core/record.js';
import { listedBuckets } from '../../core/sharing.js';
import { readChangeSets } from '../../history/store.js';
import { findListed } from '../../pushes/inbox/inbox.js';
import { readDelivery } from '../../pushes/inbox/notes.js';
import type { ParsedKey } from '../../store/keys.js';
import { readRecord } from '../../store/record-store.js';
import { registration } from '../../store/registry.js';
import { confirmReplicated, type Store } from '../../store/store.js';

export interface OrphanOptions {
  readonly dryRun: boolean;
  readonly onProblem: (error: unknown) => void;
  /** For a cohort that only a dry run has met, which the registry does not list. */
  readonly onUnregistered: (cohort: string) => Promise<void>;
}

type Verdict = (bucket: number) => boolean;

/**
 * Tells which scanned keys are buckets that no record lists. A bucket is listed before its first
 * write and never again once it is dropped, so one that is unlisted after its key was seen is dead.
 */
export class OrphanFinder {
  readonly #store: Store;
  readonly #options: OrphanOptions;
  /** For each version and change set, which of its buckets are listed. */
  readonly #verdicts = new Map<string, Verdict>();

  constructor(store: Store, options: OrphanOptions) {
    this.#store = store;
    this.#options = options;
  }

  async among(keys: readonly string[]): Promise<string[]> {
    const orphans: string[] = [];
    for (const key of new Set(keys)) {
      const page = this.#store.keys.parsePage(key);
      if (page && !(await listsPage(this.#store, page))) orphans.push(key);
      const changes = this.#store.keys.parseChanges(key);
      const name = changes ?? this.#store.keys.parseBucket(key);
      if (!name) continue;
      const id = `${name.id}:${name.cohort}`;
      if (!this.#verdicts.has(id)) this.#verdicts.set(id, await this.#judge(name, changes !== undefined));
      if (!this.#verdicts.get(id)!(name.bucket)) orphans.push(key);
    }
    // A primary that has been replaced would have answered with an old record.
    if (orphans.length > 0 && !this.#options.dryRun) await confirmReplicated(this.#store);
    return orphans;
  }

  async #judge({ cohort, id }: ParsedKey, isChangeSet: boolean): Promise<Verdict> {
    const store = this.#store;
    const { dryRun, onProblem, onUnregistered } = this.#options;
    const reading = await readRecord(store, cohort).catch(onProblem);
    if (!reading) return () => true;
    const { record } = reading;
    if (!record) return () => false;

    if (isProvisional(record)) await onUnregistered(cohort);
    // The registry may have been on a shard that was lost.
    else if (!dryRun) await store.redis.call(registration(store, cohort));
    if (!isChangeSet) return listedBuckets(record, id);
    const listed = await listsChangeSet(store, record, id);
    return () => listed;
  }
}

async function listsChangeSet(store: Store, { cohort, history }: CohortRecord, id: string): Promise<boolean> {
  if (history?.recording?.id === id || history?.abandoned.includes(id)) return true;
  const number = Number.parseInt(id, 10);
  return (await readChangeSets(store, cohort, number, number + 1)).get(number)?.id === id;
}

/** In the order in which a delivery passes from the one to the other. */
async function listsPage(store: Store, { cohort, id: name }: ParsedKey): Promise<boolean> {
  const [id = '', nonce] = name.split('-');
  const arriving = await readDelivery(store, { cohort, id });
  if (arriving && arriving.nonce === nonce && arriving.state === 'open') return true;
  return (await findListed(store, cohort, id)) === nonce;
}
