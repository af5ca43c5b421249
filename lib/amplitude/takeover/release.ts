import type { Result } from '../../contract/result.js';
import { type CohortRecord, describe, storedVersion } from '../../core/record.js';
import type { CohortLease } from '../../engine/cohort-lease.js';
import { asWriter } from '../../engine/moving/writer-lease.js';
import { Pacer } from '../../redis/pacer.js';
import { removeMarkers } from '../../store/markers.js';
import { confirmReplicated } from '../../store/store.js';
import { writeMembersSet } from '../members-set.js';
import type { ProxyCohort } from '../proxy-cohort.js';
import { announceLive } from './publish.js';
import { endRelease, handBack, setExposed } from './rules.js';
import { takeoverOf } from './state.js';

/** Hands a cohort with no move back to the proxy. Run again, it goes on from wherever it was killed. */
export async function release(lease: CohortLease, proxy: ProxyCohort): Promise<Result> {
  const { store, job } = lease;
  // As a writer, because nothing may be written to the members set once someone else has the cohort.
  const { wasOurs, size } = await asWriter(lease, async (record) => {
    if (record.live) await handOverMembers(lease, proxy, record);
    const { heading } = await proxy.description();
    await proxy.retireBlobs(takeoverOf(record).copies.filter((copy) => copy !== heading?.lastModified));
    await confirmReplicated(store);

    // The record lets go first. The other way round, a crash would look like a lock that was lost.
    await lease.update(handBack);
    await removeMarkers(store, job.cohort);
    await confirmReplicated(store);
    const held = await proxy.dropLock();
    return { wasOurs: held || record.layout !== undefined, size: heading?.size ?? 0 };
  });
  return (await lease.update((record, now) => endRelease(record, job, now, wasOurs, size))).value;
}

async function handOverMembers(lease: CohortLease, proxy: ProxyCohort, record: CohortRecord): Promise<void> {
  const { settings } = lease.job;
  const heading = describe(record)!;
  const pacer = new Pacer({
    redis: proxy.store.redis,
    onBackOff: (backingOff) => lease.reportBackOff(backingOff),
    signal: lease.signal,
    latencyBudget: settings.latencyBudget,
    writesPerSecond: settings.maxWritesPerSecond,
  });
  await lease.update((current) => setExposed(current, true));
  await writeMembersSet(proxy, storedVersion(record, record.live), heading, (written, next) => {
    lease.report(written, heading.size);
    return pacer.pace(next);
  });
  // Had the proxy deleted the description meanwhile, it would never find the set.
  await announceLive(lease, proxy, await proxy.description());
}
