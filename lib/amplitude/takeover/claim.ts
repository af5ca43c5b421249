// Getting a cohort from the proxy, and noticing when the proxy has had its hands on it since.

import type { Damage } from '../../contract/damage.js';
import type { CohortRecord } from '../../core/record.js';
import type { CohortLease } from '../../engine/cohort-lease.js';
import { Pacer } from '../../redis/pacer.js';
import type { IdSink, Reading } from '../../sources/reading.js';
import { assertOwnIndex } from '../../store/member-index.js';
import { describedVersion, readMembersSet } from '../members-set.js';
import type { ProxyCohort, ProxyDescription } from '../proxy-cohort.js';
import { heldElsewhere } from './admit.js';
import { beginTakeover, noteHostVersion } from './rules.js';
import { takeoverOf } from './state.js';

/** Why the proxy may have changed the index behind the record's back. */
export async function interference(
  proxy: ProxyCohort,
  record: CohortRecord,
  { heading }: ProxyDescription,
): Promise<Damage | undefined> {
  if (!record.layout) return 'taking-over';
  const takeover = takeoverOf(record);
  if ((await proxy.lockState()) !== 'ours') return 'host-lock-lost';
  if (!heading) return takeover.exposed ? 'host-removed' : undefined;
  return takeover.copies.includes(heading.lastModified) ? undefined : 'host-loaded';
}

/** Makes the cohort ours, if it is not. False means that a load is in progress, and must be waited for. */
export async function claim(lease: CohortLease, proxy: ProxyCohort): Promise<boolean> {
  const reason = await interference(proxy, await lease.renew(), await proxy.description());
  if (!reason) return true;
  if ((await proxy.lockState()) === 'foreign') throw heldElsewhere(proxy);

  // The record comes first, so that it accounts for the lock whenever this is killed.
  const { record } = await lease.update((current) =>
    beginTakeover(current, lease.job, proxy.keys.layout, reason),
  );
  if (!(await proxy.takeLock())) return false;

  const { heading } = await proxy.description();
  // Stops a removal that may still be under way.
  if (!heading) await proxy.unlinkMembers(record.groupType, takeoverOf(record).copies);
  await lease.update((current) => noteHostVersion(current, heading));
  return true;
}

/** An adoption's source is the version that the proxy describes. */
export async function readAdopted(
  lease: CohortLease,
  proxy: ProxyCohort,
  record: CohortRecord,
  sink: IdSink,
): Promise<Reading> {
  if (record.live && !record.damage) return { kind: 'not-modified' };
  const { store, job } = lease;
  assertOwnIndex(store, record);
  const pacer = new Pacer({
    redis: store.redis,
    onBackOff: (backingOff) => lease.reportBackOff(backingOff),
    signal: lease.signal,
    latencyBudget: job.settings.latencyBudget,
  });
  const heading = await describedVersion(proxy);
  let rows = 0;
  for await (const ids of readMembersSet(proxy, heading)) {
    for (const id of ids) sink.add(id, 0, id.length);
    await sink.drain();
    rows += ids.length;
    lease.report(Math.min(rows, heading.size), heading.size);
    await pacer.pace();
  }
  return { kind: 'read', rows, emptyRows: 0 };
}
