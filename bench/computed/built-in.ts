// The same formula by Redis's own set commands. They keep no index, so they do less.
import { cohortId, serialRange } from '../../scripts/generate-cohort.js';
import { Rig } from '../refresh/rig.js';
import type { Finding } from '../refresh/targets.js';
import { type ComputedPlan, INPUTS, specOf } from './inputs.js';

const IDS_A_COMMAND = 5000;

/** They need their keys in one slot, so a cluster would be no help. */
export async function builtInRows(plan: ComputedPlan): Promise<Finding[]> {
  await using rig = await Rig.start({ ...plan, shards: 1 });
  const { client } = rig.redis;
  for (const input of INPUTS) {
    const { first, end } = serialRange(specOf(plan, input));
    for (let from = first; from < end; from += IDS_A_COMMAND) {
      const length = Math.min(IDS_A_COMMAND, end - from);
      await client.sadd(
        input,
        Array.from({ length }, (_, at) => cohortId(from + at)),
      );
    }
  }
  await rig.takeLongestCommandMs();
  const startedAt = performance.now();
  await client.sinterstore('both', 'a', 'b');
  await client.sdiffstore('formula', 'both', 'c');
  return [
    ['SINTERSTORE and SDIFFSTORE, s', (performance.now() - startedAt) / 1000],
    ['SINTERSTORE and SDIFFSTORE: longest command, ms', await rig.takeLongestCommandMs()],
  ];
}
