import { Command, Option } from 'commander';
import { ENGINES, type Engine } from '../../scripts/servers/index.js';
import { Rig } from '../refresh/rig.js';
import { checkTargets, type Target } from '../refresh/targets.js';
import { personTargets } from './person.js';
import { queueTargets, rollbackTargets } from './queue.js';
import { scanTargets } from './scans.js';
import { printSizing } from './sizing.js';
import { statusTargets } from './status.js';

const CASES = ['queue', 'rollback', 'scans', 'person', 'sizing'];

const { cohorts, size, engine, cases } = new Command('npm run bench:cohorts --')
  .description('Measures hundreds of small cohorts, on private servers')
  .option('--cohorts <count>', 'cohorts in the queue, in status and in explain', Number, 500)
  .option('--size <ids>', 'ids in the index that is verified and rebuilt', Number, 300_000)
  .addOption(new Option('--engine <name>').choices(ENGINES).default('valkey'))
  .addOption(new Option('--cases <names...>').choices(CASES).default(CASES))
  .parse()
  .opts<{ cohorts: number; size: number; engine: Engine; cases: string[] }>();

const targets: Target[] = [];
for (const name of cases.filter((one) => one !== 'sizing')) {
  await using rig = await Rig.start({ engine, shards: name === 'scans' ? 3 : 1 });
  const { url } = rig.redis;
  if (name === 'queue') targets.push(...(await queueTargets(url, cohorts)), ...(await statusTargets(rig)));
  else if (name === 'person') targets.push(...(await personTargets(rig, cohorts)));
  else targets.push(...(await (name === 'scans' ? scanTargets(rig, size) : rollbackTargets(url))));
}
if (cases.includes('sizing')) await printSizing();
if (targets.length > 0) checkTargets(targets);
