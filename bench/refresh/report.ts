import { cpus } from 'node:os';
import { formatCount } from '../../lib/contract/figures.js';
import { cohortId } from '../../scripts/generate-cohort.js';
import type { MethodRuns, Plan } from './compare.js';
import type { Measurement } from './measure.js';

type Column = readonly [heading: string, value: (run: Measurement) => number];

const COMPARED: readonly Column[] = [
  ['Time, s', (run) => run.seconds],
  ['Writer CPU, s', (run) => run.cpuSeconds],
  ['Redis CPU, s', (run) => run.redisCpuSeconds],
  ['Traffic, MB', (run) => run.trafficBytes / 1e6],
  ['Longest command, ms', (run) => run.longestCommandMs],
];

const COLUMNS: readonly Column[] = [
  ...COMPARED,
  ['Idle p99, ms', (run) => run.idle.p99],
  ['Reader p50, ms', (run) => run.reader.p50],
  ['Reader p99, ms', (run) => run.reader.p99],
  ['Reader max, ms', (run) => run.reader.max],
  ['Redis, MB', (run) => run.redisBytes / 1e6],
  ['Process peak, MB', (run) => run.peakBytes / 1e6],
  ['Stolen CPU, %', (run) => run.stolen * 100],
];

export function figure(value: number): string {
  return value.toLocaleString(
    'en-US',
    value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** The median, with the lowest and the highest. */
function spread(values: readonly number[]): string {
  const middle = figure(median(values));
  return values.length === 1
    ? middle
    : `${middle} (${figure(Math.min(...values))}-${figure(Math.max(...values))})`;
}

export function table(headings: readonly string[], rows: readonly (readonly string[])[]): string {
  return [headings, headings.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function runsTable(title: string, rows: readonly (readonly [string, readonly Measurement[]])[]): string {
  return table(
    [title, ...COLUMNS.map(([heading]) => heading)],
    rows.map(([name, runs]) => [name, ...COLUMNS.map(([, value]) => spread(runs.map(value)))]),
  );
}

/** Each ratio is between runs of the same round. */
function ratioTable([first, ...others]: readonly MethodRuns[]): string {
  const ratios = ({ runs }: MethodRuns, value: Column[1]): number[] =>
    runs.map((run, round) => value(run) / value(first!.runs[round]!));
  return table(
    [
      `Times ${first!.name}'s`,
      ...COMPARED.map(([heading]) => heading.split(',')[0]!),
      'Time of the first load',
    ],
    others.map((other) => [
      other.name,
      ...COMPARED.map(([, value]) => spread(ratios(other, value).slice(1))),
      figure(ratios(other, (run) => run.seconds)[0]!),
    ]),
  );
}

/** Markdown. */
export function report(
  { size, churn, shuffle, engine, shards, tls, rounds }: Plan,
  results: readonly MethodRuns[],
): string {
  const upkeep = results.find((result) => result.upkeep)?.upkeep;
  const floor = results.find((result) => result.floorSeconds)?.floorSeconds;
  return [
    `${formatCount(size)} ids, ${churn * 100}% churn${shuffle ? ', shuffled' : ''}, ${engine}${tls ? ' with TLS' : ''}, ${shards} shard(s), ${rounds} round(s), on ` +
      `${cpus().length} cores of ${cpus()[0]?.model} with Node ${process.version}. Every index was right.`,
    runsTable(
      'Refresh',
      results.map(({ name, runs }) => [name, runs.slice(1)]),
    ),
    floor && `The floor, to read and hash the file and to write the changes, is ${figure(floor)} s.`,
    runsTable(
      'First load',
      results.map(({ name, runs }) => [name, runs.slice(0, 1)]),
    ),
    results.length > 1 && ratioTable(results),
    upkeep &&
      runsTable('Upkeep', [
        ['gc --deep', [upkeep.gc]],
        ['delete', [upkeep.delete]],
      ]),
    upkeep &&
      `A stored version takes ${figure(upkeep.versionBytes / size / cohortId(0).length)} times its ids' own bytes.`,
  ]
    .filter(Boolean)
    .join('\n\n');
}
