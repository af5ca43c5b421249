// What a day of hourly refreshes writes to the vault.
import { rmSync } from 'node:fs';
import { sum } from '../../lib/contract/figures.js';
import { cohortId, serialRange } from '../../scripts/generate-cohort.js';
import { cohortFile } from '../refresh/files.js';
import { figure } from '../refresh/report.js';
import { COHORT } from '../refresh/target.js';
import { CHURN, type Row, type VaultPlan } from './plan.js';
import { Subject } from './subject.js';

const REFRESHES = 24;

export async function bytesRows(plan: VaultPlan): Promise<Row[]> {
  const spec = { size: plan.smallSize, churn: CHURN, shuffle: false };
  await using subject = await Subject.start(plan);
  const seen = new Set<string>();
  const written: number[] = [];
  for (let version = 0; version <= REFRESHES; version++) {
    const file = await cohortFile({ ...spec, version }, 'txt');
    await subject.command('sync', COHORT, file);
    rmSync(file);
    // An entry is written once, under a name of its own.
    const added = [...subject.listVault()].filter(([path, stats]) => stats.isFile() && !seen.has(path));
    for (const [path] of added) seen.add(path);
    written.push(sum(added.map(([, { size }]) => size)));
  }

  // As many ids have joined as have left.
  const changed = 2 * serialRange({ ...spec, version: REFRESHES }).first * cohortId(0).length;
  const name = `${REFRESHES} refreshes of ${figure(spec.size)} ids`;
  return [
    [`${name}: changed ids, MB`, changed / 1e6],
    [`${name}: bytes written, times those`, sum(written.slice(1)) / changed, 'at most', 4],
    [`${name}: the same, with the first whole copy`, sum(written) / changed, 'at most', 4],
  ];
}
