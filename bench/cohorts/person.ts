// `explain <id>` among many cohorts, as the built command, start-up included.
import { builtCommand } from '../../scripts/programs.js';
import { runNode } from '../refresh/measure.js';
import type { Rig } from '../refresh/rig.js';
import type { Target } from '../refresh/targets.js';
import { Fleet } from './fleet.js';

const SIZE = 1000;

/** The id is in a tenth of the cohorts and has left another tenth. Nearly every bucket has changed in all of them. */
export async function personTargets(rig: Rig, count: number): Promise<Target[]> {
  const { url } = rig.redis;
  const fleet = new Fleet(url);
  for (const shift of [0, SIZE / 2]) {
    const firsts = Array.from({ length: count }, (_, at) => (at % 10) * (SIZE / 2) + shift);
    await fleet.fed(firsts.map((first, at) => ({ ...fleet.sync(`cohort-${at}`, first, SIZE), force: true })));
  }
  let seconds = 0;
  const commands = await rig.commandsDuring(async () => {
    const startedAt = performance.now();
    await runNode([builtCommand, 'explain', `user-${SIZE / 2}`, '--redis', url], 'normal');
    seconds = (performance.now() - startedAt) / 1000;
  });
  console.log(`\nexplain sent ${commands} commands.`);
  return [[`explain <id> among ${count} cohorts: seconds`, seconds, 'at most', 1]];
}
