// What the steps ask of all inputs together.

import type { Content, Job } from '../contract/steps.js';
import type { CohortRecord, Draft } from '../core/record.js';
import { sparesOf } from '../core/staging.js';
import type { Input, Waiting } from '../feature/input.js';
import type { Lease } from '../feature/work.js';
import type { Change } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { INPUTS } from './features.js';

/** Reads how each input stands, and gives the change that tells the record. */
export async function readInputs(store: Store, record: CohortRecord): Promise<Change<void> | undefined> {
  const found = await Promise.all(INPUTS.map((input) => input.observe(store, record)));
  const changes = found.filter((change) => change !== undefined);
  if (changes.length === 0) return undefined;
  return (current, now) => {
    for (const change of changes) change(current, now);
  };
}

export async function observeInputs(lease: Lease, record: CohortRecord): Promise<CohortRecord> {
  const tell = await readInputs(lease.store, record);
  return tell ? (await lease.update(tell)).record : record;
}

/** Whether a version must be revised before it may go live, or stay so. */
export function isOutdated(record: CohortRecord, version: string | undefined): boolean {
  return version !== undefined && INPUTS.some((input) => input.isLackedBy?.(record, version));
}

export const SPARE_INPUTS: readonly Input[] = INPUTS.filter(({ revisesSpares }) => revisesSpares);

export function outdatedSpares(record: CohortRecord): string[] {
  return sparesOf(record).filter((id) => SPARE_INPUTS.some((input) => input.isLackedBy?.(record, id)));
}

export function hasOutdatedVersion(record: CohortRecord): boolean {
  return isOutdated(record, record.live) || outdatedSpares(record).length > 0;
}

/** The edits of content that wait, in each input that has any. A request may release those that are blocked. */
export function waitingEdits(record: CohortRecord, job?: Job): Waiting[] {
  return INPUTS.flatMap(({ edits }) => edits?.waiting(record, job) ?? []);
}

export function canTakeEdits(record: CohortRecord, job?: Job): boolean {
  return waitingEdits(record, job).some(({ kind }) => kind !== 'blocked');
}

/** Whether edits have come since a sync began, which would go on top of its content. */
export function hasLaterEdits(record: CohortRecord, { content }: Job): boolean {
  return INPUTS.some(({ name, edits }) => edits?.hasEditsAfter(record, content?.replaces[name] ?? 0));
}

export function settleInputs(record: Draft, revisionOf: (input: string) => number): void {
  for (const { name, edits } of INPUTS) edits?.settle(record, revisionOf(name));
}

export function refuseEdits(record: Draft, revisionOf: (input: string) => number): void {
  for (const { name, edits } of INPUTS) edits?.refuse(record, revisionOf(name));
}

export async function readEditRevisions(store: Store, cohort: string): Promise<Content['replaces']> {
  const revisions: Content['replaces'] = {};
  for (const { name, edits } of INPUTS) if (edits) revisions[name] = await edits.readRevision(store, cohort);
  return revisions;
}

/** Unlinks all that the inputs store for a cohort. The write that follows must forget them. */
export async function removeInputs(store: Store, cohort: string): Promise<void> {
  for (const input of INPUTS) await input.remove?.(store, cohort);
}

export function forgetInputs(record: Draft): void {
  for (const input of INPUTS) input.forget?.(record);
}
