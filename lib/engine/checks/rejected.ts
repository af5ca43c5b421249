// Recognising content that was rolled back by its members, however often the export repeats them (rule 12).

import { distinctIds } from '../../blocks/diff.js';
import { BUCKETS } from '../../blocks/hash.js';
import { digestOf, totalOf } from '../../blocks/manifest.js';
import { Packer } from '../../blocks/packer.js';
import { contentDigestOf, contentOf } from '../../core/content.js';
import { type CohortRecord, type StoredVersion } from '../../core/record.js';
import { mayBeRejected, rejectionOf, rejectionsOf, rejectMembers } from '../../core/rejections.js';
import { undoneDigest, undoneVersion } from '../../core/targets.js';
import type { ExportMark } from '../../core/version.js';
import { DamagedVersion, readBucket } from '../../store/buckets.js';
import type { CohortLease } from '../cohort-lease.js';

const SAMPLE_BUCKETS = [0];

/** The rejected digests that stand for this version's members. One bucket is enough to clear most versions. */
export async function findRejections(
  lease: CohortLease,
  record: CohortRecord,
  version: StoredVersion,
  { digest, sample }: Required<ExportMark>,
): Promise<string[]> {
  if (rejectionOf(record, digest)) return [digest];
  if (!mayBeRejected(record, sample!)) return [];
  return rejectionsOf(record, await distinctDigest(lease, version, BUCKETS));
}

/** Notes what recognises the members that a rollback undoes, if their version is still stored. */
export async function fingerprintUndone(lease: CohortLease, record: CohortRecord): Promise<void> {
  const [digest, id] = [undoneDigest(record), undoneVersion(record)];
  if (!digest || !id || rejectionOf(record, digest)?.distinct) return;
  const version = contentOf(record, id);
  const hasNoRepeats =
    record.versions[id]!.digest === digest && version.size === totalOf(version.manifest, 'ids');
  try {
    const members = {
      sample: await distinctDigest(lease, version, SAMPLE_BUCKETS),
      distinct: hasNoRepeats ? digest : await distinctDigest(lease, version, BUCKETS),
    };
    await lease.update((current) => rejectMembers(current, digest, members));
  } catch (error) {
    // The rollback has no further need of that version, and its plain digest is still rejected.
    if (!(error instanceof DamagedVersion)) throw error;
  }
}

/** The digest that these buckets would have if no id were repeated. */
async function distinctDigest(
  lease: CohortLease,
  version: StoredVersion,
  buckets: readonly number[],
): Promise<string> {
  const packer = new Packer(() => {});
  for (const bucket of buckets) {
    lease.signal.throwIfAborted();
    const ids = await readBucket(lease.store, version, bucket, lease.job.settings.scanCount);
    distinctIds(ids).forEach((bytes, start, end) => packer.add(bytes, start, end));
  }
  return digestOf(packer.finish());
}

/** How an export can be recognised later, when it is no longer stored. */
export async function markOf(
  lease: CohortLease,
  record: CohortRecord,
  version: StoredVersion,
): Promise<Required<ExportMark>> {
  const sample = await distinctDigest(lease, version, SAMPLE_BUCKETS);
  return { digest: contentDigestOf(record, version.version)!, sample };
}
