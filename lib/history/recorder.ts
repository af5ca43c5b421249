import { packChanges } from '../blocks/changes.js';
import { type BucketDiff, type IdList, NO_CHANGE } from '../blocks/diff.js';
import { BUCKET_COUNT } from '../blocks/hash.js';
import { isError } from '../contract/errors.js';
import { sum } from '../contract/figures.js';
import { overridesOf } from '../core/content.js';
import { type CohortRecord, storedVersion } from '../core/record.js';
import { type Erasures, readErasures } from '../erasure/list.js';
import { mayHoldErased } from '../erasure/rules.js';
import type { Lease } from '../feature/work.js';
import { type Command, command } from '../redis/commands.js';
import { compareBuckets, type Versions } from '../store/compare.js';
import { historyPart } from './entries.js';
import { changesKey } from './keys.js';
import { NOTHING_RECORDED, type Recorded } from './rules.js';

/** Roughly what Redis spends on a small set, beside its name and its elements. */
const BYTES_A_KEY = 150;
/** Buckets change about equally, so a partition that is this far past its share of the cap speaks for all. */
const SLACK = 1.5;
const BYTES_AT_ONCE = 256 * 1024;

/**
 * Turns one partition's diffs into the move's change set. History matters less than the move, so at any
 * trouble it stops, and Promote then finds the change set incomplete.
 */
export class Recorder {
  /** Replaced, never changed, so a position that holds it stays as it was. */
  recorded: Recorded;
  readonly #lease: Lease;
  readonly #keyOf: (bucket: number) => string;
  readonly #maxBytes: number;
  /** A move that does not start from the live version shows nothing of how the members change. */
  readonly #membersApart: AsyncGenerator<BucketDiff> | undefined;
  readonly #overrides: AsyncGenerator<BucketDiff>;
  /** Present if the live version may hold erased ids. Their leaving is not recorded. */
  readonly #erasures: (() => Promise<Erasures>) | undefined;
  #stopped: boolean;
  readonly #writes: Command[] = [];
  #unsentBytes = 0;

  constructor(lease: Lease, record: CohortRecord, partition: number, buckets: readonly number[]) {
    const { store, job } = lease;
    const { live, cohort } = record;
    const move = record.move!;
    const { recording } = historyPart.of(record) ?? {};
    const { end, recorded } = move.partitions[partition]!;
    const share = (end - (move.partitions[partition - 1]?.end ?? 0)) / BUCKET_COUNT;
    const compare = (versions: Versions): AsyncGenerator<BucketDiff> =>
      compareBuckets(store, versions, buckets, job.settings.scanCount);

    this.recorded = { ...NOTHING_RECORDED, ...recorded };
    this.#lease = lease;
    let erasures: Promise<Erasures> | undefined;
    this.#erasures = mayHoldErased(record, live)
      ? () => (erasures ??= readErasures(store, record.groupType))
      : undefined;
    this.#stopped = recording?.move !== move.id;
    this.#keyOf = (bucket) => changesKey(store.keys, cohort, recording!.id, bucket);
    this.#maxBytes = (recording?.maxBytes ?? 0) * Math.min(share * SLACK, 1);
    this.#overrides = compare({ from: overridesOf(record, live), to: overridesOf(record, move.to) });
    this.#membersApart =
      move.from === live
        ? undefined
        : compare({ from: storedVersion(record, live), to: storedVersion(record, move.to) });
  }

  /** Takes each bucket in turn, once the move is done with that. */
  async add(bucket: number, moved: BucketDiff): Promise<void> {
    if (this.#stopped) return;
    try {
      const { added, removed } = this.#membersApart ? await nextOf(this.#membersApart) : moved;
      const overrides = await nextOf(this.#overrides);
      const left = await this.#withoutErased(removed);
      const released = await this.#withoutErased(overrides.removed);
      const blocks = packChanges([
        ['left', left],
        ['joined', added],
        ['overridden', released],
        ['overridden', overrides.added],
      ]);
      const flipping = Number(!areSameIds([left, added], [released, overrides.added]));
      this.#keep(bucket, blocks, { flipping, joined: added.length, left: left.length });
    } catch (error) {
      if (!isError(error, 'DataDamaged')) throw error;
      this.#stop('Redis has lost something that they depend on');
    }
  }

  get isFull(): boolean {
    return this.#unsentBytes >= BYTES_AT_ONCE;
  }

  /** Gives what sends the blocks that have been packed since the last call. */
  take(): (() => Promise<void>) | undefined {
    const writes = this.#writes.splice(0);
    this.#unsentBytes = 0;
    if (writes.length === 0) return undefined;
    return async () => {
      await this.#lease.store.redis.send(writes).catch((error: unknown) => {
        if (!isError(error, 'RedisOutOfMemory')) throw error;
        this.#stop('Redis is out of memory');
      });
    };
  }

  async close(): Promise<void> {
    await this.#membersApart?.return(undefined);
    await this.#overrides.return(undefined);
  }

  async #withoutErased(ids: IdList): Promise<IdList> {
    const { sieve } = (ids.length > 0 && (await this.#erasures?.())) || {};
    return sieve ? ids.filter((bytes, start, end) => !sieve.has(bytes, start, end)) : ids;
  }

  #keep(
    bucket: number,
    blocks: readonly Buffer[],
    { flipping, joined, left }: Pick<Recorded, 'flipping' | 'joined' | 'left'>,
  ): void {
    const key = this.#keyOf(bucket);
    const before = this.recorded;
    const bytes =
      before.bytes + sum(blocks.map(({ length }) => length)) + (blocks[0] ? key.length + BYTES_A_KEY : 0);
    if (bytes > this.#maxBytes) return this.#stop('they would pass the cap that --max-change-bytes sets');
    for (const block of blocks) this.#writes.push(command('sadd', key, block));
    this.#unsentBytes += bytes - before.bytes;
    this.recorded = {
      buckets: before.buckets + 1,
      flipping: before.flipping + flipping,
      blocks: before.blocks + blocks.length,
      bytes,
      joined: before.joined + joined,
      left: before.left + left,
    };
  }

  #stop(because: string): void {
    if (!this.#stopped)
      this.#lease.context.log.warn(`This refresh's changes are not kept, because ${because}.`);
    this.#stopped = true;
  }
}

/** Neither side has an id twice. */
function areSameIds(a: readonly IdList[], b: readonly IdList[]): boolean {
  if (sum(a.map(({ length }) => length)) !== sum(b.map(({ length }) => length))) return false;
  const known = new Set(a.flatMap((ids) => ids.toTexts()));
  return b.every((ids) => ids.toTexts().every((id) => known.has(id)));
}

async function nextOf(diffs: AsyncGenerator<BucketDiff>): Promise<BucketDiff> {
  const { done, value } = await diffs.next();
  return done ? NO_CHANGE : value;
}
