import { beforeAll, expect, test } from 'vitest';
import { stressedEngines } from '../support/engines.js';
import { BREAKS } from './breaks/table.js';
import { bundleWorker, describeFailure, launch } from './launch.js';
import { REGRESSIONS } from './regressions.js';
import type { Schedule } from './schedule.js';
import type { Order, Report } from './worker.js';

const SEEDS = [2, 9];
const FAILOVER: Schedule = {
  seed: 1,
  shards: 3,
  groupType: 'User',
  vault: 'named',
  steps: [
    { do: 'sync', people: 'abcd' },
    { do: 'sync', people: 'cdef', faults: [{ kind: 'failover', among: 'index', at: 1, after: true }] },
    { do: 'erase', people: 'c' },
  ],
};
/** A real failover takes seconds. */
const CLUSTER_TRIALS = [FAILOVER, ...(process.env.FULL_TESTS ? SEEDS : [])];

let worker: string;
beforeAll(async () => {
  worker = await bundleWorker();
});

async function simulate(order: Order, program = worker): Promise<Report[]> {
  const reports: Report[] = [];
  for await (const report of launch(program, order)) reports.push(report);
  expect(reports).toHaveLength(order.trials.length);
  return reports;
}

function failuresOf(reports: readonly Report[]): string {
  return reports.flatMap((report) => (report.failure ? [describeFailure(report)] : [])).join('\n\n');
}

test.each(stressedEngines)('fixed seeds and kept schedules keep the promises on %s', async (engine) => {
  const reports = await simulate({
    trials: [...SEEDS, FAILOVER, ...Object.values(REGRESSIONS)],
    engine,
    shrink: true,
  });

  expect(failuresOf(reports)).toBe('');
  // Faults that stopped striking would leave a simulator that passes and proves nothing.
  const kinds = ['kill', 'stall', 'disconnect', 'failover', 'rewind', 'full', 'clock', 'away', 'stale'];
  expect(reports.flatMap(({ events }) => events)).toEqual(
    expect.arrayContaining(kinds.map((kind) => `fault: ${kind}`)),
  );
});

test('a seed sends the same commands in another process, to another server, and after other seeds', async () => {
  // Seed 15 scans sets in small pages, whose cursors are the server's own, and has a default vault. Seed 32 has a keeper.
  const seeds = [15, 32];

  const forwards = (await simulate({ trials: seeds })).map(({ trace }) => trace);
  const backwards = (await simulate({ trials: seeds.toReversed() })).map(({ trace }) => trace);

  expect(backwards.toReversed()).toEqual(forwards);
  expect(new Set(forwards).size).toBe(seeds.length);
});

test('a broken rule is found, and its schedule shrinks to the steps that matter', async () => {
  const leaking = await bundleWorker(BREAKS.find(({ rule }) => rule === 9)!.edits);
  const schedule: Schedule = {
    seed: 1,
    shards: 3,
    groupType: 'Hashed',
    steps: [
      { do: 'sync', people: 'ab', faults: [{ kind: 'disconnect', at: 20 }] },
      { do: 'pause' },
      { do: 'sync', people: 'bc', settings: { partitions: 2 } },
    ],
  };

  const [report] = await simulate({ trials: [schedule], shrink: true }, leaking);

  expect(report!.failure?.check).toBe('no leak');
  expect(report!.schedule).toEqual({
    seed: 1,
    shards: 1,
    groupType: 'User',
    steps: [
      { do: 'sync', people: 'ab' },
      { do: 'sync', people: 'bc' },
    ],
  });
});

test.each(stressedEngines)(
  'schedules keep the promises in real time on a cluster of %s',
  async (engine) => {
    const reports = await simulate({ trials: CLUSTER_TRIALS, engine, cluster: true });

    expect(failuresOf(reports)).toBe('');
    expect(reports.flatMap(({ events }) => events)).toContain('fault: failover');
  },
  600_000,
);
