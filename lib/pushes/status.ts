import { decodeNumbers } from '../blocks/bucket-lists.js';
import type { CohortRecord } from '../core/record.js';
import type { StepContext } from '../engine/context.js';
import { inBatches, listInboxes } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { giveUpIfDue, STAMPS_A_MS } from './inbox/delivery.js';
import { readInbox, readInboxes } from './inbox/inbox.js';
import { readDeliveries } from './inbox/notes.js';
import { noteInbox } from './rules.js';
import type { InboxStatus } from './schema.js';

/** For those of the cohorts that take pushes. It also tells these copies of their records what it finds. */
export async function readInboxStatuses(
  store: Store,
  records: readonly CohortRecord[],
): Promise<Map<string, InboxStatus>> {
  const read = async (record: CohortRecord): Promise<[string, InboxStatus]> => [
    record.cohort,
    await readInboxStatus(store, record),
  ];
  return new Map(await Promise.all(records.filter(({ inbox }) => inbox).map(read)));
}

/** For the alarm: how long the oldest push of any cohort has waited. */
export async function reportInboxAge({ store, count }: StepContext): Promise<void> {
  let seconds = 0;
  for (const cohorts of inBatches(await listInboxes(store))) {
    for (const { now, oldest } of await readInboxes(store, cohorts))
      seconds = Math.max(seconds, (now - (oldest?.stamp ?? now)) / STAMPS_A_MS / 1000);
  }
  count('InboxAge', seconds);
}

async function readInboxStatus(store: Store, record: CohortRecord): Promise<InboxStatus> {
  const { cohort } = record;
  const [head, deliveries] = await Promise.all([readInbox(store, cohort), readDeliveries(store, cohort)]);
  // A request may have promoted a version since the record was read, which is no loss.
  noteInbox(record, { ...head, applied: 0 }, record.inbox!.revision);
  const { oldest } = head;
  const incomplete = [...deliveries.values()]
    .map((delivery) => giveUpIfDue(delivery, head))
    .filter(({ state, isPaged }) => isPaged && (state === 'open' || state === 'expired'))
    .sort((a, b) => a.openedAt - b.openedAt);
  return {
    waiting: head.next - head.done,
    ids: oldest ? head.ids - oldest.idsBefore : 0,
    oldest: oldest && isoOf(oldest.stamp),
    hasList: head.list > head.applied || undefined,
    incomplete: incomplete.map(({ pages, total, openedAt, state }) => ({
      pages: decodeNumbers(pages).length,
      total,
      since: isoOf(openedAt),
      expired: state === 'expired',
    })),
    mayHaveLost: record.inbox!.mayHaveLost,
  };
}

function isoOf(stamp: number): string {
  return new Date(stamp / STAMPS_A_MS).toISOString();
}
