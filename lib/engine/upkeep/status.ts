import { BUCKET_COUNT } from '../../blocks/hash.js';
import { filledBuckets } from '../../blocks/manifest.js';
import { describeDamage } from '../../contract/damage.js';
import { sum } from '../../contract/figures.js';
import { locationOf, type Origin } from '../../contract/source.js';
import type { CohortState, CohortStatus } from '../../contract/status.js';
import { isReadOnly } from '../../core/actions.js';
import { partsOf } from '../../core/content.js';
import { noteDamage } from '../../core/damage.js';
import { isDeleted, isStale } from '../../core/health.js';
import { type CohortRecord, type Move, versionOf } from '../../core/record.js';
import { hasUnfinishedChange, rollbackToken } from '../../core/targets.js';
import { describeWait, waitForWriters } from '../../core/waits.js';
import { readListHead } from '../../erasure/list.js';
import type { ListHead } from '../../erasure/list-head.js';
import { isErasing, noteErasures } from '../../erasure/rules.js';
import { LIST_LOST } from '../../erasure/schema.js';
import { lacksPins } from '../../pins/rules.js';
import { hasWaitingList } from '../../pushes/rules.js';
import type { InboxStatus } from '../../pushes/schema.js';
import { readInboxStatuses } from '../../pushes/status.js';
import { readIndexPlace } from '../../store/markers.js';
import { readRecord, readRecords, recordsAmong } from '../../store/record-store.js';
import { inBatches, isRegistered, listCohorts } from '../../store/registry.js';
import type { Store } from '../../store/store.js';
import { lookForLosses } from '../checks/loss.js';
import { appliesEdits } from '../reconcile.js';
import { noteLapse } from './rules.js';

/** Bytes that a bucket takes beyond its ids: its name, and the set around its blocks. */
const BUCKET_OVERHEAD = 200;

export async function readStatus(store: Store, cohort: string): Promise<CohortStatus> {
  const { record, now } = await readRecord(store, cohort);
  if (record) {
    await noteLosses(store, [record]);
    const inboxes = await readInboxStatuses(store, [record]);
    return withErasure(statusOf(record, now, inboxes.get(cohort)), record, await readListHead(store));
  }
  const lost = (await isRegistered(store, cohort)) || (await readIndexPlace(store, cohort)) !== undefined;
  return lost ? lostStatus(cohort) : { cohort, state: 'never loaded', size: 0 };
}

export async function readAllStatuses(store: Store): Promise<CohortStatus[]> {
  const statuses: CohortStatus[] = [];
  const erased = await readListHead(store);
  for (const cohorts of inBatches(await listCohorts(store))) {
    const readings = await readRecords(store, cohorts);
    await noteLosses(store, recordsAmong(readings));
    const inboxes = await readInboxStatuses(store, recordsAmong(readings));
    for (const [at, reading] of readings.entries()) {
      const cohort = cohorts[at]!;
      if (reading instanceof Error) statuses.push(unreadable(cohort, reading));
      else
        statuses.push(
          reading.record
            ? withErasure(statusOf(reading.record, reading.now, inboxes.get(cohort)), reading.record, erased)
            : lostStatus(cohort),
        );
    }
  }
  return statuses;
}

/** A record learns of a loss only from a request, so this looks for itself, and notes it in these copies. */
async function noteLosses(store: Store, records: readonly CohortRecord[]): Promise<void> {
  const losses = await lookForLosses(
    store,
    records.filter(({ damage }) => !damage),
  );
  for (const record of records) {
    const loss = losses.get(record.cohort);
    if (loss) noteDamage(record, loss);
  }
}

/** The record may not have heard of an erasure yet. */
function withErasure(status: CohortStatus, record: CohortRecord, list: ListHead): CohortStatus {
  if (list.lost) return { ...status, state: 'failed', erasure: 'list lost', advice: LIST_LOST };
  noteErasures(record, list);
  const hasStored = record.live !== undefined || record.move !== undefined || record.inbox !== undefined;
  if (!isErasing(record) || !hasStored) return status;
  const advice = status.advice ?? 'An erasure is not finished. Run erase again, or let GC finish it.';
  return { ...status, erasure: 'unfinished', advice };
}

function lostStatus(cohort: string): CohortStatus {
  return { cohort, state: 'failed', size: 0, damage: 'record-lost', advice: rebuildAdvice('record-lost') };
}

/** One record that this release cannot read must not hide the other cohorts. */
function unreadable(cohort: string, { name, message }: Error): CohortStatus {
  return { cohort, state: 'failed', size: 0, lastError: { name, message } };
}

