import { Command, Option } from 'commander';
import { ENGINES } from '../../scripts/servers/index.js';
import { checkTargets } from '../refresh/targets.js';
import { bytesRows } from './bytes.js';
import { largeCohortRows } from './large.js';
import { idleRows, manyCohortsRows } from './many.js';
import type { Row, VaultPlan } from './plan.js';
import { pushRows } from './pushes.js';

const CASES = ['refresh', 'restore', 'restore-many', 'bytes', 'pushes', 'idle'] as const;

const { cases, ...plan } = new Command('npm run bench:vault --')
  .description('Measures what a vault in a folder costs, on private servers')
  .addOption(new Option('--cases <names...>').choices(CASES).default(CASES))
  .option('--size <ids>', 'ids in the cohort of refresh and restore', Number, 10_000_000)
  .option('--small-size <ids>', 'ids in the cohort of bytes and pushes', Number, 500_000)
  .option('--cohorts <count>', 'cohorts in restore-many and idle', Number, 500)
  .option('--rounds <count>', 'refreshes with a vault, and as many without', Number, 3)
  .option('--rate <count>', 'pushes a second', Number, 20)
  .option('--seconds <count>', 'how long pushes and idle each last', Number, 20)
  .option('--shards <count>', 'more than 1 makes a cluster', Number, 1)
  .addOption(new Option('--engine <name>').choices(ENGINES).default('valkey'))
  .parse()
  .opts<VaultPlan & { cases: (typeof CASES)[number][] }>();

const rows: Row[] = [];

/** A case that fails does not cost the figures of the others. */
async function add(name: string, measure: (plan: VaultPlan) => Promise<Row[]>): Promise<void> {
  console.error(`${Math.round(process.uptime())} s: ${name}`);
  try {
    rows.push(...(await measure(plan)));
  } catch (error) {
    console.error(error);
    rows.push([`${name}: failures`, 1, 'at most', 0]);
  }
}

const large = { refresh: cases.includes('refresh'), restore: cases.includes('restore') };
if (large.refresh || large.restore) await add('the large cohort', () => largeCohortRows(plan, large));
const others = { 'restore-many': manyCohortsRows, bytes: bytesRows, pushes: pushRows, idle: idleRows };
for (const [name, measure] of Object.entries(others))
  if (cases.some((one) => one === name)) await add(name, measure);
checkTargets(rows);
