import type { MethodRuns } from './compare.js';
import type { Measurement } from './measure.js';
import { figure, median, table } from './report.js';

export type Target = readonly [what: string, measured: number, bound: 'at least' | 'at most', limit: number];

/** What must hold in any run of ours. */
export function gentleness(name: string, runs: readonly Measurement[]): Target[] {
  const allowedMs = median(runs.map(({ idle }) => Math.max(3 * idle.p99, idle.p99 + 2)));
  return [
    [`${name}: reader's p99, ms`, median(runs.map(({ reader }) => reader.p99)), 'at most', allowedMs],
    [`${name}: peak memory, MB`, Math.max(...runs.map(({ peakBytes }) => peakBytes / 1e6)), 'at most', 256],
  ];
}

export function headlineTargets(results: readonly MethodRuns[]): Target[] {
  const [ours, theirs] = ['cohort-sync', 'sdiffstore'].map(
    (method) => results.find(({ name }) => name === method)?.runs,
  );
  if (!ours) return [];
  const targets = [...gentleness('First load', ours.slice(0, 1)), ...gentleness('Refresh', ours.slice(1))];
  if (!theirs) return targets;
  const ratio = (field: 'seconds' | 'redisCpuSeconds'): number =>
    median(ours.map((run, round) => theirs[round]![field] / run[field]).slice(1));
  return [
    ['Times faster than sdiffstore', ratio('seconds'), 'at least', 7],
    ['Times less Redis CPU than sdiffstore', ratio('redisCpuSeconds'), 'at least', 20],
    ...targets,
  ];
}

/** A figure that has no limit, and is printed among the targets to explain them. */
export type Finding = readonly [what: string, measured: number];

/** Prints the targets. A miss makes the benchmark exit with 1. */
export function checkTargets(targets: readonly (Target | Finding)[]): void {
  const rows = targets.map(([what, measured, bound, limit]) => {
    if (limit === undefined) return [what, figure(measured), '', ''];
    const met = bound === 'at least' ? measured >= limit : measured <= limit;
    if (!met) process.exitCode = 1;
    return [what, figure(measured), `${bound} ${figure(limit)}`, met ? 'met' : 'MISSED'];
  });
  console.log(`\n${table(['Check', 'Measured', 'Target', 'Result'], rows)}`);
}
