// A feature keeps data of its own for a cohort. These are the duties that come with that.

import type { IdSieve } from '../blocks/erased-ids.js';
import type { CohortStatus } from '../contract/status.js';
import type { Job } from '../contract/steps.js';
import type { Precondition } from '../core/preconditions.js';
import type { CohortRecord } from '../core/record.js';
import type { ParsedKey } from '../store/keys.js';
import { Keys } from '../store/keys.js';
import type { Store } from '../store/store.js';

export interface Feature {
  /** Gives a check for the write that takes a request's turn, if it may have to refuse that request. */
  admission?(store: Store, job: Job): Promise<Precondition | undefined>;
  /** Reclaims what it no longer needs, after each request and in GC. It is safe beside anything else. */
  tidy?(store: Store, record: CohortRecord): Promise<void>;
  /** Takes erased ids out of its data. Only these buckets can have any. */
  purge?(store: Store, record: CohortRecord, erased: IdSieve, buckets: ReadonlySet<number>): Promise<void>;
  /** Reads what `status` needs for these records, and may note it in them, as they are copies. */
  readStatus?(store: Store, records: readonly CohortRecord[]): Promise<StatusAmendment>;
  /** Its keys among the buckets, for a deep GC. */
  readonly keyKind?: KeyKind;
}

export type StatusAmendment = (status: CohortStatus, record: CohortRecord) => CohortStatus;

/** A kind of key that holds blocks of ids. One is listed before its first write, and never again once it is dropped. */
export interface KeyKind {
  parse(keys: Keys, key: string): ParsedKey | undefined;
  /** Which numbers under this name are still listed. */
  listed(
    store: Store,
    name: ParsedKey,
    record: CohortRecord | undefined,
  ): Promise<(number: number) => boolean>;
}
