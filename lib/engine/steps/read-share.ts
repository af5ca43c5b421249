import { encodeManifest } from '../../blocks/manifest.js';
import { sum } from '../../contract/figures.js';
import type { ShareTask } from '../../contract/steps.js';
import { sourceOf } from '../../contract/steps.js';
import { newId } from '../../core/record.js';
import { beginShare, finishShare } from '../../core/split.js';
import type { PartName } from '../../sources/reading.js';
import { requireWithinRowLimit, type ShareReport } from '../../sources/shares.js';
import { unlinkKeys } from '../../store/buckets.js';
import { readRecord } from '../../store/record-store.js';
import { confirmReplicated } from '../../store/store.js';
import { type CohortLease, withLease } from '../cohort-lease.js';
import type { StepContext } from '../context.js';
import { abandonIfChanged, abandonSplit } from '../reading/abandon-split.js';
import { ShareFile } from '../reading/share-file.js';
import { writeRows } from '../reading/source-rows.js';
import { sweep } from '../sweep.js';

/** Reads one share of a split export. If the record has moved on, it just returns: Merge goes by the record. */
export async function readShare(task: ShareTask, context: StepContext): Promise<{ share: number }> {
  await withLease(context, task.job, 'reading', (lease) =>
    read(lease, task).catch((error: unknown) => abandonIfChanged(lease, task.rounds, error)),
  );
  return { share: task.share };
}

async function read(lease: CohortLease, { job, split, share }: ShareTask): Promise<void> {
  const { store, context } = lease;
  const id = newId();
  lease.require((current) => current.split?.id === split.id);
  const { record } = await lease.update((current) => beginShare(current, share, id));
  lease.require((current) => current.split?.shares[share]?.version === id);
  await sweep(store, record);

  const file = new ShareFile<PartName, ShareReport>(store, { cohort: job.cohort, version: split.id }, share);
  const parts = await file.readParts();
  if (!parts) return abandonSplit(lease);
  const { readS3Share } = await import('../../sources/places/s3.js');
  const {
    manifest,
    leftOut,
    sieved,
    value: tally,
  } = await writeRows(
    lease,
    { record, id },
    (done) => context.report({ phase: 'reading', part: share, done, total: split.bytes }),
    (rows) => readS3Share(sourceOf(job)!, split, parts, rows),
  );

  await file.writeReport(id, {
    ...tally,
    manifest: encodeManifest(manifest),
    leftOut: encodeManifest(leftOut),
    sieved,
  });
  await confirmReplicated(store);
  const finished = await lease
    .update((current) => finishShare(current, share, tally.rows))
    .catch(async (error: unknown) => {
      // The split may have been swept just before the report was written.
      const now = await readRecord(store, job.cohort);
      if (now.record?.split?.id !== split.id) await unlinkKeys(store, [file.key]);
      throw error;
    });
  requireWithinRowLimit(sum(finished.record.split!.shares.map(({ rows = 0 }) => rows)));
}
