import { Candidates } from '../blocks/candidates.js';
import { BUCKETS } from '../blocks/hash.js';
import { CohortSyncError, quoted } from '../contract/errors.js';
import type { WorkContext } from '../feature/work.js';
import { liveVersionOf, type PublishedVersion, readLasting } from '../history/members.js';
import { unknownCohort } from '../store/unknown-cohort.js';
import { Ancestry } from './ancestry.js';
import type { OverlapCall, OverlapPage } from './schema.js';

/** Counts what two live versions share, as far as one invocation gets. It writes nothing. */
export async function countOverlap(
  { first, second, from }: OverlapCall,
  { store, signal, timeIsShort }: WorkContext,
): Promise<OverlapPage> {
  const ancestry = await Ancestry.read(store, [first, second]);
  for (const cohort of [first, second]) {
    if (!ancestry.record(cohort)) throw await unknownCohort(store, cohort);
    const problem = ancestry.problemOf(cohort);
    if (problem) throw new CohortSyncError('WrongState', `Cohort ${quoted(cohort)} ${problem}.`);
  }
  const records = [first, second].map((cohort) => ancestry.record(cohort)!);
  const types = new Set(records.map(({ groupType }) => quoted(groupType)));
  if (types.size > 1)
    throw new CohortSyncError(
      'WrongState',
      `Ids of the group types ${[...types].join(' and ')} cannot be compared.`,
    );
  const [a, b] = records.map(liveVersionOf) as [PublishedVersion, PublishedVersion];
  const versions = `${a.lastModified}-${b.lastModified}`;
  if (from && from.versions !== versions)
    throw new CohortSyncError(
      'WrongState',
      'One of the cohorts changed while they were compared. Try again.',
    );

  const buckets = BUCKETS.slice(from?.bucket).filter(
    (bucket) => a.manifest[bucket]!.ids * b.manifest[bucket]!.ids > 0,
  );
  const [smaller, larger] = a.size! <= b.size! ? [a, b] : [b, a];
  const others = readLasting(store, larger, buckets);
  const candidates = new Candidates();
  let both = from?.both ?? 0;
  let next: OverlapPage['next'];
  for await (const [bucket, ids] of readLasting(store, smaller, buckets)) {
    signal.throwIfAborted();
    candidates.reset(ids.count);
    candidates.add(ids);
    both += candidates.mark((await others.next()).value[1]);
    if (timeIsShort()) next = { bucket: bucket + 1, both, versions };
    if (next) break;
  }
  await others.return(undefined);
  return { both, onlyFirst: a.size! - both, onlySecond: b.size! - both, next };
}
