// An *input* changes a cohort without an export. It is stored first, outside the record and with a revision that
// rises. A request then derives a version that holds that revision.

import type { BucketRevision } from '../blocks/revise.js';
import { type Content, type Job, listOf, type ReadableContent } from '../contract/steps.js';
import type { CohortRecord, Draft } from '../core/record.js';
import type { Held, Provenance, Version } from '../core/version.js';
import type { IdSink, Reading } from '../sources/reading.js';
import type { Change } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import type { Feature } from './feature.js';
import type { Lease } from './work.js';

export interface Input extends Feature {
  /** Its key in a version's `holds`. It is stored, so it never changes. */
  readonly name: string;
  /** How history names it as the cause of a change. */
  readonly label: string;
  /**
   * Reads how it stands, since whoever changed it may have died before telling the record. Gives the change that
   * tells the record, unless that knows.
   */
  observe(store: Store, record: CohortRecord): Promise<Change<void> | undefined>;
  /** Whether this version must be revised before it may go live, or stay so. */
  isLackedBy?(record: CohortRecord, version: string): boolean;
  /** The previous and the held version are revised at once too, and not only when they go live. */
  readonly revisesSpares?: boolean;
  /** What must change in a version for it to hold the newest revision. The record has observed the input. */
  revise(lease: Lease, record: CohortRecord, base: string | undefined): Promise<Revision | undefined>;
  /** For a delete: `remove` unlinks its keys, and `forget` then clears its state in the record. */
  remove?(store: Store, cohort: string): Promise<void>;
  forget?(record: Draft): void;
  /** Present if it changes the content. A pause then holds it back, and an export or a rollback undoes it. */
  readonly edits?: ContentEdits;
}

export interface Revision {
  /** What the new version will hold of the input. */
  readonly held?: Held | undefined;
  /** Those that it may change. */
  readonly buckets: readonly number[];
  /** Called for each bucket that is rewritten, for whichever input's sake, in rising order. */
  of(bucket: number): Promise<BucketRevision> | BucketRevision;
  /** Adds to `of`, given the ids that all revisions edit in the bucket. */
  ofEdited?(ids: readonly string[]): Promise<BucketRevision>;
  /** Present if it edits the content: what the version then says of where that came from. */
  readonly labels?: (Provenance & Pick<Version, 'discards'>) | undefined;
}

/** What waits in an input that changes the content. */
export type Waiting =
  | { readonly kind: 'edits' }
  | { readonly kind: 'list'; readonly content: ReadableContent }
  | { readonly kind: 'blocked'; readonly reason: string };

/** What lets a request try edits again that the brake or the cap on size has stopped. */
export type Release = Partial<Pick<Job, 'accept' | 'force'>>;

export interface ContentEdits {
  /** The newest revision. A sync replaces the edits up to the one that it finds when it begins. */
  readRevision(store: Store, cohort: string): Promise<number>;
  hasEditsAfter(record: CohortRecord, revision: number): boolean;
  waiting(record: CohortRecord, release?: Release): Waiting | undefined;
  /** A reconcile is about to observe the input, so whatever comes from now on needs another request. */
  takeUp(store: Store, record: CohortRecord): Promise<void>;
  /** For an input that has lists of its own. */
  readList?(lease: Lease, revision: number, sink: IdSink): Promise<Reading>;
  /** The edits up to this revision would make the cohort too large, so they wait. */
  refuse(record: Draft, revision: number): void;
  /** The live version accounts for the edits up to this revision. */
  settle(record: Draft, revision: number): void;
}

/** The revision of an input up to which this content leaves nothing to apply. */
export function coveredBy(content: Content, input: string): number {
  const list = listOf(content);
  const own = list?.input === input ? list.revision : 0;
  return Math.max(content.replaces[input] ?? 0, own);
}
