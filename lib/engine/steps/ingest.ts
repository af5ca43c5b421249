import { readFormula } from '../../computed/input.js';
import type { Source } from '../../contract/source.js';
import type { Job, ReadableContent, Run } from '../../contract/steps.js';
import { sourceOf } from '../../contract/steps.js';
import { isReadOnly } from '../../core/actions.js';
import { noteRewritten } from '../../core/health.js';
import { type CohortRecord, versionOf } from '../../core/record.js';
import { beginSplit } from '../../core/split.js';
import { chooseScheme } from '../../schemes/loading.js';
import { readSource } from '../../sources/index.js';
import type { ReadContext, Reading } from '../../sources/reading.js';
import { confirmReplicated } from '../../store/store.js';
import { type CohortLease, withLease } from '../cohort-lease.js';
import type { StepContext } from '../context.js';
import { INPUTS } from '../features.js';
import { listNewVersion, type NewVersion } from '../new-version.js';
import { trustsLive } from '../reading/ending.js';
import { ShareFile } from '../reading/share-file.js';
import { endReading, roleOf, writeRows } from '../reading/source-rows.js';
import { goTo } from '../run.js';

/** Streams the source into the buckets of a new version, or splits a large export among workers. */
export async function ingest(run: Run, context: StepContext): Promise<Run> {
  const next = await withLease(context, run.job, 'reading', async (lease) => {
    if (sourceOf(run.job)) await chooseScheme(lease);
    const listed = await listNewVersion(lease, roleOf(run.job));
    const { value: reading, ...stored } = await writeRows(
      lease,
      listed,
      (bytes, total) => lease.report(bytes, total),
      (rows) => read(lease, listed, rows),
    );
    if (reading.kind !== 'split') return endReading(lease, run, listed.id, stored, reading);

    const { shares, folder, origin, written, bytes } = reading;
    await lease.update((record) => beginSplit(record, listed.id, shares.length));
    return goTo(run, 'ReadShare', {
      split: { id: listed.id, folder, origin, written, bytes },
      shares: [...shares.keys()],
    });
  });
  return next ?? goTo(run, 'Plan');
}

function read(lease: CohortLease, listed: NewVersion, rows: ReadContext): Promise<Reading> {
  const content = lease.job.content as ReadableContent;
  switch (content.kind) {
    case 'export':
      return readExport(lease, listed, content.source, rows);
    case 'formula': {
      const { record } = listed;
      const live = maySkipReading(record, lease.job) ? record.live : undefined;
      return readFormula(lease, { record, formula: content.formula, live }, rows);
    }
    case 'list':
      return INPUTS.find(({ name }) => name === content.input)!.edits!.readList!(
        lease,
        content.revision,
        rows.sink,
      );
    case 'host':
      return lease.context.indexHost.readCopy(lease, listed.record, rows.sink);
  }
}

function maySkipReading(record: CohortRecord, job: Job): boolean {
  return !isReadOnly(job) && !job.accept && trustsLive(record, job);
}

async function readExport(
  lease: CohortLease,
  { record, id }: NewVersion,
  source: Source,
  rows: ReadContext,
): Promise<Reading> {
  const { job, store } = lease;
  const live = versionOf(record, record.live);
  const known =
    maySkipReading(record, job) && live?.origin ? { ...live.origin, written: live.written } : undefined;
  const reading = await readSource(source, { ...rows, known, takesShares: true });
  if (reading.kind === 'not-modified' && reading.written !== live?.written)
    await lease.update((current) => noteRewritten(current, reading.written));
  if (reading.kind !== 'split') return reading;

  // They are written as the version's own keys, and so are removed with it after any failure.
  for (const [share, parts] of reading.shares.entries())
    await new ShareFile(store, { cohort: job.cohort, version: id }, share).writeParts(parts);
  await confirmReplicated(store);
  return reading;
}