export function statusOf(record: CohortRecord, now: number, inbox?: InboxStatus): CohortStatus {
  // Not counting a lapsed lease, whose holder may yet go on.
  const { totals } = record;
  noteLapse(record, now);
  const wait = record.lease?.progress.phase === 'queued' ? waitForWriters(record) : undefined;
  const { cohort, groupType, previous, move, paused, held, lastError, lastChange, lastSync } = record;
  const live = versionOf(record, record.live);
  const state = stateOf(record);
  return {
    cohort,
    state,
    size: live?.size ?? 0,
    groupType,
    idScheme: live && record.idScheme,
    digest: live?.digest,
    lastChanged: record.lastModified === undefined ? undefined : iso(record.lastModified),
    lastChecked: record.lastChecked === undefined ? undefined : iso(record.lastChecked),
    lastChange:
      lastChange && lastChange.at === record.lastModified
        ? { added: lastChange.added, removed: lastChange.removed }
        : undefined,
    lastSyncSeconds: lastSync?.at === record.lastChecked ? lastSync?.seconds : undefined,
    source: live?.origin && sourceOf(live.origin, live.written),
    staleAfter: record.expected?.staleAfter,
    stale: isStale(record, now) || undefined,
    deleted: (state === 'paused' && isDeleted(record)) || undefined,
    storedBytes: storedBytesOf(record),
    totals,
    pins: pinsOf(record),
    inbox,
    drift: record.drift,
    previous: previous && {
      size: versionOf(record, previous.version)!.size!,
      keptUntil: iso(previous.keepUntil),
    },
    running: runningOf(record),
    waiting: record.waiters.length || undefined,
    waitingFor: wait && describeWait(wait),
    unfinished: move && { action: move.action, percent: percentApplied(move) },
    paused: paused && { reason: paused.reason, since: iso(paused.at) },
    held,
    lastError: lastError && { ...lastError, at: iso(lastError.at) },
    damage: record.damage,
    rollbackRestores: hasUnfinishedChange(record) ? 'live' : 'previous',
    rollbackToken: rollbackToken(record),
    advice: state === 'loading' ? undefined : adviceFor(record),
  };
}

function stateOf(record: CohortRecord): CohortState {
  if (record.lease && !isReadOnly(record.lease)) return 'loading';
  if (record.lastError || record.move || record.damage || record.inbox?.mayHaveLost) return 'failed';
  if (record.held) return 'held';
  if (record.paused) return 'paused';
  const live = versionOf(record, record.live);
  if (!live) return 'never loaded';
  return live.size === 0 ? 'empty' : 'live';
}

function sourceOf(origin: Origin, written: number | undefined): CohortStatus['source'] {
  return {
    location: locationOf(origin),
    written: written === undefined ? undefined : iso(written),
  };
}

/** From the manifests, since asking Redis would take a command for each bucket. */
function storedBytesOf(record: CohortRecord): number {
  // A bucket that versions share is counted once.
  const buckets = new Map<string, number>();
  for (const id of Object.keys(record.versions)) {
    for (const { manifest, owners, isOverrides } of partsOf(record, id)) {
      for (const bucket of filledBuckets(manifest))
        buckets.set(
          [owners?.get(bucket) ?? id, bucket, isOverrides].join(),
          manifest[bucket]!.bytes + BUCKET_OVERHEAD,
        );
    }
  }
  return sum([...buckets.values()]) + (record.history?.bytes ?? 0);
}

function pinsOf(record: CohortRecord): CohortStatus['pins'] {
  const { count = 0, lostAt } = record.pins ?? {};
  const waiting = lacksPins(record, record.live);
  return count > 0 || waiting || lostAt
    ? { count, waiting, lostAt: lostAt ? iso(lostAt) : undefined }
    : undefined;
}

function runningOf({ lease, move }: CohortRecord): CohortStatus['running'] {
  if (!lease) return undefined;
  const { phase, done, total } = lease.progress;
  const measured = total ? Math.floor((100 * done) / total) : undefined;
  const percent = phase === 'applying' && move ? percentApplied(move) : measured;
  return { action: lease.action, phase, percent, since: iso(lease.startedAt) };
}

function adviceFor(record: CohortRecord): string | undefined {
  const { damage, move, held, drift, paused, inbox } = record;
  if (damage)
    return `${rebuildAdvice(damage)}${inbox ? ' A pushed cohort may need a whole export or list for that.' : ''}`;
  if (inbox?.mayHaveLost)
    return 'Redis has lost data, perhaps with pushes in it. Sync a whole export of this cohort.';
  if (move?.action === 'sync') {
    return 'The index is part way to a new version. Run sync to finish that, or rollback to undo it.';
  }
  if (move) {
    if (appliesEdits(move)) return 'The index is part way through pins or pushes. Run gc to finish that.';
    const again = move.action === 'repair' ? 'verify --repair' : move.action;
    return `The index is part way through a ${move.action}. Run ${again} again to finish it.`;
  }
  if (hasWaitingList(record) && inbox!.tooLarge === inbox!.list)
    return 'If the pushed list is right, raise the limit and run apply with --force. A sync or a newer list replaces it.';
  if (held?.pushed)
    return `If the pushed list is right, run apply with --accept ${held.digest}. A sync or a newer list replaces it.`;
  if (held) return `If the held version is right, sync again with --accept ${held.digest}, or with --force.`;
  if (drift) return 'Run verify --repair to put the index right.';
  return paused && 'Automatic refreshes are paused. Run resume to let them go on.';
}

function rebuildAdvice(damage: string): string {
  return `The index may be wrong, because ${describeDamage(damage)}. Run sync, which rebuilds it.`;
}

function percentApplied({ partitions }: Move): number {
  const left = sum(partitions.map(({ next, end }) => end - next));
  return Math.floor((100 * (BUCKET_COUNT - left)) / BUCKET_COUNT);
}

function iso(time: number): string {
  return new Date(time).toISOString();
}
