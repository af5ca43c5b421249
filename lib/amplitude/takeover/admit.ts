// Which requests may act on a cohort, given where its index is and where the request would write.

import { CohortSyncError, quoted } from '../../contract/errors.js';
import type { Job } from '../../contract/steps.js';
import type { CohortRecord } from '../../core/record.js';
import { assertOwnIndex } from '../../store/member-index.js';
import { readRecord } from '../../store/record-store.js';
import { describedVersion } from '../members-set.js';
import type { ProxyCohort } from '../proxy-cohort.js';

/**
 * Gives a check for the write that takes the request's turn. It throws there, so a request that is
 * refused supersedes nothing and leaves nothing behind.
 */
export async function admission(proxy: ProxyCohort, job: Job): Promise<(record: CohortRecord) => void> {
  const objection = await objectionToStart(proxy, job);
  return (record) => {
    if (record.layout || record.live || record.move || record.damage) assertOwnIndex(proxy.store, record);
    else if (objection) throw objection;
  };
}

/** Why the request cannot be the first for a cohort that is not ours yet. */
async function objectionToStart(proxy: ProxyCohort, job: Job): Promise<Error | undefined> {
  const { record } = await readRecord(proxy.store, job.cohort);
  const cohort = quoted(job.cohort);
  if (job.action === 'dry-run') return undefined;
  if (job.action !== 'sync' && job.action !== 'release')
    return new CohortSyncError('WrongState', `Cohort ${cohort} is not adopted. Run adopt or sync first.`);

  const lock = await proxy.lockState();
  if (lock === 'foreign') return heldElsewhere(proxy);
  if (job.action === 'release') return undefined;
  if (job.content?.kind === 'host') {
    // A load in progress is about to change what there is to adopt.
    if (record?.layout || lock === 'loading') return undefined;
    return describedVersion(proxy).then(
      () => undefined,
      (error: Error) => error,
    );
  }
  const { text, heading } = await proxy.description();
  if (heading && job.groupType !== undefined && job.groupType !== heading.groupType) {
    return new CohortSyncError(
      'WrongState',
      `The proxy has cohort ${cohort} with the group type ${quoted(heading.groupType)}, which cannot change ` +
        `to ${quoted(job.groupType)}. Leave out --group-type.`,
    );
  }
  if (job.force || !(lock === 'loading' || text)) return undefined;
  return new CohortSyncError(
    'WrongState',
    `Cohort ${cohort} belongs to the proxy. Run adopt first, or take it over from this source with --force.`,
  );
}

export function heldElsewhere({ keys, id }: ProxyCohort): CohortSyncError {
  return new CohortSyncError(
    'WrongState',
    `Cohort ${quoted(id)} has been adopted under another --prefix, which ${quoted(keys.lock(id))} names. ` +
      'Use that prefix, or release the cohort there.',
  );
}
