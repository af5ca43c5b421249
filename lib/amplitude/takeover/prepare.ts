import { isReadOnly } from '../../core/actions.js';
import type { CohortLease } from '../../engine/cohort-lease.js';
import { decideNextStep } from '../../engine/decide.js';
import { reportDamage } from '../../engine/report.js';
import type { ProxyCohort } from '../proxy-cohort.js';
import { claim } from './claim.js';
import { prepareBlob, restore } from './publish.js';

/** What Plan does for the proxy before it decides. Gives what the request must wait for, if anything. */
export async function prepareProxy(lease: CohortLease, proxy: ProxyCohort): Promise<string | undefined> {
  const { job, context } = lease;
  const { live, move, damage } = await lease.renew();
  if (isReadOnly(job) || (job.action === 'release' && !live && !move)) return undefined;
  const ours = await claim(lease, proxy);
  const claimed = await lease.renew();
  if (!damage && claimed.damage) reportDamage(context, job.cohort, claimed.damage);
  if (!ours) {
    if (!damage) context.log.warn('The proxy is loading this cohort, so the request waits for its lock.');
    return 'the proxy to finish loading this cohort';
  }
  if (!claimed.move && !claimed.damage && job.action !== 'delete') await restore(lease, proxy);

  // A rollback starts its move in Plan's decision, so that is tried on a copy first.
  const { value: decision } = await lease.update((record, now) =>
    decideNextStep(structuredClone(record), job, now),
  );
  if (decision.next === 'Diff' && decision.move.to) await prepareBlob(lease, proxy, decision.move.to);
  return undefined;
}
