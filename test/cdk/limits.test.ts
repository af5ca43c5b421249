// Step Functions allows 256 KiB for a payload and 25,000 events for a history.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { EXECUTION_TIMEOUT_HOURS, MAX_CONFIGURED_BYTES } from '../../lib/contract/deployment.js';
import { localTask } from '../../lib/surfaces/local/execution.js';
import { startServer } from '../../scripts/servers/index.js';
import { crash } from '../support/execution.js';
import { ids, Site } from '../support/site.js';
import { deployedDefinition, retryOf } from './support.js';

/** Entered, scheduled, started, succeeded and exited, and then a Choice entered and exited. */
const TASK = 7;
/** An iteration started and succeeded, and its Succeed state entered and exited. */
const ITERATION = 4;
const WAIT = 2;
/** Scheduled, started and failed. */
const RETRY = 3;
const MOST_WORKERS = 40;
/** The Map's own four, and the execution's start and end. */
const FRAME = 8;

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

// No payload holds ids or manifests, so 200 million ids differ from these only in a few digits.
test('256 partitions, twice, after waiting for the whole time limit and through maintenance', async () => {
  const site = new Site(server);
  const cohort = 'c'.repeat(256);
  const request = (first) => ({
    cohort,
    source: site.source(ids(first, 3000)),
    settings: { partitions: 256 },
  });
  await expect(site.execution(request(0)).run(crash('after', 'Commit'))).rejects.toThrow('Crashed');

  // The crashed execution holds the lease, so Plan says how long a request of each age waits.
  const plan = localTask({ location: site.location });
  let waits = 0;
  let pause = 0;
  for (let waited = 0; waited < EXECUTION_TIMEOUT_HOURS * 3600; waited += pause, waits++) {
    if (waited > 600) continue;
    const StartTime = new Date(Date.now() - waited * 1000).toISOString();
    const execution = { Id: 'waiter', Input: { cohort, action: 'verify' }, StartTime };
    pause = (await plan('Plan', { execution }, new AbortController().signal)).waitSeconds;
  }
  const work = JSON.parse(await server.client.hget(`${site.prefix}:cohort:${cohort}`, 'work'));
  const lapsed = { ...work, waiters: [], lease: { ...work.lease, until: 0 } };
  await server.client.hset(`${site.prefix}:cohort:${cohort}`, 'work', JSON.stringify(lapsed));

  const execution = site.execution(request(100));
  expect(await execution.run()).toMatchObject({ outcome: 'promoted', earlier: { size: 3000 } });
  const diffs = execution.calls.filter(({ step }) => step === 'Diff').length;
  expect(diffs).toBe(512);

  const working = execution.calls.length * TASK + diffs * ITERATION + 2 * FRAME;
  expect(working).toBeLessThan(6000);
  expect(working + waits * (TASK + WAIT)).toBeLessThan(20_000);
  const { MaxAttempts } = retryOf(deployedDefinition().States.Plan, 'RedisUnavailable');
  expect(working + waits * (TASK + WAIT) + MOST_WORKERS * MaxAttempts * RETRY).toBeLessThan(25_000);
  const largest = Math.max(...execution.calls.map(({ payload }) => JSON.stringify(payload).length));
  expect(largest).toBeLessThan(4096);
  expect(largest + MAX_CONFIGURED_BYTES).toBeLessThan(0.8 * 256 * 1024);
});
