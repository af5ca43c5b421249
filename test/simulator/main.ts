import { readFileSync } from 'node:fs';
import { Command, Option } from 'commander';
import { ENGINES, type Engine } from '../../scripts/servers/index.js';
import { bundleWorker, describeFailure, launch } from './launch.js';

interface Options {
  seeds: number;
  from: number;
  step: number;
  seed?: number;
  schedule?: string;
  jobs: number;
  engine?: Engine;
  cluster?: boolean;
  shrink: boolean;
  log?: boolean;
}

const options = new Command('npm run simulate --')
  .description('Runs random schedules of commands and faults, and checks the promises.')
  .option('--seeds <count>', 'how many schedules to run', Number, 100)
  .option('--from <seed>', 'the first seed', Number, 1)
  .option(
    '--step <count>',
    'from one seed to the next; --from 3 --step 5 gives those with formulas',
    Number,
    1,
  )
  .option('--seed <seed>', 'replay this one', Number)
  .option('--schedule <file>', 'replay a schedule, as a failure prints it')
  .option('--jobs <count>', 'processes to run them in', Number, 1)
  .addOption(new Option('--engine <name>', 'the server to run on').choices(ENGINES))
  .option('--cluster', 'run in real time on a real cluster, where nothing replays')
  .option('--no-shrink', 'print a failing schedule whole')
  .option('--log', 'print each exchange with Redis')
  .parse()
  .opts<Options>();

const { seeds, from, step, seed, schedule, jobs, engine, cluster, log } = options;
const single = schedule ? JSON.parse(readFileSync(schedule, 'utf8')) : seed;
const trials = single === undefined ? Array.from({ length: seeds }, (_, at) => from + at * step) : [single];
const worker = await bundleWorker();
const startedAt = performance.now();
const counts = new Map<string, number>();
const failed: number[] = [];

async function runShare(job: number): Promise<void> {
  const share = trials.filter((_, at) => at % jobs === job);
  for await (const report of launch(worker, {
    trials: share,
    engine,
    cluster,
    log,
    shrink: options.shrink && !log,
  })) {
    for (const event of report.events) counts.set(event, (counts.get(event) ?? 0) + 1);
    if (report.failure) {
      failed.push(report.schedule.seed);
      console.log(`${describeFailure(report)}\n`);
    }
    if (single !== undefined) console.log(`Trace ${report.trace ?? 'none'}`);
  }
}

await Promise.all(Array.from({ length: Math.min(jobs, trials.length) }, (_, job) => runShare(job)));

const seconds = (performance.now() - startedAt) / 1000;
console.log(
  Array.from(counts, ([event, count]) => `${event} ${count}`)
    .sort()
    .join(', '),
);
console.log(
  `\n${trials.length} schedules in ${seconds.toFixed(1)} s. Failed: ${failed.sort((a, b) => a - b).join(' ') || 'none'}.`,
);
process.exitCode = failed.length > 0 ? 1 : 0;
