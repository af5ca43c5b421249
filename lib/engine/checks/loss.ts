import { hasEvicted, noteDamage, noteDamagedVersion } from '../../core/damage.js';
import { checkShards } from '../../core/generation.js';
import type { CohortRecord } from '../../core/record.js';
import { isVersionWhole } from '../../store/buckets.js';
import { readShards } from '../../store/losses.js';
import { countEvictions } from '../../store/memory.js';
import type { CohortLease } from '../cohort-lease.js';

/** Notes in the record what Redis has lost of the index or of the chosen versions, and returns the record. */
export async function checkForLoss(
  lease: CohortLease,
  choose: (record: CohortRecord) => readonly (string | undefined)[],
  isWhole: typeof isVersionWhole = isVersionWhole,
): Promise<CohortRecord> {
  const { store, job } = lease;
  const { record: before, shards } = await readShards(store, job.cohort);
  const incomplete: string[] = [];
  for (const id of new Set(choose(before))) {
    if (id && !(await isWhole(store, before, id))) incomplete.push(id);
  }
  const evicted = hasEvicted(before, await countEvictions(store));

  const { record } = await lease.update((current, now) => {
    checkShards(current, job, now, shards);
    if (evicted) noteDamage(current, 'keys-evicted');
    for (const id of incomplete) noteDamagedVersion(current, id);
  });
  return record;
}
