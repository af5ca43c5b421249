import { addManifests, decodeManifest, filledBuckets } from '../../blocks/manifest.js';
import type { Run, Split } from '../../contract/steps.js';
import { sourceOf } from '../../contract/steps.js';
import { newId, type StoredVersion } from '../../core/record.js';
import { beginMerge, forgetShares, unreadShares } from '../../core/split.js';
import type { IdSink } from '../../sources/reading.js';
import { pourInto } from '../../sources/reading.js';
import { combineTallies, type ShareReport } from '../../sources/shares.js';
import { DamagedVersion } from '../../store/buckets.js';
import { readBuckets } from '../../store/read-buckets.js';
import { type CohortLease, withLease } from '../cohort-lease.js';
import type { StepContext } from '../context.js';
import { writeVersion } from '../new-version.js';
import { abandonIfChanged, abandonSplit } from '../reading/abandon-split.js';
import { ShareFile } from '../reading/share-file.js';
import { endReading, roleOf } from '../reading/source-rows.js';
import { goTo } from '../run.js';
import { sweep } from '../sweep.js';

/** After so many rounds it is Plan that decides whether to go on. */
const MAX_ROUNDS_OF_SHARES = 4;

/** Checks the shares of a split export against each other and the source, and copies them into one version. */
export async function merge(run: Run, context: StepContext): Promise<Run> {
  const next = await withLease(context, run.job, 'reading', (lease) =>
    mergeShares(lease, run, run.split!).catch((error: unknown) => abandonIfChanged(lease, run.rounds, error)),
  );
  return next ?? goTo(run, 'Plan');
}

async function mergeShares(lease: CohortLease, run: Run, split: Split): Promise<Run | undefined> {
  const { store, job } = lease;
  const { cohort } = job;
  const readAgain = (shares: number[]): Run | undefined =>
    run.rounds < MAX_ROUNDS_OF_SHARES
      ? goTo(run, 'ReadShare', { split, shares, rounds: run.rounds + 1 })
      : undefined;

  lease.require((record) => record.split?.id === split.id);
  const found = await lease.renew();
  const unread = unreadShares(found);
  if (unread.length > 0) return readAgain(unread);

  const shares: StoredVersion[] = [];
  const reports: ShareReport[] = [];
  for (const [share, { version }] of found.split!.shares.entries()) {
    const file = new ShareFile<never, ShareReport>(store, { cohort, version: split.id }, share);
    const report = await file.readReport(version!);
    if (!report) return abandonSplit(lease);
    reports.push(report);
    shares.push({ cohort, version: version!, manifest: decodeManifest(report.manifest), size: undefined });
  }
  // First, since parts that disagree may be those of an export that was being replaced.
  const { requireS3Unchanged } = await import('../../sources/places/s3.js');
  await requireS3Unchanged(sourceOf(job)!, split, lease.signal);
  const totals = combineTallies(reports);

  const [id, role] = [newId(), roleOf(job)];
  const { record } = await lease.update((current) => beginMerge(current, role, id));
  lease.require((current) => current.split?.id === split.id && current[role] === id);
  await sweep(store, record);
  const { manifest, value: lost } = await writeVersion(lease, { record, id }, (sink) =>
    copyShares(lease, shares, sink),
  );
  const leftOut = addManifests(reports.map((report) => decodeManifest(report.leftOut)));
  const sieved = Math.min(...reports.map((report) => report.sieved));
  if (lost.length === 0)
    return endReading(
      lease,
      run,
      id,
      { manifest, leftOut, sieved },
      {
        kind: 'read',
        ...totals,
        origin: split.origin,
        written: split.written,
      },
    );
  await lease.update((current) => forgetShares(current, lost));
  return readAgain(lost);
}

/** Gives the shares of which Redis has lost something. If there are any, what the sink got is worthless. */
async function copyShares(
  { store, job }: CohortLease,
  shares: readonly StoredVersion[],
  sink: IdSink,
): Promise<number[]> {
  const lost: number[] = [];
  for (const [share, version] of shares.entries()) {
    const wanted = filledBuckets(version.manifest).map((bucket) => ({ version, bucket }));
    try {
      for await (const ids of readBuckets(store, wanted, job.settings.scanCount)) await pourInto(sink, ids);
    } catch (error) {
      if (!(error instanceof DamagedVersion)) throw error;
      lost.push(share);
    }
  }
  return lost;
}
