import { rmSync } from 'node:fs';
import { cohortId, serialRange } from '../../scripts/generate-cohort.js';
import { checkIndex } from '../refresh/check.js';
import { cohortFile } from '../refresh/files.js';
import { runNode } from '../refresh/measure.js';
import { commandArgs } from '../refresh/methods.js';
import { median } from '../refresh/report.js';
import { Rig } from '../refresh/rig.js';
import { COHORT, INDEX_PREFIX } from '../refresh/target.js';
import type { Finding, Target } from '../refresh/targets.js';
import { type ComputedPlan, INPUTS, type InputName, specOf } from './inputs.js';

type Spent = Readonly<Record<'seconds' | 'peakBytes' | 'bytes' | 'longestMs', number>>;
type Case = 'refresh' | 'follow' | 'sync' | 'pin' | 'overlap';

export async function formulaRows(plan: ComputedPlan): Promise<(Target | Finding)[]> {
  await using rig = await Rig.start(plan);
  const load = async (input: InputName, changes = 0): Promise<Spent> => {
    const file = await cohortFile(specOf(plan, input, changes), 'txt');
    return spend(rig, 'sync', input, file).finally(() => rmSync(file));
  };
  for (const input of INPUTS) await load(input);
  const firstLoad = await spend(rig, 'sync', COHORT, '--all-of', 'a', '--all-of', 'b', '--none-of', 'c');

  const runs: Record<Case, Spent[]> = { refresh: [], follow: [], sync: [], pin: [], overlap: [] };
  const { first: end } = serialRange(specOf(plan, 'c'));
  for (let round = 1; round <= plan.rounds; round++) {
    // While it is paused, the input's refresh and the formula are timed apart.
    await spend(rig, 'pause', COHORT);
    runs.refresh.push(await load('b', 2 * round - 1));
    runs.sync.push(await spend(rig, 'sync', COHORT));
    runs.refresh.push(await load('b', 2 * round));
    runs.follow.push(await spend(rig, 'resume', COHORT));

    const id = cohortId(end - round);
    runs.pin.push(await spend(rig, 'add', 'c', id));
    if (await rig.redis.client.sismember(INDEX_PREFIX + id, COHORT))
      throw new Error('A pin was not followed.');
    await spend(rig, 'unpin', 'c', id);
    runs.overlap.push(await spend(rig, 'overlap', 'a', 'b'));
  }
  const { first } = serialRange(specOf(plan, 'b', 2 * plan.rounds));
  await checkIndex(rig, { size: end - first, churn: 1 / (end - first), version: first });

  const middle = (name: Case, field: keyof Spent): number => median(runs[name].map((run) => run[field]));
  const timesRefresh = (name: Case, field: keyof Spent): number =>
    middle(name, field) / middle('refresh', field);
  const most = (field: keyof Spent): number =>
    Math.max(...[firstLoad, ...runs.follow, ...runs.sync].map((run) => run[field]));
  return [
    ['Refresh of an input from a file, s', middle('refresh', 'seconds')],
    ['Refresh: longest command, ms', Math.max(...runs.refresh.map(({ longestMs }) => longestMs))],
    ['Formula: first load, s', firstLoad.seconds],
    ['Formula: following that refresh, times its time', timesRefresh('follow', 'seconds'), 'at most', 2],
    ['Formula: sync after that refresh, times its time', timesRefresh('sync', 'seconds'), 'at most', 2],
    ['Formula: peak memory, MB', most('peakBytes') / 1e6, 'at most', 256],
    ['Formula: longest command, ms', most('longestMs')],
    ['A pin in an input: until the dependant has it, s', middle('pin', 'seconds'), 'at most', 2],
    ["A pin in an input: times a refresh's traffic", timesRefresh('pin', 'bytes'), 'at most', 0.1],
    ["Overlap: times a refresh's time", timesRefresh('overlap', 'seconds'), 'at most', 1],
  ];
}

/** The whole command, start-up included. */
async function spend(rig: Rig, ...words: readonly string[]): Promise<Spent> {
  const traffic = (): Promise<number> => rig.total('total_net_input_bytes', 'total_net_output_bytes');
  await rig.takeLongestCommandMs();
  const before = await traffic();
  const { seconds, peakBytes } = await runNode(commandArgs(rig.redis.url, ...words), 'normal');
  const bytes = (await traffic()) - before;
  await rig.finishFreeing();
  return { seconds, peakBytes, bytes, longestMs: await rig.takeLongestCommandMs() };
}
