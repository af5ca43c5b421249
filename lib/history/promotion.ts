import { BUCKETS } from '../blocks/hash.js';
import { sameIds } from '../blocks/manifest.js';
import { sum } from '../contract/figures.js';
import { bucketSetsOf } from '../core/content.js';
import type { CohortRecord } from '../core/record.js';
import { command } from '../redis/commands.js';
import type { Store } from '../store/store.js';
import { historyPart } from './entries.js';
import { changesKey } from './keys.js';
import { recordedInFull } from './rules.js';

/** The buckets in which an applied move's change set has a key. Undefined unless Redis has all of it. */
export async function findChangeBuckets(
  { redis, keys }: Store,
  record: CohortRecord,
): Promise<number[] | undefined> {
  const recorded = recordedInFull(record, record.move!);
  if (!recorded) return undefined;
  const [from, to] = [bucketSetsOf(record, record.live), bucketSetsOf(record, record.move!.to)];
  const differing = BUCKETS.filter((bucket) =>
    from.some(({ manifest }, part) => !sameIds(manifest[bucket]!, to[part]!.manifest[bucket]!)),
  );
  const { id } = historyPart.of(record)!.recording!;
  const counts = (await redis.send(
    differing.map((bucket) => command('scard', changesKey(keys, record.cohort, id, bucket))),
  )) as number[];
  return sum(counts) === recorded.blocks ? differing.filter((_, index) => counts[index]! > 0) : undefined;
}
