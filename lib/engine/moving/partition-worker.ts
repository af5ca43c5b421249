import type { BucketDiff } from '../../blocks/diff.js';
import { BUCKETS } from '../../blocks/hash.js';
import type { PartitionTask } from '../../contract/steps.js';
import { type CohortRecord, type Partition, storedVersion } from '../../core/record.js';
import { Recorder } from '../../history/recorder.js';
import { Pacer } from '../../redis/pacer.js';
import { compareBuckets, type Versions } from '../../store/compare.js';
import { type IndexChange, MemberIndex } from '../../store/member-index.js';
import type { CohortLease } from '../cohort-lease.js';
import type { StepContext } from '../context.js';
import type { Checkpoints } from './checkpoints.js';
import { WriteWindow } from './write-window.js';
import type { WriterLease } from './writer-lease.js';

/** The most work that a crash can waste. */
const CHECKPOINT_GAP_MS = 5000;
/** Keeps capped writes even within a second. */
const LEAST_BATCHES_A_SECOND = 10;

interface Rights {
  readonly lease: CohortLease;
  readonly writer: WriterLease;
  readonly checkpoints: Checkpoints;
}

/** Diffs a range of buckets and writes the difference to the index. */
export class PartitionWorker {
  readonly #task: PartitionTask;
  readonly #context: StepContext;
  readonly #writer: WriterLease;
  readonly #checkpoints: Checkpoints;
  readonly #index: MemberIndex;
  readonly #recorder: Recorder;
  readonly #buckets: readonly number[];
  readonly #pacer: Pacer;
  readonly #batchSize: number;
  readonly #versions: Versions;
  readonly #partitions: readonly Partition[];
  /** How far the batches reach, sent or not. Only the window knows how far they have been acknowledged. */
  readonly #position: Partition;
  readonly #window: WriteWindow<Partition>;
  /** For each bucket, the ids in all buckets before it: the measure of progress. */
  readonly #idsBefore = [0];
  #checkpointAt = performance.now();
  #writes = 0;
  /** The batch being filled. Where few ids change, it spans many buckets. */
  #batch: IndexChange[] = [];
  #batched = 0;

  constructor(task: PartitionTask, record: CohortRecord, { lease, writer, checkpoints }: Rights) {
    const { context } = lease;
    const move = record.move!;
    this.#task = task;
    this.#context = context;
    this.#writer = writer;
    this.#checkpoints = checkpoints;
    this.#index = new MemberIndex(context.store, record);
    this.#versions = { from: storedVersion(record, move.from), to: storedVersion(record, move.to) };
    this.#partitions = move.partitions;
    this.#position = { ...move.partitions[task.partition]! };
    this.#buckets = BUCKETS.slice(this.#position.next, this.#position.end);
    this.#recorder = new Recorder(lease, record, task.partition, this.#buckets);

    const {
      concurrency,
      pipelineSize,
      latencyBudget,
      maxWritesPerSecond = Number.POSITIVE_INFINITY,
    } = task.job.settings;
    const writesPerSecond = maxWritesPerSecond / Math.min(concurrency, move.partitions.length);
    this.#pacer = new Pacer({
      redis: context.store.redis,
      signal: lease.signal,
      latencyBudget,
      writesPerSecond,
      onBackOff: (backingOff) => {
        lease.reportBackOff(backingOff, task.partition);
        this.#report(task.partition);
      },
    });
    this.#window = new WriteWindow(this.#pacer, { ...this.#position });
    this.#batchSize = Math.min(pipelineSize, Math.ceil(writesPerSecond / LEAST_BATCHES_A_SECOND));

    for (const [bucket, { ids }] of this.#versions.from.manifest.entries()) {
      this.#idsBefore.push(this.#idsBefore[bucket]! + Math.max(ids, this.#versions.to.manifest[bucket]!.ids));
    }
  }

  /** Returns false if time ran short first. */
  async run(): Promise<boolean> {
    const { store, timeIsShort } = this.#context;
    const position = this.#position;
    for (const part of this.#partitions.keys()) this.#report(part);

    try {
      await this.#pacer.pace();
      for await (const diff of compareBuckets(
        store,
        this.#versions,
        this.#buckets,
        this.#task.job.settings.scanCount,
      )) {
        await this.#apply(diff);
        this.#report(this.#task.partition);
        if (position.written > 0 || (this.#writes > 0 && timeIsShort())) break;
        await this.#pacer.pace();
      }
      await this.#sendBatch();
    } finally {
      // The writer lease must not end while a write may still land.
      await this.#window.drain();
      this.#pacer.stop();
      await this.#recorder.close();
    }
    await this.checkpoint();
    this.#context.count('IndexWrites', this.#writes);
    return position.next === position.end;
  }

  /** Saves only what Redis has acknowledged. */
  async checkpoint(): Promise<void> {
    await this.#window.drain();
    await this.#checkpoints.save(this.#task.partition, this.#window.acknowledged);
    this.#checkpointAt = performance.now();
  }

  /** Leaves the position inside the bucket if time runs short. */
  async #apply(diff: BucketDiff): Promise<void> {
    const { before, added, removed } = diff;
    const position = this.#position;

    while (position.written < removed.length + added.length) {
      // Removals go first, as they free memory.
      const removing = position.written < removed.length;
      const start = removing ? position.written : position.written - removed.length;
      const ids = (removing ? removed : added).slice(start, start + this.#batchSize - this.#batched);
      this.#batch.push({ kind: removing ? 'remove' : 'add', ids });
      this.#batched += ids.length;
      position.written += ids.length;
      this.#writes += ids.length;
      if (this.#batched === this.#batchSize) await this.#sendBatch();

      if (position.written < removed.length + added.length && this.#context.timeIsShort()) return;
      if (performance.now() - this.#checkpointAt > CHECKPOINT_GAP_MS) await this.checkpoint();
    }

    await this.#recorder.add(position.next, diff);
    position.recorded = this.#recorder.recorded;
    position.next += 1;
    position.written = 0;
    position.before += before;
    position.added += added.length;
    position.removed += removed.length;
    // A rebuild may record much in a bucket where the index needs nothing.
    if (this.#recorder.isFull) await this.#sendBatch();
  }

  /** An empty batch writes nothing, and still carries the position past the buckets that had no change. */
  async #sendBatch(): Promise<void> {
    const [batch, writes] = [this.#batch, this.#batched];
    [this.#batch, this.#batched] = [[], 0];
    const record = this.#recorder.take();
    await this.#window.send(writes, { ...this.#position }, async () => {
      if (writes > 0) await this.#writer.write(() => this.#index.write(batch));
      if (record) await this.#writer.write(record);
    });
  }

  #report(part: number): void {
    const first = this.#partitions[part - 1]?.end ?? 0;
    const { next } = part === this.#task.partition ? this.#position : this.#partitions[part]!;
    const done = this.#idsBefore[next]! - this.#idsBefore[first]!;
    this.#context.report({ phase: 'applying', part, done, total: this.#idsBefore.at(-1) });
  }
}
