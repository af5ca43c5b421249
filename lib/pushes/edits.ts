// How a request takes in what waits in the inbox.

import { forEachChange } from '../blocks/changes.js';
import { BUCKET_COUNT, BUCKETS } from '../blocks/hash.js';
import { quoted } from '../contract/errors.js';
import { counted, sum } from '../contract/figures.js';
import { listOf } from '../contract/steps.js';
import type { CohortRecord } from '../core/record.js';
import { Replan } from '../core/replan.js';
import type { Period } from '../core/version.js';
import type { Revision } from '../feature/input.js';
import type { Lease } from '../feature/work.js';
import type { IdSink, Reading } from '../sources/reading.js';
import { NO_TIME, STAMPS_A_MS } from './inbox/delivery.js';
import { type InboxEntry, isForgettable, readInbox, readPages, walkInbox } from './inbox/inbox.js';
import { PushedEdits } from './pushed-edits.js';
import { inboxPart, noteLostPages, PUSHES, pushesFor } from './rules.js';

/** With more than this, the pages are read several times, each time for some of the buckets. */
const BYTES_A_PASS = 48_000_000;
/** What an id takes in memory beyond what it takes in a page. */
const BYTES_AROUND_ID = 5;

const LIST = 'a pushed list';

/** When pushes came, from their stamps. */
function periodOf(first: number, last: number): Period {
  return { from: Math.floor(first / STAMPS_A_MS), to: Math.floor(last / STAMPS_A_MS) };
}

/** What the deliveries that are due do to the content. */
export async function revisionOfPushes(lease: Lease, record: CohortRecord): Promise<Revision> {
  const { after, upTo } = pushesFor(record, lease.job);
  const held = upTo > 0 ? { revision: upTo } : undefined;
  const entries = upTo > after ? await findEntries(lease, after, upTo) : [];
  const due = entries.filter(({ stamp }) => stamp > after);
  if (due.length === 0) return { held, buckets: [], of: () => ({}) };

  const bytes = sum(entries.map((entry) => entry.bytes + entry.ids * BYTES_AROUND_ID));
  const width = Math.ceil(BUCKET_COUNT / Math.ceil(bytes / BYTES_A_PASS));
  const passOf = (bucket: number): number => Math.floor(bucket / width);
  const read = async (pass: number): Promise<{ pass: number; edits: PushedEdits }> => {
    const edits = new PushedEdits((bucket) => passOf(bucket) === pass);
    for await (const [entry, blocks] of readPages(lease.store, record.cohort, entries)) {
      const { stamp, time } = entry;
      if (blocks) edits.add({ time, isPast: stamp <= after }, blocks);
      else if (stamp > inboxPart.of(record)!.applied) await reportLoss(lease, stamp);
      // A page that has been applied still matters, because it might overrule a change that came late.
      else if (!record.lost && !isForgettable(await readInbox(lease.store, record.cohort), entry))
        await reportLoss(lease);
    }
    return { pass, edits };
  };

  let current: Awaited<ReturnType<typeof read>> | undefined = await read(0);
  const list = listOf(lease.job.content)?.revision;
  const pushes = counted(due.length, 'push', 'pushes');
  return {
    held,
    buckets: width < BUCKET_COUNT ? BUCKETS : current.edits.buckets,
    of: async (bucket) => {
      // The previous pass is dropped first, so that two are never in memory together.
      if (current?.pass !== passOf(bucket)) current = undefined;
      current ??= await read(passOf(bucket));
      return { edits: current.edits.of(bucket) };
    },
    labels: {
      source: list ? `${LIST} and ${pushes}` : pushes,
      edited: periodOf(list ? after : due[0]!.stamp, Math.max(list ?? 0, due.at(-1)!.stamp)),
    },
  };
}

/** Gives the sink the ids of the pushed list with this stamp. */
export async function readPushedList(lease: Lease, stamp: number, sink: IdSink): Promise<Reading> {
  const { store, job } = lease;
  for await (const entry of walkInbox(store, job.cohort)) {
    if (entry.stamp !== stamp) continue;
    let [rows, isWhole] = [0, true];
    for await (const [, blocks] of readPages(store, job.cohort, [entry])) {
      isWhole &&= blocks !== undefined;
      forEachChange(blocks ?? [], (_, bytes, start, end) => {
        sink.add(bytes, start, end);
        rows++;
      });
      await sink.drain();
    }
    const edited = periodOf(job.content!.replaces[PUSHES]!, stamp);
    if (isWhole) return { kind: 'read', rows, emptyRows: 0, origin: { source: LIST }, edited };
  }
  return reportLoss(lease, stamp);
}

/**
 * Oldest first. If an applied delivery has a later time than one that is due, they reach back to it: it may overrule
 * that one, unless a delivery between the two has changed the same id.
 */
async function findEntries({ store, job }: Lease, after: number, upTo: number): Promise<InboxEntry[]> {
  const entries: InboxEntry[] = [];
  let earliest = Number.POSITIVE_INFINITY;
  for await (const entry of walkInbox(store, job.cohort)) {
    const { stamp, time, latest, isList } = entry;
    if (stamp <= after && latest <= earliest) break;
    if (isList || stamp > upTo) continue;
    if (stamp > after && time !== NO_TIME) earliest = Math.min(earliest, time);
    entries.push(entry);
  }
  return entries.reverse();
}

async function reportLoss(lease: Lease, upTo?: number): Promise<never> {
  await lease.update((record) => noteLostPages(record, upTo));
  lease.context.log.warn(`Redis has lost pushes for cohort ${quoted(lease.job.cohort)}.`);
  lease.context.count('Damage', 1);
  throw new Replan();
}
