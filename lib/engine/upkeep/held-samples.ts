// Some of the ids that a held version would add and remove. No record may hold ids, so they are found on request.

import type { Samples } from '../../contract/result.js';
import { DEFAULT_SETTINGS } from '../../contract/settings.js';
import { contentDigestOf, contentOf } from '../../core/content.js';
import { compareBuckets } from '../../store/compare.js';
import { readPublished } from '../../store/published.js';
import type { Store } from '../../store/store.js';
import { SPREAD_BUCKETS } from '../checks/estimate.js';

const SAMPLE_IDS = 5;
/** A rare kind of change gets no sample, rather than have a large cohort read in full. */
const MAX_IDS_READ = 200_000;

/** There are none unless the version with this digest is held and still stored. */
export async function readHeldSamples(store: Store, cohort: string, digest: string): Promise<Samples> {
  const samples: Samples = { added: [], removed: [] };
  const record = await readPublished(store, cohort);
  if (!record?.held || contentDigestOf(record, record.hold?.version) !== digest) return samples;

  const { held, live, hold } = record;
  const [from, to] = [contentOf(record, live), contentOf(record, hold!.version)];
  const share = MAX_IDS_READ / (1 + (from.size ?? 0) + held.size);
  const buckets = SPREAD_BUCKETS.slice(0, Math.ceil(share * SPREAD_BUCKETS.length));
  const kinds = ['added', 'removed'] as const;
  for await (const diff of compareBuckets(store, { from, to }, buckets, DEFAULT_SETTINGS.scanCount)) {
    for (const kind of kinds)
      samples[kind].push(
        ...diff[kind]
          .slice(0, SAMPLE_IDS - samples[kind].length)
          .toBuffers()
          .map(String),
      );
    if (kinds.every((kind) => samples[kind].length >= Math.min(SAMPLE_IDS, held[kind]))) break;
  }
  return samples;
}
