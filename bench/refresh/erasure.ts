// What an erasure costs beside refreshing the cohorts that it touches, and what a long list adds to a refresh.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cohortId, generateCohort } from '../../scripts/generate-cohort.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { checkIndex } from './check.js';
import type { Plan } from './compare.js';
import { type Cost, costOf, costTable, middle } from './cost.js';
import { cohortFile } from './files.js';
import { median } from './report.js';
import { Rig } from './rig.js';
import { COHORT, INDEX_PREFIX } from './target.js';
import type { Target } from './targets.js';

const COHORTS = 100;
const MEMBERS = 100_000;
const BATCH = 10_000;
const LONG_LIST = 1_000_000;

/** Each erased id is in one cohort, so every cohort loses some, from a third of its buckets. */
async function acrossCohorts(plan: Plan): Promise<Record<'refresh' | 'batch' | 'one', Cost[]>> {
  await using rig = await Rig.start(plan);
  const folder = temporaryFolder();
  const seeds = Array.from({ length: COHORTS }, (_, at) => at + 1);
  const config = join(folder, 'config.json');
  writeFileSync(
    config,
    JSON.stringify({ cohorts: seeds.map((seed) => ({ id: `c${seed}`, source: `${seed}.txt` })) }),
  );
  const refresh = async (version: number): Promise<Cost> => {
    for (const seed of seeds)
      await generateCohort(join(folder, `${seed}.txt`), { size: MEMBERS, churn: plan.churn, version, seed });
    return costOf(rig, 'sync', '--all', '--config', config);
  };
  let serial = MEMBERS / 2;
  const erase = async (count: number): Promise<Cost> => {
    const ids = Array.from({ length: count }, (_, at) => cohortId(serial++, seeds[at % COHORTS]));
    const indexed = async (): Promise<number> =>
      (await Promise.all(ids.map((id) => rig.redis.client.exists(INDEX_PREFIX + id)))).filter(Boolean).length;
    writeFileSync(join(folder, 'erase.txt'), ids.join('\n'));
    const before = await indexed();
    const cost = await costOf(rig, 'erase', '--from', join(folder, 'erase.txt'), '--yes');
    if (before !== count || (await indexed()) > 0) throw new Error('The erasure did not take members out.');
    return cost;
  };

  await refresh(0);
  const costs = { refresh: [] as Cost[], batch: [] as Cost[], one: [] as Cost[] };
  for (let round = 1; round <= plan.rounds; round++) {
    costs.refresh.push(await refresh(round));
    costs.batch.push(await erase(BATCH));
    costs.one.push(await erase(1));
  }
  return costs;
}

/** Two servers take turns. The listed people have left the export, as erased people do. */
async function besideLongList(plan: Plan): Promise<Record<'listed' | 'plain', Cost[]>> {
  await using listed = await Rig.start(plan);
  await using plain = await Rig.start(plan);
  const list = join(temporaryFolder(), 'erased.txt');
  await generateCohort(list, { size: LONG_LIST, seed: 2 });
  await costOf(listed, 'erase', '--from', list, '--yes', '--force');

  const rigs = { listed, plain };
  const costs = { listed: [] as Cost[], plain: [] as Cost[] };
  for (let version = 0; version <= plan.rounds; version++) {
    const file = await cohortFile({ ...plan, version }, 'txt');
    for (const name of version % 2 ? (['listed', 'plain'] as const) : (['plain', 'listed'] as const))
      costs[name].push(await costOf(rigs[name], 'sync', COHORT, file));
  }
  await checkIndex(listed, { ...plan, version: plan.rounds });
  return { listed: costs.listed.slice(1), plain: costs.plain.slice(1) };
}

export async function erasureReport(plan: Plan): Promise<{ report: string; targets: Target[] }> {
  const { refresh, batch, one } = await acrossCohorts(plan);
  const { listed, plain } = await besideLongList(plan);
  const share = (costs: Cost[], field: keyof Cost): number => middle(costs, field) / middle(refresh, field);
  const slowdown = median(listed.map(({ seconds }, round) => seconds / plain[round]!.seconds));
  return {
    report: costTable({
      'Refreshing 100 cohorts of 100,000': refresh,
      'Erasing 10,000 ids from them': batch,
      'Erasing one id': one,
      'A refresh with nobody erased': plain,
      'With a million erased': listed,
    }),
    targets: [
      ["10,000 ids: share of the refreshes' time", share(batch, 'seconds'), 'at most', 1],
      ["10,000 ids: share of the refreshes' Redis CPU", share(batch, 'redisCpuSeconds'), 'at most', 1],
      ["One id: share of the refreshes' time", share(one, 'seconds'), 'at most', 0.33],
      ['A million erased: times the time without', slowdown, 'at most', 1.1],
    ],
  };
}
