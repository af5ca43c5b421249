// The estimates of memory, against what the server itself counts.
import { createHash } from 'node:crypto';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { sum } from '../../lib/contract/figures.js';
import { describeResult } from '../../lib/surfaces/cli/describe-result.js';
import { statusTable } from '../../lib/surfaces/cli/status-table.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { availableEngines, startServer, until } from '../../scripts/servers/index.js';

const people = (first: number, count: number) =>
  Array.from({ length: count }, (_, at) =>
    createHash('md5')
      .update(`${first + at}`)
      .digest('hex'),
  );

describe.each(availableEngines())('on %s', (engine) => {
  let server;
  let client;
  beforeAll(async () => {
    server = await startServer({ engine, args: ['--slowlog-max-len', '0', '--latency-tracking', 'no'] });
    client = new CohortClient({ redis: server.url, environment: {} });
  });
  beforeEach(async () => {
    await server.client.flushall();
    // Scripts and the directory belong to no cohort.
    await client.sync('first', ['someone']);
  });
  afterAll(() => server.stop());

  async function used(): Promise<number> {
    const field = async (name) =>
      Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(await server.client.info())[1]);
    await until('the server is at rest', async () => {
      return (await field('connected_clients')) === 1 && (await field('lazyfree_pending_objects')) === 0;
    });
    return field('used_memory');
  }

  const estimated = async () =>
    sum((await client.statuses()).map(({ storedBytes, indexBytes }) => storedBytes + indexBytes));

  function expectClose(estimate: number, actual: number): void {
    expect(estimate / actual).toBeGreaterThan(0.85);
    expect(estimate / actual).toBeLessThan(1.15);
  }

  test.each([
    ['names', ['big-spenders', 'beta-testers-of-2026', 'churn-risk']],
    ['integers', ['7', '8', '900']],
  ])('status and a dry run agree with the server, for cohorts with %s', async (_kind, cohorts) => {
    const [before, estimatedBefore] = [await used(), await estimated()];

    // New ids, then ids of which some have a key already, and then a refresh.
    const loads = cohorts.map((cohort, at) => [cohort, people(at * 4000, 8000)]);
    loads.push([cohorts[0], people(1000, 20_000)]);
    // The server's table of keys grows in steps, so the plans are judged by their running total.
    let planned = 0;
    for (const [cohort, members] of loads) {
      planned += (await client.sync(cohort, members, { dryRun: true })).memory.added;
      await client.sync(cohort, members);
      expectClose(planned, (await used()) - before);
    }

    expectClose((await estimated()) - estimatedBefore, (await used()) - before);
  });

  test('people are told the whole, and that an unchanged export adds nothing', async () => {
    expect(statusTable(await client.statuses()).join('\n')).toMatch(
      /about [\d.]+ [kM]B in Redis, [\d.]+ [kM]?B of it the index/,
    );
    const planned = await client.sync('first', ['someone'], { dryRun: true });
    expect(describeResult(planned).join('\n')).toMatch(
      /Memory: about 0 B more in Redis, and \d+ B more while it runs/,
    );
  });
});
