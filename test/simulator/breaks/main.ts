// Shows that the simulator can fail: it breaks each rule in turn, and looks for a schedule that notices.
import { Command } from 'commander';
import { scheduleFor } from '../generate.js';
import { bundleWorker, launch } from '../launch.js';
import { REGRESSIONS } from '../regressions.js';
import type { Schedule } from '../schedule.js';
import type { Report } from '../worker.js';
import { BREAKS } from './table.js';

const SCHEDULES = Array.from({ length: 3000 }, (_, at) => scheduleFor(at + 1));

const options = new Command('npm run simulate:breaks --')
  .option('--seeds <count>', 'the most random schedules to try on each break', Number, 100)
  .option('--rule <numbers...>', 'break only these rules')
  .parse()
  .opts<{ seeds: number; rule?: string[] }>();

const chosen = BREAKS.filter(({ rule }) => options.rule?.includes(String(rule)) ?? true);
// All are bundled first, so that a text which is no longer in the product shows at once.
const workers: string[] = [];
for (const { edits } of chosen) workers.push(await bundleWorker(edits));
const unbroken = await bundleWorker();

/** A schedule that fails with no break says nothing about one. */
async function passesUnbroken(schedule: Schedule): Promise<boolean> {
  for await (const { failure } of launch(unbroken, { trials: [schedule] })) if (failure) return false;
  return true;
}

async function firstFailure(worker: string, trials: (number | Schedule)[]): Promise<Report | undefined> {
  for await (const report of launch(worker, { trials }))
    if (report.failure && (await passesUnbroken(report.schedule))) return report;
  return undefined;
}

async function search(worker: string, needs = /./): Promise<string> {
  const fitting = SCHEDULES.filter((schedule) => needs.test(JSON.stringify(schedule)));
  const seeds = fitting.slice(0, options.seeds).map(({ seed }) => seed);
  const random = await firstFailure(worker, seeds);
  if (random) return `seed ${random.schedule.seed} (${random.failure!.check})`;
  const kept = await firstFailure(worker, Object.values(REGRESSIONS));
  return `none of ${seeds.length} seeds, ${kept ? `but a kept schedule (${kept.failure!.check})` : 'MISSED'}`;
}

console.log('| Rule | Break | Found by |\n|---|---|---|');
for (const [at, { rule, what, needs }] of chosen.entries())
  console.log(`| ${rule} | ${what} | ${await search(workers[at]!, needs)} |`);
