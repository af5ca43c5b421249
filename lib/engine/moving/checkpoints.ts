import { confirmGeneration } from '../../core/generation.js';
import { saveProgress } from '../../core/moves.js';
import type { CohortRecord, Partition } from '../../core/record.js';
import type { CohortLease } from '../cohort-lease.js';
import { type Advance, advanceGeneration } from './generations.js';
import type { WriterLease } from './writer-lease.js';

/** How a Diff worker shows how far it has come, on the shards and in the record (rules 1 and 14). */
export class Checkpoints {
  readonly #lease: CohortLease;
  readonly #writer: WriterLease;
  #written = 0;

  constructor(lease: CohortLease, writer: WriterLease) {
    this.#lease = lease;
    this.#writer = writer;
  }

  /** Takes the writer lease. Nothing may be written to the index before this resolves. */
  async begin(): Promise<CohortRecord> {
    return (await this.#advance()).record;
  }

  /** Work counts as done only once a failover cannot undo it, and a shard that loses it will be noticed. */
  async save(partition: number, position: Partition): Promise<void> {
    const lease = this.#lease;
    const { generation } = await this.#advance();
    await lease.update((record) => confirmGeneration(record, generation));
    // Had a shard gone back before that write, a new worker could have raised its generation without noticing.
    // That would have broken this worker's connection to it.
    await lease.store.redis.ping();
    await lease.update((record) => saveProgress(record, partition, position));
  }

  /** Each renewal of the writer lease raises the shards, so a record that goes back learns of what it forgot. */
  #advance(): Promise<Advance> {
    return this.#writer.renew(async (grant) => {
      const advance = await advanceGeneration(this.#lease, { floor: this.#written, alongside: grant });
      this.#written = Math.max(this.#written, advance.generation);
      return advance;
    });
  }
}
