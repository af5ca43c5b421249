// Ingest chooses the scheme in which it reads, and the first load of a group type to reach Commit fixes it (rule 17).

import { type IdScheme, isSameScheme, NO_SCHEME } from '../contract/id-scheme.js';
import type { CohortRecord } from '../core/record.js';
import type { CohortLease } from '../engine/cohort-lease.js';
import { readListHead } from '../erasure/list.js';
import { assertListScheme } from '../erasure/list-head.js';
import { readRecord } from '../store/record-store.js';
import { assertMayHave, claimScheme, surveyType } from './claims.js';
import { assertKeepsScheme, chooseFirstScheme, schemeOfReading, schemeOfVersions } from './rules.js';
import { converterFor, wantedScheme } from './stored-ids.js';

/** Call it before a source is read, so that a missing key or a second scheme is refused at once. */
export async function chooseScheme(lease: CohortLease): Promise<void> {
  const { store, job, signal } = lease;
  const record = (await readRecord(store, job.cohort)).record ?? (await lease.renew());
  const groupType = job.groupType ?? record.groupType;
  if (store.keys.hostedIndex) {
    // It refuses any scheme.
    await wantedScheme(store, groupType);
    return;
  }

  const survey = await surveyType(store, groupType);
  const own = schemeOfVersions(record);
  const wanted = await wantedScheme(store, groupType, survey.current);
  if (own) assertKeepsScheme(record, { current: survey.current ?? own, wanted });
  else await assertMayHave(survey, wanted, job.cohort);
  await converterFor(store, groupType, wanted);
  // A list that was restored may be in another scheme than the cohort.
  if (own) assertListScheme(await readListHead(store), groupType, own);

  if (!own) {
    if (!isSameScheme(schemeOfReading(record), wanted))
      await lease.update((current) => chooseFirstScheme(current, wanted));
  } else if (job.action === 'sync' && survey.copies.includes(undefined)) {
    // A shard has lost its copy, or an older release loaded this group type.
    await claimScheme(store, { groupType, cohort: job.cohort, wanted }, signal);
  }
}

/** Call it before a cohort's first move. It gives the scheme, which is then the group type's, or throws. */
export async function fixScheme(
  { store, job, signal }: CohortLease,
  record: CohortRecord,
): Promise<IdScheme> {
  if (store.keys.hostedIndex) return NO_SCHEME;
  // A version that came from no source was made of stored ids.
  const wanted = job.source && schemeOfReading(record);
  return claimScheme(store, { groupType: record.groupType, cohort: job.cohort, wanted }, signal);
}
