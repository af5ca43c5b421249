// What the record knows of a cohort's inbox. Each delivery gets a *stamp* when it is listed there, which follows
// the clock and always rises. The record says up to which stamp the live version accounts for them.
import { describeDamage } from '../contract/damage.js';
import type { Job } from '../contract/steps.js';
import { type CohortRecord, type Draft, versionOf } from '../core/record.js';
import { requireFormat } from '../store/format/format.js';

/** The inbox as it was seen. Stamps are 0 for none. */
export interface InboxReading {
  /** The newest stamp. */
  readonly revision: number;
  /** What a record has said to be applied. */
  readonly applied: number;
  /** Of the newest whole list: its stamp, and when its first page came. */
  readonly list: number;
  readonly listOpenedAt: number;
}

/** Comes before the first push is stored, so that no command of format 1 can overlook one. */
export function openInbox(record: Draft): NonNullable<Draft['inbox']> {
  requireFormat(record, { writer: 2 });
  record.inbox ??= { applied: 0, revision: 0, list: 0, listOpenedAt: 0 };
  return record.inbox;
}

/** `floor` is the revision that the record knew before the inbox was read. */
export function noteInbox(record: Draft, reading: InboxReading, floor: number): void {
  if (!record.inbox && reading.revision === 0) return;
  const inbox = openInbox(record);
  const wentBack = reading.revision < floor && inbox.revision === floor;
  if (wentBack || reading.applied > inbox.applied) inbox.mayHaveLost = true;
  inbox.applied = Math.max(inbox.applied, reading.applied);
  if (!wentBack && reading.revision <= inbox.revision) return;
  const { revision, list, listOpenedAt } = reading;
  Object.assign(inbox, { revision, list, listOpenedAt });
}

/** For pages that Redis has lost. Nothing up to `stamp` is tried again. Returns whether the loss is news. */
export function noteLostPushes(record: Draft, stamp = 0): boolean {
  const inbox = openInbox(record);
  const isNews = !inbox.mayHaveLost;
  inbox.mayHaveLost = true;
  inbox.applied = Math.max(inbox.applied, stamp);
  return isNews;
}

export function hasWaitingList({ inbox }: CohortRecord): boolean {
  return inbox !== undefined && inbox.list > inbox.applied;
}

export function hasWaitingPushes({ inbox }: CohortRecord): boolean {
  return inbox !== undefined && inbox.revision > inbox.applied;
}

type Release = Partial<Pick<Job, 'accept' | 'force'>>;

/** Why the pushes that wait cannot be applied now, if they cannot. */
export function obstacleToPushes(record: CohortRecord, { accept, force }: Release = {}): string | undefined {
  const { paused, held, inbox, live, lost, damage = 'record-lost' } = record;
  const hasList = hasWaitingList(record);
  if (hasList && (accept || force)) return undefined;
  if (paused)
    return `The cohort is paused, as ${paused.reason}. Pushes wait in its inbox until it is resumed.`;
  if (hasList && inbox!.tooLarge === inbox!.list) return 'Pushes wait behind a list that is too large.';
  if (hasList)
    return held && inbox!.judged === inbox!.list ? 'Pushes wait behind a list that is held.' : undefined;
  if (versionOf(record, live)?.damaged || (!live && lost))
    return `Pushes wait for a whole export or list, because ${describeDamage(damage)}.`;
  return undefined;
}

export function canTakePushes(record: CohortRecord, release?: Release): boolean {
  return hasWaitingPushes(record) && obstacleToPushes(record, release) === undefined;
}

/** So that a hold from now on is known to be this list's. */
export function beginList(record: Draft, stamp: number): void {
  openInbox(record).judged = stamp;
  record.held = undefined;
}

/** Trying it again would fail again, or succeed only for a request that does not know the cohort's limit. */
export function noteListTooLarge(record: Draft): void {
  const { inbox } = record;
  if (hasWaitingList(record) && inbox!.judged === inbox!.list) inbox!.tooLarge = inbox!.list;
}

/** The deliveries that a request applies to its content: those after one stamp, up to another. */
export function pushesFor(record: CohortRecord, job: Job): { after: number; upTo: number } {
  const { applied = 0, revision = 0, list = 0 } = record.inbox ?? {};
  const settled = Math.max(applied, job.list ?? job.replaces ?? 0);
  const mayGoOn = job.action !== 'edit' && !record.paused && list <= settled;
  return { after: job.replaces ?? applied, upTo: mayGoOn ? Math.max(settled, revision) : settled };
}

/** Whether anything has been pushed since a sync began, which would go on top of its export. */
export function hasLaterPushes({ inbox }: CohortRecord, { replaces = 0 }: Job): boolean {
  return inbox !== undefined && inbox.revision > replaces;
}

/** The live version accounts for the deliveries up to this stamp. A whole export also makes up for lost ones. */
export function settlePushes({ inbox }: Draft, upTo = 0, isWhole = false): void {
  if (!inbox) return;
  inbox.applied = Math.max(inbox.applied, upTo);
  if (isWhole) inbox.mayHaveLost = undefined;
}

/** For a cohort whose inbox has been removed along with its members. */
export function clearInbox(record: Draft): void {
  record.inbox &&= { applied: record.inbox.applied, revision: 0, list: 0, listOpenedAt: 0 };
}

/** For `Result.warning`. */
export function describeDiscarded({ from, to }: { from: number; to: number }): string {
  const [first, last] = [from, to].map((time) => new Date(time).toISOString());
  const when = first === last ? `at ${first}` : `from ${first} to ${last}`;
  return `This rollback discarded the pushes that came ${when}. Their sender will not repeat them.`;
}
