import { sum } from '../../lib/contract/figures.js';
import { parseRedisUrl } from '../../lib/redis/endpoint.js';
import { bucketKeys } from '../../lib/store/buckets.js';
import { readRecord } from '../../lib/store/record-store.js';
import { withStore } from '../../lib/store/store.js';
import { checkIndex } from './check.js';
import { cohortFile } from './files.js';
import { floorSeconds } from './floor.js';
import { type Measurement, measure } from './measure.js';
import { commandArgs, METHODS, type Method, type MethodName } from './methods.js';
import { Rig, type RigOptions } from './rig.js';
import { COHORT } from './target.js';

export interface Plan extends RigOptions {
  readonly size: number;
  readonly churn: number;
  readonly shuffle: boolean;
  readonly rounds: number;
  readonly upkeep: boolean;
  readonly methods: readonly MethodName[];
}

export interface MethodRuns {
  readonly name: MethodName;
  /** The first load, then one refresh for each round. */
  readonly runs: Measurement[];
  floorSeconds?: number;
  upkeep?: { versionBytes: number; gc: Measurement; delete: Measurement };
}

/** Takes every method through the same versions, each on servers of its own. */
export async function compare(plan: Plan): Promise<MethodRuns[]> {
  const { size, churn, rounds } = plan;
  if (plan.shards > 1 && plan.methods.includes('duckdb'))
    throw new Error("DuckDB's pipe cannot write to a cluster. Leave it out of --methods.");
  const lanes = await Promise.all(
    plan.methods.map(async (name) => ({
      rig: await Rig.start(plan),
      result: { name, runs: [] } as MethodRuns,
    })),
  );

  for (let version = 0; version <= rounds; version++) {
    // The machine's speed drifts, so no method always goes first.
    for (const { rig, result } of version % 2 === 0 ? lanes : lanes.toReversed()) {
      const method: Method = METHODS[result.name];
      const file = await cohortFile({ ...plan, version }, method.format);
      const oldFile =
        version > 0 ? await cohortFile({ ...plan, version: version - 1 }, method.format) : undefined;
      const run = await measure(
        rig,
        size,
        method.args(rig.redis.url, file, version, oldFile),
        method.program,
      );
      result.runs.push(run);
      console.error(`${result.name}, version ${version}: ${run.seconds.toFixed(1)} s`);
    }
  }

  for (const { rig, result } of lanes) {
    if (result.name === 'cohort-sync' && plan.shards === 1)
      result.floorSeconds = await floorSeconds(rig, plan);
    await checkIndex(rig, { size, churn, version: rounds }, METHODS[result.name].storedId);
    if (result.name === 'cohort-sync' && plan.upkeep) result.upkeep = await measureUpkeep(rig, size);
    await rig[Symbol.asyncDispose]();
  }
  return lanes.map(({ result }) => result);
}

async function measureUpkeep(rig: Rig, size: number): Promise<MethodRuns['upkeep']> {
  const { url } = rig.redis;
  const versionBytes = await liveVersionBytes(url);
  const gc = await measure(rig, size, commandArgs(url, 'gc', '--deep', '--keep-previous', '0'));
  const deletion = await measure(rig, size, commandArgs(url, 'delete', COHORT, '--yes'));
  await checkIndex(rig, { size: 0 });
  return { versionBytes, gc, delete: deletion };
}

function liveVersionBytes(url: string): Promise<number> {
  return withStore({ endpoint: parseRedisUrl(url), prefix: 'cs' }, async (store) => {
    const { record } = await readRecord(store, COHORT);
    const keys = bucketKeys(store, { cohort: COHORT, version: record!.live! });
    const sizes = await store.redis.send(
      keys.map((key) => ({ key, name: 'memory', args: ['usage', key, 'samples', 0] })),
    );
    return sum(sizes.map(Number));
  });
}
