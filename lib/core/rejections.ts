// Content that was rolled back, which the brake holds until someone forces it (rule 12).

import type { CohortRecord, Draft } from './record.js';
import type { ExportMark } from './version.js';

/** How many rejections from earlier rollbacks are kept. Those from the newest rollback are all kept. */
const EARLIER_KEPT = 15;

export function reject(record: Draft, marks: readonly ExportMark[]): void {
  const known = new Map(record.rejected.map((rejection) => [rejection.digest, rejection]));
  const fresh = new Map<string, Draft['rejected'][number]>();
  for (const mark of marks)
    fresh.set(mark.digest, { ...known.get(mark.digest), ...fresh.get(mark.digest), ...mark });
  if ([...fresh.keys()].every((digest) => known.has(digest))) return;
  const earlier = record.rejected.filter(({ digest }) => !fresh.has(digest));
  record.rejected = [...earlier.slice(-EARLIER_KEPT), ...fresh.values()];
}

export function liftRejections(record: Draft, digests: readonly (string | undefined)[]): void {
  record.rejected = record.rejected.filter(({ digest }) => !digests.includes(digest));
}

/** A digest counts repeated rows, so it would not recognise the same members with one more repeat. */
export function rejectMembers(
  record: Draft,
  digest: string,
  members: { distinct: string; sample: string },
): void {
  reject(record, [{ digest }]);
  Object.assign(rejectionOf(record, digest)!, members);
}

export function rejectionOf(
  { rejected }: CohortRecord,
  digest: string | undefined,
): CohortRecord['rejected'][number] | undefined {
  return rejected.find((rejection) => rejection.digest === digest);
}

/** Whether a version with this sample could have rejected members. If not, the rest of it need not be read. */
export function mayBeRejected({ rejected }: CohortRecord, sample: string): boolean {
  return rejected.some((rejection) => (rejection.sample ?? sample) === sample);
}

/** The rejected digests that stand for the members whose digest, without repeats, is `distinct`. */
export function rejectionsOf({ rejected }: CohortRecord, distinct: string): string[] {
  return rejected.flatMap(({ digest, ...known }) =>
    (known.distinct ?? digest) === distinct ? [digest] : [],
  );
}
