import { MAX_ID_BYTES } from '../../blocks/id.js';
import { encodeManifest } from '../../blocks/manifest.js';
import type { Run } from '../../contract/steps.js';
import { isReadOnly } from '../../core/actions.js';
import { hasWriters } from '../../core/leases.js';
import { Replan } from '../../core/replan.js';
import { saveVersion, takeScanPosition } from '../../core/staging.js';
import { Pacer } from '../../redis/pacer.js';
import type { IdSink } from '../../sources/reading.js';
import {
  readTopology,
  type ScanPosition,
  scanKeys,
  slotsMoved,
  startOf,
  type Topology,
} from '../../store/keyspace.js';
import { MemberIndex } from '../../store/member-index.js';
import { confirmReplicated } from '../../store/store.js';
import { Participant } from '../../survey/participant.js';
import { Surveyor } from '../../survey/surveyor.js';
import { type CohortLease, withLease } from '../cohort-lease.js';
import type { StepContext } from '../context.js';
import { resetLossDetection } from '../moving/generations.js';
import { listNewVersion, type NewVersion, writeVersion } from '../new-version.js';
import { goTo } from '../run.js';

interface Scan extends NewVersion {
  readonly from: ScanPosition;
}

/** Scans the index into a version of what it really holds, which a rebuild then moves from. */
export async function snapshot(run: Run, context: StepContext): Promise<Run> {
  const next = await withLease(context, run.job, 'scanning', async (lease) => {
    const participant = new Participant(lease);
    try {
      return await takeSnapshot(run, lease, participant);
    } finally {
      await participant.leave();
    }
  });
  return next ?? goTo(run, 'Plan');
}

async function takeSnapshot(run: Run, lease: CohortLease, participant: Participant): Promise<Run> {
  const { store } = lease;
  const topology = await readTopology(store);
  if (topology.migrating) throw slotsMoved();
  const scan = (await resume(lease, run, topology)) ?? (await begin(lease, topology, participant));

  let surveyor: Surveyor | undefined;
  const { manifest, value: resumeAt } = await writeVersion(lease, scan, async (sink) => {
    // Should the extract end short, the scan repeats its ids, which does no harm.
    if (await participant.copyExtract(scan.record, (ids) => addTo(sink, ids))) return undefined;
    if (participant.surveys) surveyor = await Surveyor.begin(store, scan.record);
    return scanIndex(lease, scan, sink, surveyor);
  });
  // A key that moved between shards may have been missed, and a failover may bring back a removed one.
  if ((await readTopology(store)).id !== topology.id) throw slotsMoved();
  await (resumeAt ? surveyor?.abandon() : surveyor?.finish());
  await confirmReplicated(store);

  await lease.update((record) =>
    saveVersion(record, scan.id, { manifest: encodeManifest(manifest), resumeAt }),
  );
  return goTo(run, resumeAt ? 'Snapshot' : 'Commit', { ingested: run.ingested, snapshot: scan.id });
}

async function resume(
  lease: CohortLease,
  { snapshot: id }: Run,
  topology: Topology,
): Promise<Scan | undefined> {
  const { record, value: soFar } = await lease.update((current) => takeScanPosition(current, id));
  if (id === undefined || soFar?.resumeAt?.layout !== topology.id) return undefined;
  lease.require((current) => current.scratch === id);
  return { record, id, from: soFar.resumeAt, soFar: soFar.manifest };
}

async function begin(lease: CohortLease, topology: Topology, participant: Participant): Promise<Scan> {
  const { record, id } = await listNewVersion(lease, 'scratch');
  const from = startOf(topology);
  if (!record.damage || isReadOnly(lease.job)) return { record, id, from };

  await participant.join(record);
  // Before the scan, so that a further loss during it is noticed.
  await resetLossDetection(lease);
  const afterReset = await lease.renew();
  // The reset may have found that the record has forgotten writers.
  if (hasWriters(afterReset)) throw new Replan();
  return { record: afterReset, id, from };
}

/** Returns where to continue, if time ran short. */
async function scanIndex(
  lease: CohortLease,
  { record, from }: Scan,
  sink: IdSink,
  surveyor: Surveyor | undefined,
): Promise<ScanPosition | undefined> {
  const { store, signal, job, context } = lease;
  const index = new MemberIndex(store, record);
  const pacer = new Pacer({
    redis: store.redis,
    onBackOff: (backingOff) => lease.reportBackOff(backingOff),
    signal,
    latencyBudget: job.settings.latencyBudget,
  });
  let scanned = 0;
  for await (const { keys, next } of scanKeys(store, index.keyPrefix, from, 'set')) {
    await addTo(sink, await (surveyor ?? index).membersAmong(keys));
    scanned += keys.length;
    lease.report(scanned);
    if (context.timeIsShort()) return next;
    await pacer.pace();
  }
  return undefined;
}

function addTo(sink: IdSink, ids: readonly Buffer[]): Promise<void> {
  for (const id of ids) if (id.length <= MAX_ID_BYTES) sink.add(id, 0, id.length);
  return sink.drain();
}
