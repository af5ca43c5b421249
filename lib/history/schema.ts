// What `history`, `changes` and `explain` answer. A version is named by its `lastModified`.

import * as z from 'zod';
import { CohortSyncError } from '../contract/errors.js';
import type { IdScheme } from '../contract/id-scheme.js';
import type { ReportedAction } from '../contract/request.js';

/** One promotion. */
export interface HistoryEntry {
  readonly version: number;
  /** ISO 8601. */
  readonly time: string;
  readonly action: ReportedAction;
  readonly size: number;
  readonly added: number;
  readonly removed: number;
  readonly digest: string;
  readonly source: string | null;
  /** Whether `changes --since` and `rollback --to` can still go back to this version. */
  readonly inReach: boolean;
}

export interface MemberChange {
  readonly change: 'joined' | 'left';
  readonly id: string;
}

/** The two ends of a net change. `since` is 0 for a change from no members. */
export interface ChangeSpan {
  readonly since: number;
  readonly version: number;
}

/** Some of a net change. */
export interface ChangeBatch extends ChangeSpan {
  /** What the ids have been through. Absent when they are stored as they came. */
  readonly idScheme?: IdScheme | undefined;
  readonly joined: string[];
  readonly left: string[];
}

/** Says where the next page starts. It names both versions, so that no answer mixes two, and holds no id. */
export const pageTokenSchema = z
  .string()
  .regex(/^\d{1,15}-\d{1,15}-\d{1,3}-\d{1,3}$/, 'is not that of a page');

export interface ChangePage extends ChangeBatch {
  /** Absent on the last page. */
  readonly next?: string | undefined;
}

export interface Explanation {
  readonly cohort: string;
  readonly member: boolean;
  /** ISO 8601, or null when history does not reach back that far. */
  readonly since: string | null;
  /** The version in which the id last joined or left. */
  readonly version?: number | undefined;
  readonly reason: string;
  /** A likely slip, such as another group type. */
  readonly hint?: string | undefined;
}

const NOT_A_MOMENT = 'must be a version from history, or a time such as 2026-01-31T08:00:00Z';

/** A version, or a time as ISO 8601. A date alone is its start in UTC. Version 0 has no members. */
export const sinceSchema = z.union([z.int().min(0), z.iso.datetime({ offset: true }), z.iso.date()], {
  error: NOT_A_MOMENT,
});
export type Since = z.infer<typeof sinceSchema>;

/** For text, in which a version is all digits. */
export const sinceTextSchema = z.preprocess(
  (text) => (typeof text === 'string' && /^\d+$/.test(text) ? Number(text) : text),
  sinceSchema,
);

export const versionTextSchema = z
  .string()
  .regex(/^[1-9]\d{0,14}$/, 'must be a version, as history lists them')
  .transform(Number);

export class HistoryTooShort extends CohortSyncError {
  /** The oldest version that can still be gone back to. */
  readonly oldestVersion: number;

  constructor(problem: string, oldestVersion: number) {
    super('HistoryTooShort', `${problem} The oldest version in reach is ${oldestVersion}.`);
    this.oldestVersion = oldestVersion;
  }
}
