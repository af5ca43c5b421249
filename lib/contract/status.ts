import type { Formula } from './formula.js';
import type { IdScheme } from './id-scheme.js';
import type { Action, ReportedAction } from './request.js';
import type { Result } from './result.js';
import type { SettingOverrides } from './settings.js';
import type { VaultStatus } from './vault.js';

/** From the most worrying to the least. */
export const COHORT_STATES = [
  'failed',
  'held',
  'loading',
  'paused',
  'never loaded',
  'empty',
  'live',
] as const;
export type CohortState = (typeof COHORT_STATES)[number];

/** What `status` says of a cohort. Times are ISO 8601. */
export interface CohortStatus {
  readonly cohort: string;
  /** The first that applies of loading, failed, held and paused; otherwise what is live. */
  readonly state: CohortState;
  readonly size: number;
  /** From its definition. */
  readonly owner?: string | undefined;
  readonly description?: string | undefined;
  readonly groupType?: string | undefined;
  /** What its ids have been through. Absent when they are stored as they came. */
  readonly idScheme?: IdScheme | undefined;
  /** Of the live version. Absent when there is none. */
  readonly digest?: string | undefined;
  readonly lastChanged?: string | undefined;
  /** When a sync last found or made the index equal to the source. */
  readonly lastChecked?: string | undefined;
  /** What the change at `lastChanged` did. */
  readonly lastChange?: { added: number; removed: number } | undefined;
  /** How long the sync at `lastChecked` took from its request, waiting included. */
  readonly lastSyncSeconds?: number | undefined;
  /** Where the live version was read from, and when that was written if the source says. */
  readonly source?: { location: string; written?: string | undefined } | undefined;
  /** The stored rules that every request follows. `configured` says that a config lists the cohort. */
  readonly definition?:
    | { configured: boolean; source?: string | undefined; settings: SettingOverrides }
    | undefined;
  /** Of a computed cohort: its formula, the cohorts that it uses, and whether it has yet to follow a change in them. */
  readonly formula?: Formula | undefined;
  readonly inputs?: string[] | undefined;
  readonly behind?: boolean | undefined;
  /** The cohorts whose formulas name this one. */
  readonly dependants?: string[] | undefined;
  /** Seconds without a successful sync after which the cohort is stale. Absent is never. */
  readonly staleAfter?: number | undefined;
  readonly stale?: boolean | undefined;
  /** Why a `run` has rejected an edit of the config. It is given for every cohort that a config lists. */
  readonly configRejected?: string | undefined;
  readonly deleted?: boolean | undefined;
  /** About what it takes in Redis besides the index: its versions, history, pins and pushes. */
  readonly storedBytes?: number | undefined;
  /** About its share of the index, from a sample. An id's key is shared equally among that id's cohorts. */
  readonly indexBytes?: number | undefined;
  /** Counts that only rise: members that joined and left, and requests that failed. */
  readonly totals?: { added: number; removed: number; failures: number } | undefined;
  /** Index entries that the last verify found missing or extra. */
  readonly drift?: number | undefined;
  /** `waiting` says that the members do not agree with them yet. */
  readonly pins?: { count: number; waiting: boolean } | undefined;
  /** The prefix's vault, if it has one. */
  readonly vault?: VaultStatus | undefined;
  /** Present for a cohort that has had pushes. */
  readonly inbox?: InboxStatus | undefined;
  /** The cohort may still hold erased ids. */
  readonly erasure?: 'unfinished' | undefined;
  readonly previous?: { size: number; keptUntil: string } | undefined;
  readonly running?:
    | { action: Action; phase: string; percent?: number | undefined; since: string }
    | undefined;
  readonly waiting?: number | undefined;
  /** What the running request is waiting for, and until when. */
  readonly waitingFor?: string | undefined;
  /** A move that has changed part of the index. */
  readonly unfinished?: { action: ReportedAction; percent: number } | undefined;
  readonly paused?: { reason: string; since: string } | undefined;
  readonly held?: Result | undefined;
  /** The stored version that `accept` would load. A later sync that fails or changes nothing leaves it there. */
  readonly heldVersion?: { digest: string; keptUntil: string } | undefined;
  readonly lastError?: { name: string; message: string; at?: string | undefined } | undefined;
  /** A code for why the index needs a rebuild. */
  readonly damage?: string | undefined;
  /** The version that a rollback would return to: the live one, if the index has begun to leave it. */
  readonly rollbackRestores?: 'live' | 'previous' | undefined;
  /** Given to a rollback, it ties that to the versions which this status shows. */
  readonly rollbackToken?: string | undefined;
  /** What an operator should do, if anything. */
  readonly advice?: string | undefined;
}

/** All that a cohort takes in Redis. */
export function memoryOf({ storedBytes = 0, indexBytes = 0 }: CohortStatus): number {
  return storedBytes + indexBytes;
}

/** A retry does not hide a failure: one that hangs each time is nearly always loading. */
export function isFailing({ state, lastError }: CohortStatus): boolean {
  return state === 'failed' || (state === 'loading' && lastError !== undefined);
}

/** What makes `status --check` fail. */
export function needsAttention(status: CohortStatus): boolean {
  const { state, stale, configRejected, vault } = status;
  return (
    isFailing(status) ||
    state === 'held' ||
    stale === true ||
    (configRejected ?? vault?.problem) !== undefined
  );
}

/** In bytes, of all primaries together, whatever else they hold. */
export interface MemoryUse {
  readonly used: number;
  /** Absent without a maxmemory. */
  readonly limit?: number | undefined;
}

/** Times are ISO 8601. */
export interface InboxStatus {
  /** Whole deliveries that have not been applied, their ids, and when the oldest came. */
  readonly waiting: number;
  readonly ids: number;
  readonly oldest?: string | undefined;
  /** One of them is a whole list, behind which the later ones wait. */
  readonly hasList?: boolean | undefined;
  /** The latest push that listed members with no usable id: how many, and when it came. */
  readonly skipped?: { members: number; at: string } | undefined;
  /** Deliveries of which pages are missing. */
  readonly incomplete: { pages: number; total?: number | undefined; since: string; expired: boolean }[];
}

/** In seconds. */
export function inboxAgeOf({ oldest }: InboxStatus, now = Date.now()): number {
  return oldest === undefined ? 0 : Math.max(0, now - Date.parse(oldest)) / 1000;
}
