// The cap that --max-size puts on a cohort's content, whether that comes whole or as edits.
import { totalOf } from '../../blocks/manifest.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import { formatCount } from '../../contract/figures.js';
import { isJudged, type Job, listOf } from '../../contract/steps.js';
import { contentDigestOf, contentOf, formulaOf } from '../../core/content.js';
import { type CohortRecord, type StoredVersion, storedVersion, versionOf } from '../../core/record.js';
import type { CohortLease } from '../cohort-lease.js';
import { type Derivation, type Derived, derive } from '../derive.js';
import { refuseEdits } from '../inputs.js';
import { estimateDiff, sizeAfter } from './estimate.js';

/** The manifest counts repeats, so only a comparison of every bucket can tell for sure. */
export function mayBeTooLarge(job: Job, { manifest }: StoredVersion): boolean {
  const { maxSize } = job.settings;
  return isJudged(job) && maxSize !== undefined && totalOf(manifest, 'ids') > maxSize;
}

export async function assertWithinMaxSize(lease: CohortLease, size: number): Promise<void> {
  const { cohort, settings, content } = lease.job;
  if (size <= settings.maxSize!) return;
  const list = listOf(content);
  if (list)
    await lease.update((record) =>
      refuseEdits(record, (input) => (input === list.input ? list.revision : 0)),
    );
  throw new CohortSyncError(
    'SourceTooLarge',
    `The source of cohort ${quoted(cohort)} has ${formatCount(size)} members, and --max-size is ` +
      `${formatCount(settings.maxSize!)}. Check the export, or raise the limit.`,
  );
}

/**
 * As `derive`, but edits that would take the content past the cap go on waiting in their input. New content is then
 * loaded without them, and a request that came only for them fails.
 */
export async function deriveWithinMaxSize(
  lease: CohortLease,
  found: CohortRecord,
  derivation: Derivation,
): Promise<Derived> {
  const { cohort, settings, content } = lease.job;
  const derived = await derive(lease, found, derivation);
  const size = derivation.keepContent ? undefined : await excessiveSize(lease, derivation.base, derived);
  if (size === undefined) return derived;

  const { record } = await lease.update((current) =>
    refuseEdits(current, (input) => derived.holds[input]?.revision ?? 0),
  );
  const excess = `cohort ${quoted(cohort)} ${formatCount(size)} members, and --max-size is ${formatCount(settings.maxSize!)}.`;
  const message = formulaOf(record)
    ? `Its inputs would give ${excess} Raise the limit, and sync it.`
    : `Pushes would give ${excess} They wait in its inbox, until later ones make room or a sync replaces them. ` +
      'To load them now, raise the limit and run apply with --force.';
  if (!content) throw new CohortSyncError('SourceTooLarge', message);
  lease.context.log.warn(message);
  return derive(lease, record, derivation);
}

/** The size of the derived content, if that is past the cap. A cohort that is past it already may still shrink. */
async function excessiveSize(
  lease: CohortLease,
  base: string | undefined,
  { record, id }: Derived,
): Promise<number | undefined> {
  const { maxSize } = lease.job.settings;
  if (maxSize === undefined || contentDigestOf(record, id) === contentDigestOf(record, base))
    return undefined;
  const limit = Math.max(maxSize, contentOf(record, base).size ?? 0);
  const [to, surplus] = [storedVersion(record, id), versionOf(record, id)!.surplus ?? 0];
  if (totalOf(to.manifest, 'ids') - surplus <= limit) return undefined;
  const size = sizeAfter(await estimateDiff(lease, { from: storedVersion(record, base), to })) - surplus;
  return size > limit ? size : undefined;
}
