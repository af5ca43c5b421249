import type { GcPass } from '../contract/gc.js';
import { assertSameLayout, layoutNeeded } from '../contract/layout.js';
import type { Result } from '../contract/result.js';
import type { Job } from '../contract/steps.js';
import type { CohortRecord } from '../core/record.js';
import type { IdSink, Reading } from '../sources/reading.js';
import type { Store } from '../store/store.js';
import type { CohortLease } from './cohort-lease.js';
import type { StepContext } from './context.js';

/** Whoever's index a refresh writes to: ours, or that of another system, which must be kept in step. */
export interface IndexHost {
  /** Gives a check for the write that admits a request. If that throws, the request has displaced nobody. */
  admission(store: Store, job: Job): Promise<(record: CohortRecord) => void>;
  /** Runs before Plan decides. Gives what the request must wait for, if anything. */
  prepare(lease: CohortLease): Promise<string | undefined>;
  /** Reads the host's own copy of the cohort, which is the source of an adoption. */
  readCopy(lease: CohortLease, record: CohortRecord, sink: IdSink): Promise<Reading>;
  /** Runs before Commit starts a move to this version. */
  beforeMove(lease: CohortLease, version: string): Promise<void>;
  /** Tells the host of an applied move, before the record flips. Undefined means damage, which it has noted. */
  publish(
    lease: CohortLease,
    version: string | undefined,
  ): Promise<{ lastModified?: number | undefined } | undefined>;
  /** Hands the cohort back to the host. */
  release(lease: CohortLease): Promise<Result>;
  /** The last part of a deep GC: reclaims what the host has leaked. Returns false if time ran short first. */
  collectLeftovers(pass: GcPass, context: StepContext): Promise<boolean>;
}

/** The index under our own prefix, which nobody else writes to. */
export const NATIVE_INDEX: IndexHost = {
  admission: async (_store, job) => {
    if (job.content?.kind === 'host' || job.action === 'release') throw layoutNeeded();
    return (record) => assertSameLayout(record.cohort, record.layout, undefined);
  },
  prepare: async () => undefined,
  readCopy: () => Promise.reject(layoutNeeded()),
  beforeMove: async () => {},
  publish: async () => ({}),
  release: () => Promise.reject(layoutNeeded()),
  collectLeftovers: async () => true,
};
