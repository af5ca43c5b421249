// Hundreds of small cohorts: restoring them, and what `run` writes while none of them changes.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { cohortId, generateCohort } from '../../scripts/generate-cohort.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { figure } from '../refresh/report.js';
import { INDEX_PREFIX } from '../refresh/target.js';
import { writeConfig } from './config.js';
import type { Row, VaultPlan } from './plan.js';
import { Subject } from './subject.js';

const IDS_A_COHORT = 100;
/** `run` probes the vault when it starts, and compares every cohort with it. */
const START_UP_MS = 5000;

async function configOf(count: number): Promise<string> {
  const folder = temporaryFolder();
  const cohorts = [];
  for (let seed = 0; seed < count; seed++) {
    const source = join(folder, `${seed}.txt`);
    await generateCohort(source, { size: IDS_A_COHORT, seed });
    cohorts.push({ id: `small-${seed}`, source, schedule: 'rate(1 hour)' });
  }
  return writeConfig(cohorts);
}

export async function manyCohortsRows(plan: VaultPlan): Promise<Row[]> {
  const sync = ['sync', '--all', '--config', await configOf(plan.cohorts)];
  await using plain = await Subject.start(plan, { hasVault: false });
  await using kept = await Subject.start(plan);
  const loads = { plain: await plain.command(...sync), kept: await kept.command(...sync) };
  const rows = await kept.restoreRows(`${figure(plan.cohorts)} cohorts`, loads);

  for (let seed = 0; seed < plan.cohorts; seed++) {
    const keys = Array.from({ length: IDS_A_COHORT }, (_, serial) => INDEX_PREFIX + cohortId(serial, seed));
    const found = await Promise.all(keys.map((key) => kept.rig.redis.client.smembers(key)));
    if (found.some((cohorts) => cohorts.join() !== `small-${seed}`))
      throw new Error(`The index is wrong for the restored cohort small-${seed}.`);
  }
  return rows;
}

export async function idleRows(plan: VaultPlan): Promise<Row[]> {
  const config = await configOf(plan.cohorts);
  await using subject = await Subject.start(plan);
  await subject.command('sync', '--all', '--config', config);
  using served = subject.startRun(config);
  await served.ready();
  await sleep(START_UP_MS);

  const before = subject.listVault();
  const commands = await subject.rig.commandsDuring(() => sleep(plan.seconds * 1000));
  // A folder's time also shows a file that has come and gone.
  const written = [...subject.listVault()].filter(([path, now]) => now.mtimeMs !== before.get(path)?.mtimeMs);
  await served.stop();
  const name = `Idle run, ${figure(plan.cohorts)} cohorts, ${plan.seconds} s`;
  return [
    [`${name}: Redis commands a second`, commands / plan.seconds],
    [`${name}: files and folders written`, written.length, 'at most', 0],
  ];
}
