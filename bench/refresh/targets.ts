import type { MethodRuns } from './compare.js';
import type { Measurement } from './measure.js';
import type { MethodName } from './methods.js';
import { RELEASE } from './release.js';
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

type Figure = 'seconds' | 'cpuSeconds' | 'redisCpuSeconds' | 'trafficBytes';
/** One method's figure for a refresh, divided by another's. */
type Comparison = readonly [
  what: string,
  of: MethodName,
  by: MethodName,
  Figure,
  bound: Target[2],
  limit: number,
];

const OURS = 'cohort-sync';
const FORMATS = ['csv', 'gzip', 'csv-gzip'] as const;

const COMPARISONS: readonly Comparison[] = [
  [`Share of ${RELEASE}'s CPU`, OURS, RELEASE, 'cpuSeconds', 'at most', 0.5],
  [`Share of ${RELEASE}'s time`, OURS, RELEASE, 'seconds', 'at most', 0.55],
  [`Share of ${RELEASE}'s traffic`, OURS, RELEASE, 'trafficBytes', 'at most', 0.55],
  ["Share of DuckDB's CPU", OURS, 'duckdb', 'cpuSeconds', 'at most', 1],
  ['Times faster than sdiffstore', 'sdiffstore', OURS, 'seconds', 'at least', 7],
  ['Times less Redis CPU than sdiffstore', 'sdiffstore', OURS, 'redisCpuSeconds', 'at least', 20],
  ...FORMATS.flatMap((format): Comparison[] => [
    [`${format}: times the time of plain lines`, format, OURS, 'seconds', 'at most', 1.3],
    [`${format}: times the CPU of plain lines`, format, OURS, 'cpuSeconds', 'at most', 1.3],
  ]),
];

/** Those for which the methods were run. Each ratio is between runs of the same round. */
export function headlineTargets(results: readonly MethodRuns[]): Target[] {
  const runsOf = new Map(results.map(({ name, runs }) => [name, runs]));
  const ratios = COMPARISONS.flatMap(([what, of, by, field, bound, limit]): Target[] => {
    const [above, below] = [runsOf.get(of), runsOf.get(by)];
    if (!above || !below) return [];
    return [
      [what, median(above.map((run, round) => run[field] / below[round]![field]).slice(1)), bound, limit],
    ];
  });
  const gentle = ([OURS, ...FORMATS] as const).flatMap((name) => {
    const runs = runsOf.get(name);
    return runs
      ? [
          ...gentleness(`${name}, first load`, runs.slice(0, 1)),
          ...gentleness(`${name}, refresh`, runs.slice(1)),
        ]
      : [];
  });
  return [...ratios, ...gentle];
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
