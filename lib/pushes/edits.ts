// How a request takes in what waits in the inbox.
import { forEachChange } from '../blocks/changes.js';
import { BUCKET_COUNT, BUCKETS } from '../blocks/hash.js';
import { quoted } from '../contract/errors.js';
import { counted, sum } from '../contract/figures.js';
import type { CohortRecord } from '../core/record.js';
import { Replan } from '../core/replan.js';
import type { CohortLease } from '../engine/cohort-lease.js';
import type { ContentEdit } from '../engine/derive.js';
import type { IdSink, Reading } from '../sources/reading.js';
import { STAMPS_A_MS } from './inbox/delivery.js';
import {
  type InboxEntry,
  isForgettable,
  readInbox,
  readPages,
  releaseClaim,
  walkInbox,
} from './inbox/inbox.js';
import { PushedEdits } from './pushed-edits.js';
import { noteInbox, noteLostPushes } from './rules.js';

/** With more than this, the pages are read several times, each time for some of the buckets. */
const BYTES_A_PASS = 48_000_000;
/** What an id takes in memory beyond what it takes in a page. */
const BYTES_AROUND_ID = 5;

const LIST = 'a pushed list';

/** When pushes came, from their stamps. */
export function periodOf(first: number, last: number): { from: number; to: number } {
  return { from: Math.floor(first / STAMPS_A_MS), to: Math.floor(last / STAMPS_A_MS) };
}

/** Tells the record how the inbox stands. It may not know, as pushes are stored without a word to it. */
export async function observeInbox(lease: CohortLease, record: CohortRecord): Promise<CohortRecord> {
  const { store, job } = lease;
  if (record.inbox && job.action === 'apply') await store.redis.call(releaseClaim(store, job.cohort));
  const head = await readInbox(store, job.cohort);
  const floor = record.inbox?.revision ?? 0;
  if (head.revision === floor && head.applied <= (record.inbox?.applied ?? 0)) return record;
  return (await lease.update((current) => noteInbox(current, head, floor))).record;
}

/** What the deliveries after one stamp and up to another do to the content. Undefined if there are none. */
export async function pushedEdit(
  lease: CohortLease,
  record: CohortRecord,
  { after, upTo }: { after: number; upTo: number },
): Promise<ContentEdit | undefined> {
  const entries = upTo > after ? await findEntries(lease, after, upTo) : [];
  const due = entries.filter(({ stamp }) => stamp > after);
  if (due.length === 0) return undefined;

  const bytes = sum(entries.map((entry) => entry.bytes + entry.ids * BYTES_AROUND_ID));
  const width = Math.ceil(BUCKET_COUNT / Math.ceil(bytes / BYTES_A_PASS));
  const passOf = (bucket: number): number => Math.floor(bucket / width);
  const read = async (pass: number): Promise<{ pass: number; edits: PushedEdits }> => {
    const edits = new PushedEdits((bucket) => passOf(bucket) === pass);
    for await (const [entry, blocks] of readPages(lease.store, record.cohort, entries)) {
      const { stamp, time } = entry;
      if (blocks) edits.add({ time, isPast: stamp <= after }, blocks);
      // One that has been applied is missed too, as it might have overruled a late one.
      else if (
        stamp > record.inbox!.applied ||
        !isForgettable(await readInbox(lease.store, record.cohort), entry)
      )
        await reportLoss(lease);
    }
    return { pass, edits };
  };

  let current: Awaited<ReturnType<typeof read>> | undefined = await read(0);
  const { job } = lease;
  const pushes = counted(due.length, 'push', 'pushes');
  return {
    buckets: width < BUCKET_COUNT ? BUCKETS : current.edits.buckets,
    of: async (bucket) => {
      // The last pass is let go of first.
      if (current?.pass !== passOf(bucket)) current = undefined;
      current ??= await read(passOf(bucket));
      return current.edits.of(bucket);
    },
    labels: {
      source: job.list ? `${LIST} and ${pushes}` : pushes,
      pushed: periodOf(job.list ? after : due[0]!.stamp, Math.max(job.list ?? 0, due.at(-1)!.stamp)),
    },
  };
}

/** Gives the sink the ids of the pushed list that the job names. */
export async function readList(lease: CohortLease, sink: IdSink): Promise<Reading> {
  const { store, job } = lease;
  for await (const entry of walkInbox(store, job.cohort)) {
    if (entry.stamp !== job.list) continue;
    let [rows, isWhole] = [0, true];
    for await (const [, blocks] of readPages(store, job.cohort, [entry])) {
      isWhole &&= blocks !== undefined;
      forEachChange(blocks ?? [], (_, bytes, start, end) => {
        sink.add(bytes, start, end);
        rows++;
      });
      await sink.drain();
    }
    if (isWhole) return { kind: 'read', rows, emptyRows: 0, origin: { source: LIST } };
  }
  await reportLoss(lease, job.list);
  throw new Replan();
}

/** Oldest first. Earlier deliveries are among them if their senders made them later, as they then overrule. */
async function findEntries({ store, job }: CohortLease, after: number, upTo: number): Promise<InboxEntry[]> {
  const entries: InboxEntry[] = [];
  let earliest = Number.POSITIVE_INFINITY;
  for await (const entry of walkInbox(store, job.cohort)) {
    const { stamp, time, latest, isList } = entry;
    if (stamp <= after && latest <= earliest) break;
    if (isList || stamp > upTo) continue;
    if (stamp > after) earliest = Math.min(earliest, time);
    if (stamp > after || time > earliest) entries.push(entry);
  }
  return entries.reverse();
}

async function reportLoss(lease: CohortLease, upTo?: number): Promise<void> {
  const { value: isNews } = await lease.update((record) => noteLostPushes(record, upTo));
  if (!isNews) return;
  lease.context.log.warn(
    `Redis has lost pushes for cohort ${quoted(lease.job.cohort)}. Sync a whole export.`,
  );
  lease.context.count('Damage', 1);
}
