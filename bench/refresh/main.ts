import { writeFileSync } from 'node:fs';
import { Command, Option } from 'commander';
import { ENGINES } from '../../scripts/servers/index.js';
import { busyReport } from './busy.js';
import { compare } from './compare.js';
import { erasureReport } from './erasure.js';
import { historyReport } from './history.js';
import { type FleetPlan, memoryReport } from './memory.js';
import { METHODS } from './methods.js';
import { networkReport } from './network.js';
import { onePushReport } from './one-push.js';
import { plot } from './plot.js';
import { pushesReport } from './pushes.js';
import { RELEASE } from './release.js';
import { report } from './report.js';
import { checkTargets, headlineTargets } from './targets.js';

const OTHER_REPORTS = {
  busy: busyReport,
  network: networkReport,
  history: historyReport,
  pushes: pushesReport,
  onePush: onePushReport,
  erasure: erasureReport,
  memory: memoryReport,
};

const options = new Command('npm run bench --')
  .description('Measures a refresh beside its baselines, on private servers')
  .option('--size <ids>', 'ids in the cohort', Number, 10_000_000)
  .option('--churn <share>', 'share of ids replaced in each round', Number, 0.01)
  .option('--no-shuffle', 'keep the ids in the same order from one version to the next')
  .option('--no-upkeep', 'leave out gc and delete')
  .option('--rounds <count>', 'refreshes by each method', Number, 3)
  .option('--shards <count>', 'more than 1 makes a cluster', Number, 1)
  .addOption(new Option('--engine <name>').choices(ENGINES).default('valkey'))
  .addOption(
    new Option('--methods <names...>', 'ratios are to the first; a format is cohort-sync reading that format')
      .choices(Object.keys(METHODS))
      .default(['cohort-sync', RELEASE, 'duckdb', 'sdiffstore']),
  )
  .addOption(
    new Option('--tls', 'connect with TLS, and leave out gc and delete')
      .implies({ upkeep: false })
      .conflicts(Object.keys(OTHER_REPORTS)),
  )
  .option('--plot <file>', "draw the reader's latency as SVG")
  .option('--busy', 'instead, show back-off on a server that is already busy')
  .option('--network', 'instead, compare loopback with a network of 1 ms and of 2 ms')
  .option('--history', 'instead, measure what recording changes and pinning ids cost')
  .option('--pushes', "instead, measure a vendor's first sync and a steady stream of changes")
  .option('--one-push', `instead, count what one pushed id costs Redis, beside ${RELEASE}`)
  .option('--erasure', 'instead, measure erasing, and a refresh beside a long list of erased ids')
  .option('--memory', `instead, compare Redis's memory for a fleet of UUIDs with that of ${RELEASE}`)
  .option('--users <count>', 'ids in that fleet', Number, 2_000_000)
  .option('--cohorts <count>', 'cohorts in that fleet', Number, 200)
  .parse()
  .opts<FleetPlan & { plot?: string } & Partial<Record<keyof typeof OTHER_REPORTS, boolean>>>();

const other = (Object.keys(OTHER_REPORTS) as (keyof typeof OTHER_REPORTS)[]).find((name) => options[name]);
if (other) {
  const outcome = await OTHER_REPORTS[other](options);
  console.log(outcome.report);
  checkTargets(outcome.targets);
} else {
  const results = await compare(options);
  console.log(report(options, results));
  if (options.plot) writeFileSync(options.plot, plot(results));
  checkTargets(headlineTargets(results));
}
