// Redis's memory for a fleet of cohorts of UUIDs, after each has been refreshed once.

import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatCount, sum } from '../../lib/contract/figures.js';
import { type CohortStatus, memoryOf } from '../../lib/contract/status.js';
import { builtCommand } from '../../scripts/programs.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import type { Plan } from './compare.js';
import { runNode } from './measure.js';
import { commandArgs } from './methods.js';
import { RELEASE, releasedCommand } from './release.js';
import { figure, table } from './report.js';
import { Rig } from './rig.js';
import { INDEX_PREFIX } from './target.js';
import type { Finding, Target } from './targets.js';

const MEMBERSHIPS = 8;
const USERS_CHECKED = 1000;

export interface FleetPlan extends Plan {
  readonly users: number;
  readonly cohorts: number;
}

function userId(serial: number): string {
  const hex = createHash('md5').update(String(serial)).digest('hex');
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

/** Of 20 bytes. */
function cohortName(cohort: number): string {
  return `audience-${String(cohort).padStart(11, '0')}`;
}

/** Each cohort is an arc of a ring of users. A version turns all arcs alike, so every user keeps as many memberships. */
function membersOf({ users, cohorts, churn }: FleetPlan, cohort: number, version: number): string[] {
  const edge = (at: number): number => Math.floor((at * users) / cohorts);
  const first = edge(cohort) + version * Math.ceil(edge(MEMBERSHIPS) * churn);
  const length = edge(cohort + MEMBERSHIPS) - edge(cohort);
  return Array.from({ length }, (_, at) => userId((first + at) % users));
}

async function usedBytes(rig: Rig): Promise<number> {
  await rig.finishFreeing();
  // The slow log takes memory too.
  await rig.takeLongestCommandMs();
  return rig.total('used_memory');
}

async function checkMemberships({ redis }: Rig, { users }: FleetPlan): Promise<void> {
  for (let serial = 0; serial < users; serial += Math.ceil(users / USERS_CHECKED)) {
    const found = await redis.client.scard(INDEX_PREFIX + userId(serial));
    if (found !== MEMBERSHIPS) throw new Error(`The index is wrong: user ${serial} is in ${found} cohorts.`);
  }
}

export async function memoryReport(
  fleet: FleetPlan,
): Promise<{ report: string; targets: (Target | Finding)[] }> {
  const { users, cohorts, churn, engine } = fleet;
  if (!(cohorts > MEMBERSHIPS && users >= cohorts))
    throw new RangeError(`A fleet needs more than ${MEMBERSHIPS} cohorts, and a user for each.`);
  const commands = [builtCommand, releasedCommand()];
  await using ours = await Rig.start(fleet);
  await using theirs = await Rig.start(fleet);
  const rigs = [ours, theirs];
  const empty = await Promise.all(rigs.map(usedBytes));
  const file = join(temporaryFolder(), 'members.txt');

  const stages: number[][] = [];
  for (const version of [0, 1]) {
    for (let cohort = 0; cohort < cohorts; cohort++) {
      writeFileSync(file, `${membersOf(fleet, cohort, version).join('\n')}\n`);
      const sync = ({ redis }: Rig, at: number): Promise<unknown> =>
        runNode([commands[at]!, 'sync', cohortName(cohort), file, '--redis', redis.url], 'normal');
      await Promise.all(rigs.map(sync));
    }
    stages.push((await Promise.all(rigs.map(usedBytes))).map((bytes, at) => bytes - empty[at]!));
    console.error(`Version ${version} of every cohort is loaded.`);
  }
  for (const rig of rigs) await checkMemberships(rig, fleet);

  const printed = execFileSync(process.execPath, commandArgs(ours.redis.url, 'status', '--json'), {
    maxBuffer: 1 << 28,
  });
  const estimate = sum((JSON.parse(String(printed)) as CohortStatus[]).map(memoryOf));
  const [loaded, refreshed] = stages as [number[], number[]];
  const rows = ['cohort-sync', RELEASE].map((name, at) => [
    name,
    ...[loaded[at]! / 1e6, refreshed[at]! / 1e6, refreshed[at]! / users].map(figure),
  ]);
  return {
    report:
      `${formatCount(users)} UUIDs in ${cohorts} cohorts, each in ${MEMBERSHIPS}, ${churn * 100}% churn, ${engine}.\n\n` +
      table(['Redis', 'Loaded, MB', 'Refreshed, MB', 'Bytes a user'], rows),
    targets: [
      [`Share of ${RELEASE}'s memory`, refreshed[0]! / refreshed[1]!, 'at most', 0.55],
      ["status's estimate, as a share of the real figure", estimate / refreshed[0]!],
    ],
  };
}
