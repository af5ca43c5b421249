// A Lambda can outlive its execution, and a cluster cannot tie a write on one shard to a check of the record on
// another. So whoever writes to the index or its markers holds a writer lease, and no move starts while one is out.
import { noteIfRecordReplaced } from '../../core/damage.js';
import { grantWriter, retireWriter } from '../../core/leases.js';
import { type CohortRecord, newId } from '../../core/record.js';
import { type Change, updateRecord } from '../../store/record-store.js';
import { type Store, withStore } from '../../store/store.js';
import type { CohortLease } from '../cohort-lease.js';

/** A writer stops after this share of its lease. The rest is the margin for writes that are on their way. */
const WRITING_SHARE = 2 / 3;
const RECONNECT_MS = 1000;

/** Makes the write that grants or renews a writer lease, together with whatever must go with it. */
export type Grant<T> = (grant: Change<void>) => Promise<T>;

export class WriterLease {
  readonly #lease: CohortLease;
  readonly #id = newId();
  /** Of the record that granted the lease. */
  #recordId: string | undefined;
  #unanswered = 0;
  #deadline = 0;
  #timer: NodeJS.Timeout | undefined;
  #renewing: Promise<unknown> = Promise.resolve();
  #ended = false;

  constructor(lease: CohortLease) {
    this.#lease = lease;
  }

  /** Takes the lease, and keeps it until it is ended. */
  take(): Promise<CohortRecord> {
    return this.renew(async (grant) => (await this.#lease.update(grant)).record);
  }

  /** Takes or renews the lease through `how`, which is then repeated in the background. */
  async renew<T>(how: Grant<T>): Promise<T> {
    const { store, lengthMs, renewalGapMs } = this.#lease;
    const askedAt = performance.now();
    const value = await how((record, now) => {
      this.#recordId ??= record.id;
      grantWriter(record, this.#id, now + lengthMs);
    });
    if (this.#ended) return value;

    this.#deadline = Math.max(this.#deadline, askedAt + lengthMs * WRITING_SHARE);
    store.redis.setDeadline(this.#deadline);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(
      () => {
        this.#renewing = this.renew(how).catch((error: unknown) => this.#lease.abort(error));
      },
      askedAt + renewalGapMs - performance.now(),
    );
    return value;
  }

  /** Every write that the lease covers goes through here, so that it is known whether one may still land. */
  async write<T>(writes: () => Promise<T>): Promise<T> {
    this.#unanswered += 1;
    const value = await writes();
    this.#unanswered -= 1;
    return value;
  }

  /** If this fails, the lease runs out instead, which is what it is for. */
  async end(): Promise<void> {
    this.#ended = true;
    clearTimeout(this.#timer);
    await this.#renewing;
    if (!this.#recordId) return;

    const { store, lengthMs } = this.#lease;
    store.redis.clearDeadline();
    // While the connection works, all that was sent on it has been answered.
    await this.#retire(store, 0).catch(() => {});
    if (!store.redis.closed) return;

    const marginMs = this.#unanswered > 0 ? lengthMs * (1 - WRITING_SHARE) : 0;
    const signal = AbortSignal.timeout(RECONNECT_MS);
    await withStore(store.location, (fresh) => this.#retire(fresh, marginMs), signal).catch(() => {});
  }

  async #retire(store: Store, marginMs: number): Promise<void> {
    await updateRecord(store, this.#lease.job.cohort, (record, now) => {
      retireWriter(record, this.#id, now, Math.ceil(now + marginMs));
      // After a flush, another request may have taken the cohort for new while this writer still wrote.
      noteIfRecordReplaced(record, this.#recordId!);
    });
  }
}

export async function withWriterLease<T>(
  lease: CohortLease,
  work: (writer: WriterLease) => Promise<T>,
): Promise<T> {
  const writer = new WriterLease(lease);
  try {
    return await work(writer);
  } finally {
    await writer.end();
  }
}

/** Runs writes under a writer lease of their own. */
export function asWriter<T>(lease: CohortLease, writes: (record: CohortRecord) => Promise<T>): Promise<T> {
  return withWriterLease(lease, async (writer) => {
    const record = await writer.take();
    return writer.write(() => writes(record));
  });
}
