import { decodeNumbers } from '../blocks/bucket-lists.js';
import type { InboxStatus } from '../contract/status.js';
import type { CohortRecord } from '../core/record.js';
import type { StatusAmendment } from '../feature/feature.js';
import type { WorkContext } from '../feature/work.js';
import { inCohortBatches } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { giveUpIfDue, STAMPS_A_MS } from './inbox/delivery.js';
import { glanceAtInbox } from './inbox/glance.js';
import { listInboxes, readInboxEntries, readInboxes, readSkipped } from './inbox/inbox.js';
import { areTooLarge, inboxPart, noteInbox } from './rules.js';

/** Its entry, and the key of a page. */
const BYTES_A_DELIVERY = 600;

/** With about what the inbox takes in Redis. */
type InboxGlance = InboxStatus & { readonly bytes: number };

/** It also tells these copies of the records what it finds. */
export async function readInboxStatuses(
  store: Store,
  records: readonly CohortRecord[],
): Promise<StatusAmendment> {
  const read = async (record: CohortRecord): Promise<[string, InboxGlance]> => [
    record.cohort,
    await readInboxStatus(store, record),
  ];
  const inboxes = new Map(await Promise.all(records.filter((record) => inboxPart.of(record)).map(read)));
  return (before, record) => {
    const found = inboxes.get(record.cohort);
    if (!found) return before;
    const { bytes, ...inbox } = found;
    const status = { ...before, storedBytes: before.storedBytes! + bytes };
    if (status.state === 'loading') return { ...status, inbox };
    const state = areTooLarge(record) ? 'failed' : status.state;
    return { ...status, inbox, state, advice: adviceFor(record, status.advice) };
  };
}

/** For the alarm: how long the oldest push of any cohort has waited. */
export async function reportInboxAge({ store, count }: WorkContext): Promise<void> {
  let seconds = 0;
  for (const cohorts of inCohortBatches(await listInboxes(store))) {
    for (const { now, oldest } of await readInboxes(store, cohorts))
      seconds = Math.max(seconds, (now - (oldest?.stamp ?? now)) / STAMPS_A_MS / 1000);
  }
  count('InboxAge', seconds);
}

async function readInboxStatus(store: Store, record: CohortRecord): Promise<InboxGlance> {
  const { cohort } = record;
  const [{ head, deliveries }, skipped] = await Promise.all([
    glanceAtInbox(store, cohort),
    readSkipped(store, cohort),
  ]);
  // A request may have promoted a version since the record was read, which is no loss.
  noteInbox(record, head.now / STAMPS_A_MS, { ...head, applied: 0 }, inboxPart.of(record)!.revision);
  const { oldest } = head;
  const [first] = await readInboxEntries(store, cohort, head.first, Math.min(head.first + 1, head.next));
  const incomplete = deliveries
    .map((delivery) => giveUpIfDue(delivery, head))
    .filter(({ state, isPaged }) => isPaged && (state === 'open' || state === 'expired'))
    .sort((a, b) => a.openedAt - b.openedAt);
  return {
    bytes: first ? head.bytes - first.bytesBefore + (head.next - head.first) * BYTES_A_DELIVERY : 0,
    waiting: head.next - head.done,
    ids: oldest ? head.ids - oldest.idsBefore : 0,
    oldest: oldest && isoOf(oldest.stamp),
    hasList: head.list > head.applied || undefined,
    skipped: skipped && { members: skipped.members, at: isoOf(skipped.stamp) },
    incomplete: incomplete.map(({ pages, total, openedAt, state }) => ({
      pages: decodeNumbers(pages).length,
      total,
      since: isoOf(openedAt),
      expired: state === 'expired',
    })),
  };
}

function isoOf(stamp: number): string {
  return new Date(stamp / STAMPS_A_MS).toISOString();
}

function adviceFor(record: CohortRecord, usual: string | undefined): string | undefined {
  const { damage, move } = record;
  if (move || record.returning) return usual;
  if (damage) return `${usual} A pushed cohort may need a whole export or list for that.`;
  if (!areTooLarge(record)) return usual;
  return 'If the pushes that wait are right, raise --max-size and run apply with --force. A sync replaces them.';
}
