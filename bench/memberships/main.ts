// The memberships route of `serve`, beside a bare SMEMBERS of the same keys, and while a fleet downloads.

import { execFileSync, fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import prettyBytes from 'pretty-bytes';
import { Client } from 'undici';
import { formatCount } from '../../lib/contract/figures.js';
import { cohortId, generateCohort } from '../../scripts/generate-cohort.js';
import { builtCommand } from '../../scripts/programs.js';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';

const COHORT = 'bench';
const SIZE = 1_000_000;
const KEY = 'bench';
const CALLERS = [1, 32];
const ROUNDS = 3;
const ROUND_MS = 3000;
const FLEETS = [
  { name: 'The route, beside 30 gzipped downloads', kind: 'gzip', count: 30 },
  { name: 'The route, beside 100 clients that never read', kind: 'stalled', count: 100 },
];
/** How many times its idle p99 the route may take beside a fleet. */
const MOST_SLOWDOWN = 3;

/** One caller with a connection of its own, and one request in flight. */
interface Caller {
  cohortsOf(id: string): Promise<unknown>;
  close(): unknown;
}

interface Figures {
  readonly perSecond: number;
  readonly p50: number;
  readonly p99: number;
}

/** Half of the ids asked for are members, and every answer is checked. */
async function measure(open: () => Caller, count: number): Promise<Figures> {
  const callers = Array.from({ length: count }, open);
  await Promise.all(callers.map((caller) => caller.cohortsOf('connect')));
  const latencies: number[] = [];
  const startedAt = performance.now();
  await Promise.all(
    callers.map(async (caller) => {
      while (performance.now() - startedAt < ROUND_MS) {
        const serial = Math.floor(Math.random() * 2 * SIZE);
        const askedAt = performance.now();
        const answer = await caller.cohortsOf(cohortId(serial));
        latencies.push(performance.now() - askedAt);
        if (JSON.stringify(answer) !== JSON.stringify(serial < SIZE ? [COHORT] : []))
          throw new Error(`A wrong answer for ${cohortId(serial)}: ${JSON.stringify(answer)}`);
      }
    }),
  );
  const perSecond = (1000 * latencies.length) / (performance.now() - startedAt);
  await Promise.all(callers.map((caller) => caller.close()));
  return { perSecond, p50: quantile(latencies, 0.5), p99: quantile(latencies, 0.99) };
}

async function medianOfRounds(open: () => Caller, count: number): Promise<Figures> {
  const rounds: Figures[] = [];
  while (rounds.length < ROUNDS) rounds.push(await measure(open, count));
  const median = (field: keyof Figures): number =>
    quantile(
      rounds.map((round) => round[field]),
      0.5,
    );
  return { perSecond: median('perSecond'), p50: median('p50'), p99: median('p99') };
}

function printRow(name: string, count: number, { perSecond, p50, p99 }: Figures, note = ''): void {
  console.log(
    `| ${[name, count, formatCount(perSecond), p50.toFixed(2), p99.toFixed(2), note].join(' | ')} |`,
  );
}

function quantile(values: readonly number[], share: number): number {
  return Float64Array.from(values).sort()[Math.floor(share * values.length)]!;
}

const server = await startServer();
const file = join(temporaryFolder(), 'ids.txt');
await generateCohort(file, { size: SIZE });
const command = [builtCommand, '--redis', server.url, '--prefix', 'cs', '--no-vault'];
execFileSync(process.execPath, [...command, 'sync', COHORT, file]);

const serve = spawn(process.execPath, [...command, 'serve', '--port', '0', '--json'], {
  env: { COHORT_SYNC_DEPLOYMENT_KEYS: KEY, COHORT_SYNC_API_KEY: KEY, COHORT_SYNC_SECRET_KEY: KEY },
  stdio: ['ignore', 'pipe', 'inherit'],
});
try {
  const { url } = JSON.parse(String((await once(serve.stdout, 'data'))[0]));
  const bare = (): Caller => {
    const client = server.client.duplicate();
    return { cohortsOf: (id) => client.smembers(`cs:m:User:${id}`), close: () => client.quit() };
  };
  const route = (): Caller => {
    const client = new Client(url);
    const request = { method: 'GET', headers: { authorization: `Api-Key ${KEY}` } };
    return {
      cohortsOf: async (id) =>
        (await client.request({ ...request, path: `/sdk/v2/memberships/User/${id}` })).body.json(),
      close: () => client.close(),
    };
  };

  const engine = /^(?:valkey|redis)_version:\S+/gm;
  const version = (await server.client.info('server')).match(engine)!.at(-1)!.replace('_version:', ' ');
  console.log(
    `${formatCount(SIZE)} members, ${version}, Node ${process.versions.node}, ${availableParallelism()} cores ` +
      `(${cpus()[0]?.model}), which callers, serve and Redis share. Each figure is the median of ${ROUNDS} rounds.\n`,
  );
  console.log('| Method | Callers | Reads a second | p50, ms | p99, ms | |\n|---|--:|--:|--:|--:|---|');
  for (const open of [bare, route]) await measure(open, CALLERS.at(-1)!);
  for (const count of CALLERS) {
    printRow('Bare `SMEMBERS`', count, await medianOfRounds(bare, count));
    const idle = await medianOfRounds(route, count);
    printRow('The route', count, idle);

    for (const fleet of FLEETS) {
      const args = [`${url}/sdk/v1/cohort/${COHORT}`, KEY, fleet.kind, String(fleet.count)];
      const child = fork(new URL('./fleet.ts', import.meta.url), args);
      try {
        const received = async (): Promise<number> => {
          child.send('');
          return (await once(child, 'message'))[0];
        };
        const before = await received();
        const busy = await medianOfRounds(route, count);
        const rate = ((await received()) - before) / ((ROUNDS * ROUND_MS) / 1000);
        const slowdown = busy.p99 / idle.p99;
        const verdict = slowdown > MOST_SLOWDOWN ? `, over the target of ${MOST_SLOWDOWN}` : '';
        printRow(
          fleet.name,
          count,
          busy,
          `${slowdown.toFixed(1)} times the idle p99${verdict}; ${prettyBytes(rate)}/s downloaded`,
        );
        if (verdict) process.exitCode = 1;
      } finally {
        child.kill();
      }
    }
  }
} finally {
  serve.kill();
  await server.stop();
}
