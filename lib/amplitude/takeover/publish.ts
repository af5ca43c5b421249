// Keeping the proxy's description and blob in step with the record.

import { noteDamage } from '../../core/damage.js';
import { type CohortRecord, describe, type StoredVersion, storedVersion } from '../../core/record.js';
import type { CohortLease } from '../../engine/cohort-lease.js';
import { readVersion } from '../../history/members.js';
import { unlinkKeys } from '../../store/buckets.js';
import { confirmReplicated } from '../../store/store.js';
import { ensureBlob, keepBlob } from '../blob.js';
import type { Heading } from '../body.js';
import type { ProxyCohort, ProxyDescription } from '../proxy-cohort.js';
import { interference } from './claim.js';
import { dropReservedCopy, listLiveCopy, reserveCopy, retireCopies, setExposed } from './rules.js';
import { takeoverOf } from './state.js';

/**
 * Builds the blob of a version that a move is about to go to. The blob holds its own `lastModified`,
 * so that is chosen now, and the promotion keeps to it.
 */
export async function prepareBlob(lease: CohortLease, proxy: ProxyCohort, id: string): Promise<Heading> {
  const record = await lease.renew();
  const version = storedVersion(record, id);
  let { pending } = takeoverOf(record);
  if (pending?.version !== id) {
    const size = version.size ?? (await countMembers(lease, proxy, version));
    ({ value: pending } = await lease.update((current, now) => reserveCopy(current, now, id, size)));
    await retireUnused(lease, proxy);
  }

  const { lastModified, size } = pending;
  const heading = { cohortId: record.cohort, groupType: record.groupType, lastModified, size };
  await ensureBlob(proxy, version, heading, lease.signal);
  return heading;
}

/**
 * Describes the end of an applied move to the proxy. That comes before the record flips, so a crash
 * between the two leaves a move for someone to finish. Undefined means damage, which it has noted.
 */
export async function publish(
  lease: CohortLease,
  proxy: ProxyCohort,
  to: string | undefined,
): Promise<{ lastModified: number | undefined } | undefined> {
  const heading = to === undefined ? undefined : await prepareBlob(lease, proxy, to);
  const seen = await secure(lease, proxy);
  if (!seen) return undefined;
  if (!heading) await lease.update(dropReservedCopy);
  await announce(lease, proxy, seen, heading);
  return { lastModified: heading?.lastModified };
}

/** For a cohort at rest: puts back what the proxy has deleted, and clears away what a release left. */
export async function restore(lease: CohortLease, proxy: ProxyCohort): Promise<void> {
  const seen = await secure(lease, proxy);
  if (seen) await announceLive(lease, proxy, seen);
}

export async function announceLive(
  lease: CohortLease,
  proxy: ProxyCohort,
  seen: ProxyDescription,
): Promise<void> {
  const { record } = await lease.update(listLiveCopy);
  const heading = describe(record);
  if (heading) await ensureBlob(proxy, storedVersion(record, record.live), heading, lease.signal);
  await announce(lease, proxy, seen, heading);
}

/**
 * Takes away the members set, with which the proxy would empty the index of a cohort that no flag
 * targets. Gives the description as it then is, or undefined if the proxy got there first.
 */
async function secure(lease: CohortLease, proxy: ProxyCohort): Promise<ProxyDescription | undefined> {
  const record = await lease.renew();
  const seen = await unlessInterfered(lease, proxy, record);
  if (!seen || !takeoverOf(record).exposed) return seen;

  await proxy.unlinkMembers(record.groupType, takeoverOf(record).copies);
  if (record.live) await unlinkKeys(proxy.store, [proxy.keys.draftMembers(proxy.id, record.live)]);
  await confirmReplicated(proxy.store);
  if (!(await unlessInterfered(lease, proxy, record))) return undefined;
  await lease.update((current) => setExposed(current, false));
  return seen;
}

async function unlessInterfered(
  lease: CohortLease,
  proxy: ProxyCohort,
  record: CohortRecord,
): Promise<ProxyDescription | undefined> {
  const seen = await proxy.description();
  const reason = await interference(proxy, record, seen);
  if (!reason) return seen;
  await lease.update((current) => noteDamage(current, reason));
  return undefined;
}

async function announce(
  lease: CohortLease,
  proxy: ProxyCohort,
  seen: ProxyDescription,
  heading: Heading | undefined,
): Promise<void> {
  if (heading) await keepBlob(proxy, heading.lastModified);
  await confirmReplicated(proxy.store);
  // `seen` was read while the cohort was still ours, so the swap cannot undo a successor's.
  await lease.renew();
  await proxy.describe(seen, heading);
  await confirmReplicated(proxy.store);
  await retireUnused(lease, proxy);
}

/** Lets go of every version that is neither described nor about to be. */
async function retireUnused(lease: CohortLease, proxy: ProxyCohort): Promise<void> {
  const { heading } = await proxy.description();
  const record = await lease.renew();
  const { copies, pending } = takeoverOf(record);
  const inUse = [heading?.lastModified, pending?.lastModified];
  const unused = copies.filter((copy) => !inUse.includes(copy));
  if (unused.length === 0) return;

  await proxy.unlinkMembers(record.groupType, unused);
  await proxy.retireBlobs(unused);
  await confirmReplicated(proxy.store);
  await lease.update((current) => retireCopies(current, unused));
}

async function countMembers(
  lease: CohortLease,
  { store }: ProxyCohort,
  version: StoredVersion,
): Promise<number> {
  let count = 0;
  for await (const ids of readVersion(store, version)) {
    lease.signal.throwIfAborted();
    count += ids.length;
  }
  return count;
}
