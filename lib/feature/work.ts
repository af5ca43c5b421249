// What the engine gives a feature to work with.

import type { MetricName } from '../contract/metrics.js';
import type { Job } from '../contract/steps.js';
import type { CohortRecord } from '../core/record.js';
import type { Change, Update } from '../store/record-store.js';
import type { Store } from '../store/store.js';

export type LogFields = Readonly<Record<string, unknown>>;

export interface Log {
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
}

/** One invocation of a Lambda, or of its handler on this machine. */
export interface WorkContext {
  readonly store: Store;
  readonly signal: AbortSignal;
  readonly log: Log;
  readonly count: (metric: MetricName, value: number) => void;
  /** Work that can continue in a further invocation should hand over now. */
  readonly timeIsShort: () => boolean;
}

/** A request's hold on its cohort. */
export interface Lease {
  readonly context: WorkContext;
  readonly store: Store;
  readonly job: Job;
  /** Aborts when the lease is lost or the invocation must stop. */
  readonly signal: AbortSignal;
  /** Checks the lease, renews it and changes the record, in one write. */
  update<T>(change: Change<T>): Promise<Update<T>>;
  renew(): Promise<CohortRecord>;
}
