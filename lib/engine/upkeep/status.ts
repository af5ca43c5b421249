import { BUCKET_COUNT } from '../../blocks/hash.js';
import { describeDamage } from '../../contract/damage.js';
import { sum } from '../../contract/figures.js';
import { describeAcceptance } from '../../contract/result.js';
import { locationOf, type Origin } from '../../contract/source.js';
import type { CohortState, CohortStatus } from '../../contract/status.js';
import { isReadOnly } from '../../core/actions.js';
import { contentDigestOf } from '../../core/content.js';
import { noteDamage } from '../../core/damage.js';
import { definedSettings, labelsOf, staleAfterIn } from '../../core/definition.js';
import { isDeleted, isStale } from '../../core/health.js';
import { previousSize } from '../../core/previous.js';
import { type CohortRecord, type Move, versionOf } from '../../core/record.js';
import { hasUnfinishedChange, isEdit, rollbackToken } from '../../core/targets.js';
import { describeWait, waitForWriters } from '../../core/waits.js';
import type { Glance } from '../../store/glance.js';
import { glanceAtRecord, glanceAtRecords } from '../../store/glance.js';
import { lookForLosses } from '../../store/losses.js';
import { readIndexAddress } from '../../store/markers.js';
import { recordsAmong } from '../../store/record-store.js';
import { inCohortBatches, isRegistered, listCohorts } from '../../store/registry.js';
import { readRejectedConfig } from '../../store/rejected-config.js';
import type { Store } from '../../store/store.js';
import { FEATURES } from '../features.js';
import { ownBytesOf, readIndexShares } from '../footprint.js';
import { noteLapse } from './rules.js';

export async function readStatus(store: Store, cohort: string): Promise<CohortStatus> {
  const reading = await glanceAtRecord(store, cohort);
  if (reading.record) return (await statusesOf(store, [cohort], [reading]))[0]!;
  const lost = (await isRegistered(store, cohort)) || (await readIndexAddress(store, cohort)) !== undefined;
  return lost ? lostStatus(cohort) : { cohort, state: 'never loaded', size: 0 };
}

export async function readAllStatuses(store: Store): Promise<CohortStatus[]> {
  const statuses: CohortStatus[] = [];
  for (const cohorts of inCohortBatches(await listCohorts(store)))
    statuses.push(...(await statusesOf(store, cohorts, await glanceAtRecords(store, cohorts))));
  return statuses;
}

