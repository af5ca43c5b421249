// Which id scheme a cohort's versions are in, and when a group type may be given another (rule 17).
import { CohortSyncError, quoted } from '../contract/errors.js';
import {
  describeScheme,
  type IdScheme,
  isSameScheme,
  NO_SCHEME,
  unlessPlain,
  wrongKey,
} from '../contract/id-scheme.js';
import type { CohortRecord, Draft } from '../core/record.js';

/** A cohort that has stored ids of a group type, or is about to. */
export interface SchemeUser {
  readonly cohort: string;
  /** Undefined when it has no version to tell by. */
  readonly scheme: IdScheme | undefined;
  /** It is only reading its first version, and may yet lose the race to fix the scheme. */
  readonly isCandidate?: boolean;
}

/** The scheme of the cohort's versions. Undefined while it has none. */
export function schemeOfVersions({ live, move, idScheme }: CohortRecord): IdScheme | undefined {
  return live || move ? (idScheme ?? NO_SCHEME) : undefined;
}

/** The scheme in which the running request reads its source. */
export function schemeOfReading(record: CohortRecord): IdScheme {
  return schemeOfVersions(record) ?? record.lease?.idScheme ?? NO_SCHEME;
}

/**
 * Chooses the scheme for a cohort with no version. The choice lasts as long as the lease, and binds nobody else yet.
 */
export function chooseFirstScheme(record: Draft, chosen: IdScheme): void {
  record.lease!.idScheme = unlessPlain(chosen);
}

/** Gives the cohort its scheme, in the write that starts its first move. */
export function adoptScheme(record: Draft, scheme: IdScheme): void {
  record.idScheme = unlessPlain(scheme);
}

export function schemeUserOf(record: CohortRecord, groupType: string): SchemeUser | undefined {
  const { cohort } = record;
  if (record.groupType !== groupType || record.layout) return undefined;
  if (record.live || record.move || record.damage) return { cohort, scheme: schemeOfVersions(record) };
  if (record.holdsIdsSince !== undefined) return { cohort, scheme: undefined };
  return record.staged || record.split
    ? { cohort, scheme: schemeOfReading(record), isCandidate: true }
    : undefined;
}

/** What the cohorts say, for a group type whose stored scheme is missing. */
export function schemeAmong(users: readonly SchemeUser[]): IdScheme | undefined {
  const schemes = users.flatMap(({ scheme, isCandidate }) => (scheme && !isCandidate ? [scheme] : []));
  return schemes.find(unlessPlain) ?? schemes[0];
}

/** A group type keeps its scheme for as long as a cohort depends on it. */
export function assertMayReplace(
  groupType: string,
  { current, wanted }: Record<'current' | 'wanted', IdScheme>,
  users: readonly SchemeUser[],
): void {
  const user = users.find(({ scheme, isCandidate }) => !isCandidate || isSameScheme(scheme!, current));
  if (!user) return;
  if (current.keyCheck && wanted.keyCheck && current.keyCheck !== wanted.keyCheck)
    throw wrongKey(groupType, current.keyCheck, wanted.keyCheck);
  throw new CohortSyncError(
    'WrongState',
    `Ids of the group type ${quoted(groupType)} are ${describeScheme(current)}, and this load would have ` +
      `them ${describeScheme(wanted)}. A group type has one id scheme. Check --lowercase and --hash-key, use another --group-type, ` +
      `or first delete all cohorts of this one, such as ${quoted(user.cohort)}.`,
  );
}

/** For a cohort that has versions. After a loss, its group type may have been given another scheme than theirs. */
export function assertKeepsScheme(
  record: CohortRecord,
  schemes: Record<'current' | 'wanted', IdScheme>,
): void {
  const { cohort, groupType } = record;
  const [scheme, { current, wanted }] = [schemeOfVersions(record)!, schemes];
  if (!isSameScheme(scheme, current)) {
    throw new CohortSyncError(
      'WrongState',
      `The ids of cohort ${quoted(cohort)} are ${describeScheme(scheme)}, but those of its group type are ` +
        `${describeScheme(current)}, so look-ups miss its members. ` +
        'Delete the cohort, sync it again, and resume it.',
    );
  }
  if (!isSameScheme(current, wanted)) assertMayReplace(groupType, schemes, [{ cohort, scheme }]);
}

/** Until a first load has fixed the scheme that it reads in, a pin would be stored in another. */
export function assertReadsIn(record: CohortRecord, ofType: IdScheme): void {
  if (!record.lease?.idScheme || isSameScheme(schemeOfReading(record), ofType)) return;
  throw new CohortSyncError(
    'WrongState',
    `The first load of cohort ${quoted(record.cohort)} is setting the id scheme of its group type. Pin once it has ended.`,
  );
}
