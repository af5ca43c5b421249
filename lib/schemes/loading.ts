// Ingest chooses the scheme in which it reads, and the first load of a group type to reach Commit fixes it (rule 17).

import { VARIABLES } from '../contract/deployment.js';
import { quoted } from '../contract/errors.js';
import { type IdScheme, isSameScheme, NO_SCHEME } from '../contract/id-scheme.js';
import { formulaIn, listOf } from '../contract/steps.js';
import type { CohortRecord } from '../core/record.js';
import { readListHead } from '../erasure/list.js';
import { assertListScheme } from '../erasure/list-head.js';
import type { Lease } from '../feature/work.js';
import { readRecord } from '../store/record-store.js';
import { assertMayHave, claimScheme, readSchemeState } from './claims.js';
import { assertKeepsScheme, chooseFirstScheme, schemeOfReading, schemeOfVersions } from './rules.js';
import { converterFor, wantedScheme, withDefinedScheme } from './stored-ids.js';

/** Chooses the scheme in which a source will be read, and refuses a missing key or a second scheme at once. */
export async function chooseScheme(lease: Lease): Promise<void> {
  const { store, job, signal } = lease;
  const record = (await readRecord(store, job.cohort)).record ?? (await lease.renew());
  const groupType = job.groupType ?? record.groupType;
  if (store.keys.hostedIndex) {
    // This throws if a scheme is asked for, since another system's index cannot have one.
    await wantedScheme(store, groupType);
    return;
  }

  const state = await readSchemeState(store, groupType);
  const own = schemeOfVersions(record);
  const wanted = await wantedScheme(withDefinedScheme(store, record), groupType, state.current);
  if (own) assertKeepsScheme(record, { current: state.current ?? own, wanted });
  else await assertMayHave(state, wanted, job.cohort);
  await converterFor(store, groupType, wanted);
  // A list that was restored may be in another scheme than the cohort.
  if (own) assertListScheme(await readListHead(store), groupType, own);

  if (!own) {
    if (!state.current) await warnOfUnusedKey(lease, groupType, wanted);
    if (!isSameScheme(schemeOfReading(record), wanted))
      await lease.update((current) => chooseFirstScheme(current, wanted));
  } else if (job.action === 'sync' && state.copies.includes(undefined)) {
    // A shard has lost its copy.
    await claimScheme(store, { groupType, cohort: job.cohort, wanted }, signal);
  }
}

/** For a cohort's first move. It gives the scheme, which is then the group type's, or throws. */
export async function fixScheme({ store, job, signal }: Lease, record: CohortRecord): Promise<IdScheme> {
  if (store.keys.hostedIndex) return NO_SCHEME;
  // A version that came from no source was made of stored ids.
  const isExport = job.content !== undefined && !listOf(job.content) && !formulaIn(job.content);
  const wanted = isExport ? schemeOfReading(record) : undefined;
  return claimScheme(store, { groupType: record.groupType, cohort: job.cohort, wanted }, signal);
}

async function warnOfUnusedKey(
  { store, context }: Lease,
  groupType: string,
  wanted: IdScheme,
): Promise<void> {
  const options = store.schemeOptions?.(groupType);
  if (wanted.keyCheck || options?.hashed !== undefined || !(await options?.key())) return;
  context.log.warn(
    `Ids of the new group type ${quoted(groupType)} are not hashed, as ${VARIABLES.hashKey} only gives a key. ` +
      `To hash them, pass --hash-key env:${VARIABLES.hashKey} on the type's first load.`,
  );
}
