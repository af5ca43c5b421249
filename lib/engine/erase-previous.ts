import type { CohortRecord } from '../core/record.js';
import { mayHoldErased, replacePrevious } from '../erasure/rules.js';
import { isVersionWhole } from '../store/buckets.js';
import type { CohortLease } from './cohort-lease.js';
import { derive } from './derive.js';
import { makePermanent } from './new-version.js';

/** Rids the previous version of erased ids. The index does not equal that version, so this takes no move. */
export async function erasePrevious(lease: CohortLease, found: CohortRecord): Promise<CohortRecord> {
  const old = found.previous?.version;
  if (!old || !mayHoldErased(found, old)) return found;
  if (found.versions[old]!.damaged || !(await isVersionWhole(lease.store, found, old)))
    return (await lease.update((current) => replacePrevious(current, old, undefined))).record;

  const { record, id, sizeGain } = await derive(lease, found, old);
  if (id === old) return record;
  await makePermanent(lease.store, record, [id]);
  return (await lease.update((current) => replacePrevious(current, old, id, sizeGain))).record;
}
