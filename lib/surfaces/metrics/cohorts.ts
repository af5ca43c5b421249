import { COHORT_STATES, type CohortStatus, inboxAgeOf } from '../../contract/status.js';
import type { Family } from './families.js';

const epochSeconds = (time = ''): number => Date.parse(time) / 1000;

/** Under the label `cohort`. They come from its record, so every process that serves them gives the same. */
export const COHORT_FAMILIES: readonly Family<CohortStatus>[] = [
  {
    name: 'state',
    help: '1 for the state that the cohort is in, and 0 for the others.',
    by: { label: 'state', values: COHORT_STATES },
    value: (status, state) => status.state === state,
  },
  {
    name: 'stale',
    help: '1 if no sync has succeeded for its staleAfter.',
    value: ({ stale = false }) => stale,
  },
  {
    name: 'stale_after_seconds',
    help: 'How long the cohort may go without a successful sync.',
    value: ({ staleAfter }) => staleAfter,
  },
  { name: 'members', help: 'Members of the live version.', value: ({ size }) => size },
  {
    name: 'stored_bytes',
    help: 'About what it takes in Redis, besides the index.',
    value: ({ storedBytes }) => storedBytes,
  },
  { name: 'index_bytes', help: 'About its share of the index.', value: ({ indexBytes }) => indexBytes },
  {
    name: 'last_changed_timestamp_seconds',
    help: 'When the live version went live.',
    value: ({ lastChanged }) => epochSeconds(lastChanged),
  },
  {
    name: 'last_checked_timestamp_seconds',
    help: 'When a sync last found or made the index equal to the source.',
    value: ({ lastChecked }) => epochSeconds(lastChecked),
  },
  {
    name: 'source_written_timestamp_seconds',
    help: 'When the source of the live version was written.',
    value: ({ source }) => epochSeconds(source?.written),
  },
  {
    name: 'last_sync_duration_seconds',
    help: 'How long the last successful sync took from its request, waiting included.',
    value: ({ lastSyncSeconds }) => lastSyncSeconds,
  },
  {
    name: 'members_added_total',
    help: 'Members that have joined.',
    value: ({ totals }) => totals?.added ?? 0,
  },
  {
    name: 'members_removed_total',
    help: 'Members that have left.',
    value: ({ totals }) => totals?.removed ?? 0,
  },
  {
    name: 'failures_total',
    help: 'Requests that failed or vanished.',
    value: ({ totals }) => totals?.failures ?? 0,
  },
  {
    name: 'inbox_waiting_ids',
    help: 'Pushed ids that have not been applied yet.',
    value: ({ inbox }) => inbox?.ids,
  },
  {
    name: 'inbox_age_seconds',
    help: 'How long the oldest of those has waited.',
    value: ({ inbox }) => inbox && inboxAgeOf(inbox),
  },
  {
    name: 'inbox_incomplete_exports',
    help: 'Pushed exports of which pages are missing.',
    value: ({ inbox }) => inbox?.incomplete.length,
  },
  {
    name: 'drifted_entries',
    help: 'Index entries that the last verify found missing or extra.',
    value: ({ drift = 0 }) => drift,
  },
];
