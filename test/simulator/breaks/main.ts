// Shows that the simulator can fail: it breaks each rule in turn, and looks for a seed that notices.
import { Command } from 'commander';
import { bundleWorker, launch } from '../launch.js';
import type { Report } from '../worker.js';
import { BREAKS } from './table.js';

const options = new Command('npm run simulate:breaks --')
  .option('--seeds <count>', 'how many schedules to try on each break', Number, 300)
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

async function firstFailure(worker: string): Promise<Report | undefined> {
  const trials = Array.from({ length: options.seeds }, (_, at) => at + 1);
  for await (const report of launch(worker, { trials })) {
    if (!report.failure) continue;
    const { seed } = report.schedule;
    if (!verdicts.has(seed)) verdicts.set(seed, await passesUnbroken(seed));
    if (verdicts.get(seed)) return report;
  }
  return undefined;
}

console.log('| Rule | Break | Found by |\n|---|---|---|');
for (const [at, { rule, what }] of chosen.entries()) {
  const report = await firstFailure(workers[at]!);
  const found = report
    ? `seed ${report.schedule.seed}: ${report.failure!.check}`
    : `none of ${options.seeds} seeds`;
  console.log(`| ${rule} | ${what} | ${found} |`);
}