async function statusesOf(
  store: Store,
  cohorts: readonly string[],
  readings: readonly (Glance | Error)[],
): Promise<CohortStatus[]> {
  const records = recordsAmong(readings);
  await noteLosses(store, records);
  const amendments = await Promise.all([
    readIndexShares(store, records),
    ...FEATURES.map(async (feature) => feature.readStatus?.(store, records)),
  ]);
  const configRejected = await readRejectedConfig(store);
  return readings.map((reading, at) => {
    if (reading instanceof Error) return unreadable(cohorts[at]!, reading);
    const { record, now } = reading;
    if (!record) return lostStatus(cohorts[at]!);
    const own: CohortStatus = {
      ...statusOf(record, now),
      storedBytes: ownBytesOf(store, record),
      ...(record.definition?.listed && { configRejected }),
    };
    return amendments.reduce((status, amend) => amend?.(status, record) ?? status, own);
  });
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

function lostStatus(cohort: string): CohortStatus {
  return { cohort, state: 'failed', size: 0, damage: 'record-lost', advice: rebuildAdvice('record-lost') };
}

/** One record that this release cannot read must not hide the other cohorts. */
function unreadable(cohort: string, { name, message }: Error): CohortStatus {
  return { cohort, state: 'failed', size: 0, lastError: { name, message } };
}

/** What the record says by itself. Each feature then adds its own. */
export function statusOf(record: CohortRecord, now: number): CohortStatus {
  // From before a lapsed lease is counted as a failure, as its holder may yet go on.
  const { totals, lastChange, lastSyncSeconds, drift } = structuredClone(record.figures) ?? {};
  noteLapse(record, now);
  const wait = record.lease?.progress.phase === 'queued' ? waitForWriters(record) : undefined;
  const { cohort, groupType, previous, hold, move, paused, held, lastError, definition } = record;
  const live = versionOf(record, record.live);
  const state = stateOf(record);
  return {
    cohort,
    state,
    size: live?.size ?? 0,
    ...labelsOf(record),
    groupType,
    idScheme: live && record.idScheme,
    digest: live?.digest,
    lastChanged: record.lastModified === undefined ? undefined : iso(record.lastModified),
    lastChecked: record.lastChecked === undefined ? undefined : iso(record.lastChecked),
    lastChange,
    lastSyncSeconds,
    source: live?.origin && describeOrigin(live.origin, live.written),
    definition: definition && {
      configured: definition.listed === true,
      source: definition.source?.name,
      settings: definedSettings(record),
    },
    staleAfter: staleAfterIn(record),
    stale: isStale(record, now) || undefined,
    deleted: (state === 'paused' && isDeleted(record)) || undefined,
    totals,
    drift,
    previous: previous && {
      size: previousSize(record),
      keptUntil: iso(previous.keepUntil),
    },
    running: runningOf(record),
    waiting: record.waiters.length || undefined,
    waitingFor: wait && describeWait(wait),
    unfinished: move && { action: move.action, percent: percentApplied(move) },
    paused: paused && { reason: paused.reason, since: iso(paused.at) },
    held,
    heldVersion: hold?.version
      ? { digest: contentDigestOf(record, hold.version)!, keptUntil: iso(hold.keepUntil) }
      : undefined,
    lastError: lastError && { ...lastError, at: iso(lastError.at) },
    damage: record.damage,
    rollbackRestores: hasUnfinishedChange(record) ? 'live' : 'previous',
    rollbackToken: rollbackToken(record),
    advice: state === 'loading' ? undefined : adviceFor(record),
  };
}

function stateOf(record: CohortRecord): CohortState {
  if (record.lease && !isReadOnly(record.lease)) return 'loading';
  if (record.lastError || record.move || record.damage || record.lost) return 'failed';
  if (record.held) return 'held';
  if (record.paused) return 'paused';
  const live = versionOf(record, record.live);
  if (!live) return 'never loaded';
  return live.size === 0 ? 'empty' : 'live';
}

function describeOrigin(origin: Origin, written: number | undefined): CohortStatus['source'] {
  return {
    location: locationOf(origin),
    written: written === undefined ? undefined : iso(written),
  };
}

function runningOf({ lease, move }: CohortRecord): CohortStatus['running'] {
  if (!lease) return undefined;
  const { phase, done, total } = lease.progress;
  const measured = total ? Math.floor((100 * done) / total) : undefined;
  const percent = phase === 'applying' && move ? percentApplied(move) : measured;
  return { action: lease.action, phase, percent, since: iso(lease.startedAt) };
}

function adviceFor(record: CohortRecord): string | undefined {
  const { damage, move, held, figures, paused } = record;
  if (record.returning)
    return 'Its members are on their way back from the vault. If nothing is loading them, run restore.';
  if (damage) return rebuildAdvice(damage);
  if (record.lost) return 'Redis has lost its members, and no vault has them. Sync a whole export or list.';
  if (move?.action === 'sync') {
    return 'The index is part way to a new version. Run sync to finish that, or rollback to undo it.';
  }
  if (move) {
    if (isEdit(move.action)) return 'The index is part way through pins or pushes. Run gc to finish that.';
    const again = move.action === 'repair' ? 'verify --repair' : move.action;
    return `The index is part way through a ${move.action}. Run ${again} again to finish it.`;
  }
  if (held) return describeAcceptance(held);
  if (figures?.drift) return 'Run verify --repair to put the index right.';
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
