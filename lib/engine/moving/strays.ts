// A cohort can be deleted and loaded again with another group type. A shard that goes back to before that
// brings back entries of the old type, which a rebuild of the new one would never look at.
import { CohortSyncError } from '../../contract/errors.js';
import type { CohortRecord } from '../../core/record.js';
import { Pacer } from '../../redis/pacer.js';
import { readTopology, scanKeys, startOf } from '../../store/keyspace.js';
import { readIndexAddresses } from '../../store/markers.js';
import { MemberIndex } from '../../store/member-index.js';
import { confirmReplicated } from '../../store/store.js';
import type { CohortLease } from '../cohort-lease.js';
import type { WriterLease } from './writer-lease.js';

/** Removes the cohort's entries under every other group type that its markers name. Nothing else tells of those. */
export async function removeStrayEntries(
  lease: CohortLease,
  writer: WriterLease,
  record: CohortRecord,
): Promise<void> {
  const addresses = await readIndexAddresses(lease.store, record.cohort);
  for (const groupType of new Set(addresses.map((address) => address.groupType))) {
    if (groupType !== record.groupType)
      await empty(lease, writer, new MemberIndex(lease.store, { ...record, groupType }));
  }
}

async function empty(
  { store, signal, job }: CohortLease,
  writer: WriterLease,
  index: MemberIndex,
): Promise<void> {
  const pacer = new Pacer({
    redis: store.redis,
    signal,
    latencyBudget: job.settings.latencyBudget,
  });
  const topology = await readTopology(store);
  for await (const { keys } of scanKeys(store, index.keyPrefix, startOf(topology), 'set')) {
    await writer.write(() => index.removeFrom(keys));
    await pacer.pace();
  }
  if (topology.migrating || (await readTopology(store)).id !== topology.id)
    throw new CohortSyncError(
      'RedisUnavailable',
      'The cluster moved slots during a scan of the index. Try again.',
    );
  await confirmReplicated(store);
}
