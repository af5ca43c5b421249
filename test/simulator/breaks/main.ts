// Shows that the simulator can fail: it breaks each rule in turn, and looks for a seed that notices.
import { Command } from 'commander';
import { scheduleFor } from '../generate.js';
import { bundleWorker, launch } from '../launch.js';
import type { Report } from '../worker.js';
import { BREAKS } from './table.js';

const SEEDS = Array.from({ length: 3000 }, (_, at) => at + 1);

const options = new Command('npm run simulate:breaks --')
  .option('--seeds <count>', 'the most schedules to try on each break', Number, 100)
  .option('--rule <numbers...>', 'break only these rules')
  .parse()
  .opts<{ seeds: number; rule?: string[] }>();

const chosen = BREAKS.filter(({ rule }) => options.rule?.includes(String(rule)) ?? true);
// All are bundled first, so that a text which is no longer in the product shows at once.
const workers: string[] = [];
for (const { edits } of chosen) workers.push(await bundleWorker(edits));
const unbroken = await bundleWorker();

/** A seed that fails with no break says nothing about one. */
async function passesUnbroken(seed: number): Promise<boolean> {
  for await (const { failure } of launch(unbroken, { trials: [seed] })) if (failure) return false;
  return true;
}

const verdicts = new Map<number, boolean>();

async function firstFailure(worker: string, trials: readonly number[]): Promise<Report | undefined> {
  for await (const report of launch(worker, { trials })) {
    if (!report.failure) continue;
    const { seed } = report.schedule;
    if (!verdicts.has(seed)) verdicts.set(seed, await passesUnbroken(seed));
    if (verdicts.get(seed)) return report;
  }
  return undefined;
}

console.log('| Rule | Break | Found by |\n|---|---|---|');
for (const [at, { rule, what, needs }] of chosen.entries()) {
  const trials = SEEDS.filter((seed) => needs?.test(JSON.stringify(scheduleFor(seed))) ?? true).slice(
    0,
    options.seeds,
  );
  const report = await firstFailure(workers[at]!, trials);
  const found = report
    ? `seed ${report.schedule.seed}: ${report.failure!.check}`
    : `none of ${trials.length} seeds`;
  console.log(`| ${rule} | ${what} | ${found} |`);
}
