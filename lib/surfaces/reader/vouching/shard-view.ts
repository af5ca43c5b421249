// Reading what one shard says of the cohorts, with the commands that a read-only user has.
import { isError } from '../../../contract/errors.js';
import { needsItsKeys } from '../../../core/damage.js';
import { mostDoubtful, type Standing, standingOf, statesOn } from '../../../core/standing.js';
import { command } from '../../../redis/commands.js';
import { type Copy, decodeCopy, decodeEntry } from '../../../store/directory/copy.js';
import { readPublished } from '../../../store/published.js';
import { inCohortBatches, listCohorts } from '../../../store/registry.js';
import type { ReadStore } from '../../../store/store.js';
import { Listing } from './listing.js';
import { Watch } from './watch.js';

/** After so long without a look-up, an inferred listing is worked out afresh. */
const IDLE_MS = 60_000;

export interface View {
  readonly listing: Listing;
  /** One command read it, so it is no newer than a look-up that was sent after that command. */
  readonly tookOneCommand: boolean;
  /** The complete copy of the directory that it came from. */
  readonly copy?: Copy;
  /** Present if it was worked out from the records, because the shard has no directory. */
  readonly inferred?: {
    readonly keys: readonly string[];
    readonly existing: number;
    readonly cohorts: number;
  };
}

/** Watches the copy of the directory beside one marker. */
export class ShardView extends Watch<View> {
  readonly #reader: ViewReader;

  constructor(marker: number) {
    const reader = new ViewReader(marker);
    super((store, before, isEarly) => reader.read(store, before, isEarly));
    this.#reader = reader;
  }

  /** Without a directory, only the registry shows a group type's first cohort, and that takes a second command. */
  watchRegistry(): void {
    this.#reader.watchesRegistry = true;
  }
}

class ViewReader {
  watchesRegistry = false;
  readonly #marker: number;
  #checkedAt = 0;
  #copyId: string | undefined;
  /** Cohorts that were ready before the shard was wiped. To a writer that finds no trace of one, it is new. */
  readonly #wiped = new Set<string>();

  constructor(marker: number) {
    this.#marker = marker;
  }

  async read(store: ReadStore, before: View | undefined, isEarly: boolean): Promise<View> {
    const wasIdle = performance.now() - this.#checkedAt > IDLE_MS;
    const isSame =
      before && (before.copy || !(isEarly || wasIdle)) && (await this.#isUnchanged(store, before));
    const view = isSame ? before : await this.#readAfresh(store, before);
    this.#checkedAt = performance.now();
    return view;
  }

  async #isUnchanged({ redis, keys }: ReadStore, { copy, inferred }: View): Promise<boolean> {
    const key = keys.directory[this.#marker]!;
    if (copy) return Number(await redis.call(command('sismember', key, copy.head!))) === 1;
    if (!inferred) return false;
    // Each marker counts twice, so that a directory which appears cannot make up for one that is gone.
    const [existing, cohorts] = await Promise.all([
      redis.call(command('exists', key, ...inferred.keys, ...inferred.keys)),
      this.watchesRegistry ? redis.call(command('scard', keys.registry)) : inferred.cohorts,
    ]);
    return Number(existing) === 2 * inferred.existing && Number(cohorts) === inferred.cohorts;
  }

  async #readAfresh(store: ReadStore, before: View | undefined): Promise<View> {
    const { redis, keys } = store;
    const copy = decodeCopy(await redis.call(command('smembers', keys.directory[this.#marker]!)));
    if (!copy.isComplete && this.#copyId === undefined) return infer(store, this.#marker);

    const earlier = [...(before?.listing.standings.values() ?? [])];
    if (this.#copyId !== undefined && copy.id !== this.#copyId)
      for (const { cohort, state } of earlier) if (state === 'ready') this.#wiped.add(cohort);
    if (!copy.isComplete) {
      const lost = earlier.map((it): Standing => (it.state === 'unloaded' ? it : { ...it, state: 'lost' }));
      return { listing: new Listing(keys, lost), tookOneCommand: true };
    }

    this.#copyId = copy.id;
    const standings = [...copy.entries.values()].map((entries): Standing => {
      const standing = mostDoubtful(entries.map(decodeEntry))!;
      if (standing.state !== 'unloaded') this.#wiped.delete(standing.cohort);
      return this.#wiped.has(standing.cohort) ? { ...standing, state: 'lost' } : standing;
    });
    return { listing: new Listing(keys, standings), tookOneCommand: !before, copy };
  }
}

/** For a prefix that only earlier releases have written, and for a shard that was wiped before this reader came. */
async function infer(store: ReadStore, marker: number): Promise<View> {
  const cohorts = await listCohorts(store);
  const keyOf = (cohort: string): string => store.keys.markers(cohort)[marker]!.address;
  const standings: Standing[] = [];
  let existing = 0;
  const examine = async (cohort: string): Promise<void> => {
    const record = await readPublished(store, cohort).catch((error: unknown) => {
      if (!isError(error, 'DataDamaged')) throw error;
    });
    const hasMarker = Number(await store.redis.call(command('exists', keyOf(cohort)))) === 1;
    if (hasMarker) existing++;
    if (!record) return void standings.push({ cohort, state: 'lost' });
    const standing = standingOf(record);
    const [state] = statesOn(record, [{ told: undefined, isBehind: !hasMarker && needsItsKeys(record) }], []);
    if (standing) standings.push({ ...standing, state: state! });
  };
  for (const batch of inCohortBatches(cohorts)) await Promise.all(batch.map(examine));
  return {
    listing: new Listing(store.keys, standings),
    tookOneCommand: false,
    inferred: { keys: cohorts.map(keyOf), existing, cohorts: cohorts.length },
  };
}
