// The cap that --max-size puts on a cohort.
import { totalOf } from '../../blocks/manifest.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import { formatCount } from '../../contract/figures.js';
import { isJudged, type Job } from '../../contract/steps.js';
import type { StoredVersion } from '../../core/record.js';

/** The manifest counts repeats, so only a comparison of every bucket can tell for sure. */
export function mayBeTooLarge(job: Job, { manifest }: StoredVersion): boolean {
  const { maxSize } = job.settings;
  return isJudged(job) && maxSize !== undefined && totalOf(manifest, 'ids') > maxSize;
}

export function assertWithinMaxSize({ cohort, settings }: Job, size: number): void {
  if (size <= settings.maxSize!) return;
  throw new CohortSyncError(
    'SourceTooLarge',
    `The source of cohort ${quoted(cohort)} has ${formatCount(size)} members, and --max-size is ` +
      `${formatCount(settings.maxSize!)}. Check the export, or raise the limit.`,
  );
}
