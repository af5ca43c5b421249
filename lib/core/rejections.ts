// Content that was rolled back, which the brake holds until someone forces it (rule 12).
import type { CohortRecord, Draft, Fingerprint } from './record.js';

const REJECTED_KEPT = 16;

export function reject(record: Draft, digest: string | undefined): void {
  if (digest)
    keepOnly(record, [...record.rejected.filter((other) => other !== digest), digest].slice(-REJECTED_KEPT));
}

export function liftRejections(record: Draft, digests: readonly (string | undefined)[]): void {
  keepOnly(
    record,
    record.rejected.filter((digest) => !digests.includes(digest)),
  );
}

/** A digest counts repeated rows, so it would not recognise the same members with one more repeat. */
export function noteRejectedMembers(record: Draft, digest: string, members: Fingerprint): void {
  record.rejectedMembers = { ...record.rejectedMembers, [digest]: members };
}

/** Whether a version with this sample could have rejected members. If not, the rest of it need not be read. */
export function mayBeRejected({ rejected, rejectedMembers }: CohortRecord, sample: string): boolean {
  return rejected.some((digest) => (rejectedMembers?.[digest]?.sample ?? sample) === sample);
}

/** The rejected digests that stand for the members whose digest, without repeats, is `distinct`. */
export function rejectionsOf({ rejected, rejectedMembers }: CohortRecord, distinct: string): string[] {
  return rejected.filter((digest) => (rejectedMembers?.[digest]?.digest ?? digest) === distinct);
}

function keepOnly(record: Draft, digests: string[]): void {
  record.rejected = digests;
  const kept = Object.entries(record.rejectedMembers ?? {}).filter(([digest]) => digests.includes(digest));
  record.rejectedMembers = kept.length > 0 ? Object.fromEntries(kept) : undefined;
}
