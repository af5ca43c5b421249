import { Command, Option } from 'commander';
import { ENGINES } from '../../scripts/servers/index.js';
import { checkTargets } from '../refresh/targets.js';
import { builtInRows } from './built-in.js';
import { formulaRows } from './formula.js';
import type { ComputedPlan } from './inputs.js';

const plan = new Command('npm run bench:computed --')
  .description('Measures a formula over three cohorts, a pin in one of them, and overlap, on private servers')
  .option('--size <ids>', 'ids in each input', Number, 10_000_000)
  .option('--rounds <count>', 'how often each is measured', Number, 3)
  .option('--shards <count>', 'more than 1 makes a cluster', Number, 1)
  .addOption(new Option('--engine <name>').choices(ENGINES).default('valkey'))
  .parse()
  .opts<ComputedPlan>();

checkTargets([...(await formulaRows(plan)), ...(await builtInRows(plan))]);
