// Giving up the shares of a split export, after which the request starts again from Plan.
import { CohortSyncError } from '../../contract/errors.js';
import { dropSplit } from '../../core/split.js';
import { ExportChanged } from '../../sources/places/folder.js';
import type { CohortLease } from '../cohort-lease.js';
import { sweep } from '../sweep.js';

const MAX_READS_OF_A_CHANGING_EXPORT = 4;

export async function abandonSplit(lease: CohortLease): Promise<undefined> {
  await sweep(lease.store, (await lease.update(dropSplit)).record);
  return undefined;
}

/** Once the export has changed, the shares' lists of parts are out of date, and retrying one cannot help. */
export async function abandonIfChanged(
  lease: CohortLease,
  rounds: number,
  error: unknown,
): Promise<undefined> {
  if (!(error instanceof ExportChanged)) throw error;
  if (rounds >= MAX_READS_OF_A_CHANGING_EXPORT) throw new CohortSyncError('SourceUnreadable', error.message);
  lease.context.log.warn(error.message);
  return abandonSplit(lease);
}
