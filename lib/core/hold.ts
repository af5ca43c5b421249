// A version that the brake holds stays stored, so that a person can accept exactly what they were shown.

import { decodeManifest, totalOf } from '../blocks/manifest.js';
import { CohortSyncError, quoted } from '../contract/errors.js';
import type { Result } from '../contract/result.js';
import { formulaIn, type HeldContent, type Job, listOf } from '../contract/steps.js';
import { contentDigestOf } from './content.js';
import { mayHaveMembers } from './group-type.js';
import { releaseLease } from './leases.js';
import { type CohortRecord, type Draft, versionOf } from './record.js';

/** Its keys keep the expiry that they were staged with, which is as long. */
const KEEP_MS = 86_400_000;

/** Ends a request whose staged version the brake has stopped. That takes the place of any that was held before. */
export function holdStaged(record: Draft, { content }: Job, now: number, result: Result): void {
  const { staged, groupType, lease } = record;
  const isEmpty = totalOf(decodeManifest(record.versions[staged!]!.manifest!), 'ids') === 0;
  record.held = result;
  record.lastError = undefined;
  record.hold = {
    // Until a cohort has members, its group type and id scheme can change, which would hide stored ids from `erase`.
    version: mayHaveMembers(record) || isEmpty ? staged : undefined,
    keepUntil: now + KEEP_MS,
    content: {
      kind: 'held',
      list: listOf(content),
      formula: formulaIn(content),
      replaces: content!.replaces,
    },
    groupType,
    idScheme: lease!.idScheme,
  };
  releaseLease(record, now);
}

/** What stays of the hold still says which pushes the version would have replaced. */
export function dropHeldVersion({ hold }: Draft): void {
  if (hold) hold.version = undefined;
}

/** The stored version that this request accepts, if it is still good. */
export function acceptedVersion(
  record: CohortRecord,
  { accept }: Job,
  now: number,
): { readonly id: string; readonly content: HeldContent } | undefined {
  const { hold } = record;
  if (!hold?.version || accept !== contentDigestOf(record, hold.version)) return undefined;
  const isGood =
    now < hold.keepUntil && hold.groupType === record.groupType && !versionOf(record, hold.version)!.damaged;
  return isGood ? { id: hold.version, content: hold.content } : undefined;
}

/** A first version is in the scheme that it was read in, whatever the accepting request was given. */
export function resumeHeldScheme({ lease, hold }: Draft): void {
  lease!.idScheme = hold!.idScheme;
}

export function notStored({ cohort, accept }: Job): CohortSyncError {
  return new CohortSyncError(
    'WrongState',
    `Cohort ${quoted(cohort)} has no held version ${accept}. It may have been replaced, have expired or have ` +
      'been lost by Redis. Look at its status, or sync it again.',
  );
}
