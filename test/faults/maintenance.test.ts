// What ElastiCache does routinely, on real servers: it replaces a replica, and it moves slots.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { StateMachine } from 'aws-local-stepfunctions';
import { describe, expect, test } from 'vitest';
import { localTask } from '../../lib/surfaces/local/execution.js';
import { checkout } from '../../scripts/programs.js';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { untilInSync } from '../../scripts/servers/replication.js';
import { until } from '../../scripts/servers/until.js';
import { deployedDefinition, retryOf } from '../cdk/support.js';
import { stressedEngines } from '../support/engines.js';
import { ids, Site, sorted } from '../support/site.js';

const deployed = deployedDefinition();
const local = JSON.parse(readFileSync(join(checkout, 'dist/workflow.asl.json'), 'utf8'));

const tasksOf = ({ States }) =>
  Object.entries(States).flatMap(([name, state]) =>
    state.Type === 'Map' ? tasksOf(state.ItemProcessor) : state.Type === 'Task' ? [[name, state]] : [],
  );

/** The seconds that a rule pauses for in all, before any jitter. */
function pausesOf({ IntervalSeconds, BackoffRate, MaxDelaySeconds, MaxAttempts }) {
  let seconds = 0;
  for (let retry = 0; retry < MaxAttempts; retry++)
    seconds += Math.min(IntervalSeconds * BackoffRate ** retry, MaxDelaySeconds);
  return seconds;
}

/** Runs the deployed definition with the real handlers and no pauses. */
function runDeployed(site, request, onFailure) {
  const task = localTask({ location: site.location });
  const execution = { Id: 'deployed', Input: request, StartTime: new Date().toISOString() };
  const steps = tasksOf(deployed).map(([step]) => step);
  const handler = (step) => (payload) =>
    task(step, step === 'Plan' ? { ...payload, execution } : payload, new AbortController().signal).catch(
      async (error) => {
        await onFailure(error);
        throw error;
      },
    );
  const overrides = {
    taskResourceLocalHandlers: Object.fromEntries(steps.map((step) => [step, handler(step)])),
    retryIntervalOverrides: Object.fromEntries(steps.map((step) => [step, 1])),
    waitTimeOverrides: { Wait: 20 },
  };
  return new StateMachine(deployed, { validationOptions: { noValidate: true } }).run(request, { overrides })
    .result;
}

test('every deployed task waits 30 minutes for Redis, and the command under 4', () => {
  for (const [, task] of tasksOf(deployed)) {
    const rule = retryOf(task, 'RedisUnavailable');
    expect(rule.JitterStrategy).toBe('NONE');
    expect(pausesOf(rule)).toBeGreaterThanOrEqual(30 * 60);
    for (const waking of ['ResourceNotReady', 'ResourceConflict', 'ENINotReady', 'EC2Throttled'])
      expect(pausesOf(retryOf(task, `Lambda.${waking}Exception`))).toBeGreaterThan(10 * 60);
  }
  for (const [, task] of tasksOf(local))
    expect(pausesOf(retryOf(task, 'RedisUnavailable'))).toBeLessThan(4 * 60);
});

describe.each(stressedEngines)('on %s', (engine) => {
  test.concurrent('a refresh confirms nothing while a replica is in its first sync, and ends after it', async () => {
    await using primary = await startServer({ engine });
    await using replica = await startServer({ engine });
    const site = new Site(primary);
    await site.sync('a', ids(0, 200));
    // The primary puts off the transfer, as if it were a long one.
    await primary.client.config('SET', 'repl-diskless-sync-delay', 3600);
    await replica.client.replicaof('127.0.0.1', primary.port);
    await until('the replica is in its first sync', async () =>
      (await primary.client.info('replication')).includes('state=wait_bgsave'),
    );

    const failures = [];
    const result = await runDeployed(
      site,
      { cohort: 'a', source: site.source(ids(50, 200)) },
      async (error) => {
        failures.push({ name: error.name, message: error.message, members: await site.members('a') });
        await primary.client.config('SET', 'repl-diskless-sync-delay', 0);
        await untilInSync(primary, replica);
      },
    );

    expect(failures[0]).toEqual({
      name: 'RedisUnavailable',
      message: expect.stringContaining('0 of the 1 replicas'),
      members: sorted(ids(0, 200)),
    });
    expect(result).toMatchObject({ outcome: 'promoted', added: 50, removed: 50 });
    expect(await new Site(replica, site.prefix).members('a')).toEqual(sorted(ids(50, 200)));
  });
});

test('a verify during resharding fails the command, and a deployment outlasts it', async () => {
  await using cluster = await startCluster({ shards: 2 });
  const site = new Site(cluster);
  await site.sync('a', ids(0, 200));
  const [from, to] = cluster.nodes;
  await cluster.halfMigrateSlot(from, to, 7);
  const verify = { cohort: 'a', action: 'verify', settings: { lease: 1 } } as const;
  await expect(site.run(verify)).rejects.toThrow('moving slots');

  let failures = 0;
  const result = await runDeployed(site, verify, async () => {
    if (++failures === 45) await cluster.migrateSlots(from, to, [7]);
  });
  expect({ failures, result }).toMatchObject({ failures: 45, result: { outcome: 'unchanged', size: 200 } });
});
