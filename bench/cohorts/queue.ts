// Many refreshes that are due at the same moment, and a rollback that comes behind them.
import { sum } from '../../lib/contract/figures.js';
import { figure, table } from '../refresh/report.js';
import type { Target } from '../refresh/targets.js';
import { Fleet, PLACES, type Trace } from './fleet.js';

const AHEAD_OF_THE_ROLLBACK = 100;

function secondsOf(traces: readonly Trace[]): number {
  const startedAt = Math.min(...traces.map(({ askedAt }) => askedAt));
  return (performance.now() - startedAt) / 1000;
}

function mostAtWork(traces: readonly Trace[]): number {
  const atWork = (at: number): number =>
    traces.filter(({ placedAt, lastStepAt }) => placedAt <= at && at < lastStepAt).length;
  return Math.max(...traces.map(({ placedAt }) => atWork(placedAt)));
}

/** It leaves the cohorts loaded under the default prefix. */
export async function queueTargets(url: string, cohorts: number): Promise<Target[]> {
  const rows: string[][] = [];
  const load = async (
    how: 'fed' | 'atOnce',
    name: string,
    fleet: Fleet,
  ): Promise<{ traces: Trace[]; seconds: number }> => {
    const traces = await fleet[how](fleet.tinySyncs(cohorts));
    const seconds = secondsOf(traces);
    const transitions = traces.map((trace) => trace.transitions);
    const planSeconds = sum(traces.map((trace) => trace.planSeconds));
    rows.push([name, ...[seconds, sum(transitions), Math.max(...transitions), planSeconds].map(figure)]);
    return { traces, seconds };
  };
  const fed = await load('fed', `${PLACES} at a time`, new Fleet(url, 'fed'));
  const atOnce = await load('atOnce', 'At once', new Fleet(url));
  console.log(table([`${cohorts} cohorts`, 'Time, s', 'Transitions', 'Most for one', 'In Plan, s'], rows));

  const promoted = atOnce.traces.filter(({ result }) => result.outcome === 'promoted').length;
  return [
    [`At once: times ${PLACES} at a time`, atOnce.seconds / fed.seconds, 'at most', 1.5],
    ['At once: cohorts promoted', promoted, 'at least', cohorts],
    ['At once: most at work together', mostAtWork(atOnce.traces), 'at most', PLACES],
  ];
}

export async function rollbackTargets(url: string): Promise<Target[]> {
  const fleet = new Fleet(url, 'rollback');
  for (const version of [0, 1]) await fleet.run(fleet.sync('undone', version, 10));
  const crowd = fleet.tinySyncs(AHEAD_OF_THE_ROLLBACK).map((sync) => fleet.run(sync));
  // By the time that one has finished, the rest have joined the queue.
  await Promise.race(crowd);
  const { askedAt, placedAt } = await fleet.run({ cohort: 'undone', action: 'rollback' });
  const overtaken = (await Promise.all(crowd)).filter((trace) => trace.placedAt > placedAt).length;
  return [
    ['Rollback: seconds until it starts', (placedAt - askedAt) / 1000, 'at most', 2],
    ['Rollback: refreshes still waiting then', overtaken, 'at least', AHEAD_OF_THE_ROLLBACK / 2],
  ];
}
