export const METRICS_NAMESPACE = 'CohortSync';

/** Each metric with its CloudWatch unit. Those about one cohort carry the dimension `Cohort`. */
export const METRIC_UNITS = {
  /** A sync ended with the index equal to its source, changed or not. */
  Refreshed: 'Count',
  Promoted: 'Count',
  Held: 'Count',
  Size: 'Count',
  Added: 'Count',
  Removed: 'Count',
  RowsRead: 'Count',
  /** Rows that were loaded, but do not look like ids. */
  OddRows: 'Count',
  IndexWrites: 'Count',
  /** Index entries that a verify found missing or extra. */
  Drift: 'Count',
  Damage: 'Count',
  /** Cohorts of which Redis had lost something that the vault gave back. */
  Restored: 'Count',
  /** How long the oldest push of any cohort has waited to be applied. */
  InboxAge: 'Seconds',
  ReclaimedKeys: 'Count',
  ReclaimedBytes: 'Bytes',
  /** A pass of GC came to its end. */
  Collected: 'Count',
  /** These four are about Redis: the figure of its worst primary, and the evictions of all since they started. */
  MemoryUsed: 'Percent',
  EngineCpu: 'Percent',
  ReplicationLag: 'Seconds',
  EvictedKeys: 'Count',
  /** These four come from consumers, with the dimension `Group`. */
  MessagesProcessed: 'Count',
  MessagesFailed: 'Count',
  MessagesOverflowed: 'Count',
  SubscriptionGaps: 'Count',
} as const;
export type MetricName = keyof typeof METRIC_UNITS;

/** CloudWatch takes only ASCII in a dimension. */
export function cohortDimension(cohort: string): { Cohort: string } {
  return { Cohort: encodeURIComponent(cohort) };
}
