// What the record knows of a cohort's inbox. Each delivery gets a *stamp* when it is listed there, which follows
// the clock and always rises. The inbox's revision is its newest stamp, and 0 stands for none.

import * as z from 'zod';
import { describeDamage } from '../contract/damage.js';
import type { Job } from '../contract/steps.js';
import { holdIds } from '../core/group-type.js';
import { partOfRecord } from '../core/part.js';
import type { CohortRecord, Draft } from '../core/record.js';
import { versionOf } from '../core/record.js';
import type { Release, Waiting } from '../feature/input.js';
import { coveredBy } from '../feature/input.js';

export const PUSHES = 'pushes';

const inboxStateSchema = z.object({
  revision: z.number(),
  /** The live version accounts for the deliveries up to this stamp. */
  applied: z.number(),
  /** Of the newest whole list: its stamp, and when its first page came. */
  list: z.number(),
  listOpenedAt: z.number(),
  /** The deliveries up to this stamp would have taken the cohort past `maxSize`. */
  tooLarge: z.number().optional(),
});
type InboxState = z.infer<typeof inboxStateSchema>;

export const inboxPart = partOfRecord(PUSHES, inboxStateSchema);

/** The inbox as it was seen. Its `applied` is what some record has said. */
export interface InboxReading
  extends Readonly<Pick<InboxState, 'revision' | 'applied' | 'list' | 'listOpenedAt'>> {
  /** It has deliveries, or pages of one that is still arriving. */
  readonly holdsIds: boolean;
}

/** Notes that the cohort has an inbox, so that the record knows of it by the time that a push is stored. */
export function openInbox(record: Draft, now: number): InboxState {
  holdIds(record, now);
  return inboxPart.edit(record) ?? inboxPart.set(record, emptyState(0));
}

/** `floor` is the revision that the record knew before the inbox was read. */
export function noteInbox(record: Draft, now: number, reading: InboxReading, floor: number): void {
  const inbox = reading.holdsIds ? openInbox(record, now) : inboxPart.edit(record);
  if (!inbox) return;
  const wentBack = reading.revision < floor && inbox.revision === floor;
  inbox.applied = Math.max(inbox.applied, reading.applied);
  if (!wentBack && reading.revision <= inbox.revision) return;
  const { revision, list, listOpenedAt } = reading;
  Object.assign(inbox, { revision, list, listOpenedAt });
}

export function waitingPushes(record: CohortRecord, { accept, force }: Release = {}): Waiting | undefined {
  const { paused, held, hold, live, lost, damage = 'record-lost' } = record;
  const inbox = inboxPart.of(record);
  if (!inbox || inbox.revision <= inbox.applied) return undefined;
  const blocked = (reason: string): Waiting => ({ kind: 'blocked', reason });
  const hasList = inbox.list > inbox.applied;
  const list: Waiting = {
    kind: 'list',
    content: {
      kind: 'list',
      input: PUSHES,
      revision: inbox.list,
      replaces: { [PUSHES]: inbox.listOpenedAt },
    },
  };

  if (hasList && (accept || force)) return list;
  if (paused)
    return blocked(
      `The cohort is paused, as ${paused.reason}. Pushes wait in its inbox until it is resumed.`,
    );
  if (areTooLarge(record) && !force) return blocked('Pushes wait, as they would make the cohort too large.');
  const isListHeld = held && hold && coveredBy(hold.content, PUSHES) >= inbox.list;
  if (hasList) return isListHeld ? blocked('Pushes wait behind a version that is held.') : list;
  if (versionOf(record, live)?.damaged || lost)
    return blocked(`Pushes wait for a whole export or list, because ${describeDamage(damage)}.`);
  return { kind: 'edits' };
}

/** A list that is too large would only fail again. Changes are tried again with the next, which may make room. */
export function areTooLarge(record: CohortRecord): boolean {
  const { applied = 0, revision = 0, list = 0, tooLarge = 0 } = inboxPart.of(record) ?? {};
  return tooLarge > applied && tooLarge >= (list > applied ? list : revision);
}

export function refusePushes(record: Draft, upTo: number): void {
  const inbox = inboxPart.edit(record);
  if (inbox) inbox.tooLarge = upTo;
}

/** The deliveries that a request applies to its content: those after one stamp, up to another. */
export function pushesFor(record: CohortRecord, { content, force }: Job): { after: number; upTo: number } {
  const { applied = 0, revision = 0, list = 0, tooLarge = 0 } = inboxPart.of(record) ?? {};
  const settled = Math.max(applied, content ? coveredBy(content, PUSHES) : 0);
  const isRefused = content ? tooLarge > settled : tooLarge >= revision && !force;
  const mayGoOn = !record.paused && list <= settled && !isRefused && (content !== undefined || !record.lost);
  return {
    after: content?.replaces[PUSHES] ?? applied,
    upTo: mayGoOn ? Math.max(settled, revision) : settled,
  };
}

/** Accepting a held version applies the later deliveries on top of it, so they are needed while it is stored. */
export function pushesNeededAfter({ hold }: CohortRecord): number {
  return hold?.version ? (hold.content.replaces[PUSHES] ?? 0) : Number.POSITIVE_INFINITY;
}

export function hasPushesAfter(record: CohortRecord, stamp: number): boolean {
  return (inboxPart.of(record)?.revision ?? 0) > stamp;
}

export function settlePushes(record: Draft, upTo: number): void {
  const inbox = inboxPart.edit(record);
  if (inbox) inbox.applied = Math.max(inbox.applied, upTo);
}

/** For an inbox that has been written afresh from outside Redis. */
export function resetInbox(record: Draft, applied: number): void {
  inboxPart.set(record, emptyState(applied));
}

/** Pages that were answered for are gone, so the content is unknown until a whole one comes. */
export function noteLostPages(record: Draft, upTo = 0): void {
  record.lost = true;
  settlePushes(record, upTo);
}

/** Forgets the inbox, once a delete has removed it along with the members. */
export function clearInbox(record: Draft): void {
  const inbox = inboxPart.of(record);
  if (inbox) inboxPart.set(record, emptyState(Math.max(inbox.applied, inbox.revision)));
}

/** Whether pushes could be applied, and no request is about to. It would first finish any move. */
export function needsRequest(record: CohortRecord): boolean {
  const waiting = waitingPushes(record);
  return waiting !== undefined && waiting.kind !== 'blocked' && !record.lease && record.waiters.length === 0;
}

function emptyState(applied: number): InboxState {
  return { applied, revision: 0, list: 0, listOpenedAt: 0 };
}
