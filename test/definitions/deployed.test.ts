import { afterAll, expect, test } from 'vitest';
import { planHandler } from '../../functions/plan.js';
import { watchHandler } from '../../functions/watch.js';
import { localHost, newInvocation } from '../../lib/surfaces/local/host.js';
import { startServer } from '../../scripts/servers/index.js';
import { COHORT, MEMBERS, ProxySite } from '../amplitude/support.js';
import { clientOf } from '../schemes/support.js';
import { Site } from '../support/site.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());

const source = { location: 's3://exports/a.csv' };
const listed = (maxSize) => [{ cohort: 'a', source, groupType: 'Device', settings: { maxSize } }];

function invoke(handler, { location }, event, onLog?) {
  const configOf = () => ({ settings: { keepPrevious: 50 } });
  return handler(localHost({ location, configOf, onLog }))(event, newInvocation({ location }));
}

function executionOf(Input, RedriveCount = 0) {
  return { Id: 'one', StartTime: new Date().toISOString(), RedriveCount, Input };
}

test.concurrent('Watch defines cohorts before their first sync, and after each deployment', async () => {
  const site = new Site(server);
  await invoke(watchHandler, site, { cohorts: listed(1) });
  await expect(clientOf(site).sync('a', ['x', 'y'])).rejects.toMatchObject({ name: 'SourceTooLarge' });
  await invoke(watchHandler, site, { cohorts: listed(2) });
  await clientOf(site).apply('a', { add: ['x', 'y'] });
  expect(await site.members('a', 'Device')).toEqual(['x', 'y']);
});

test.concurrent('a cohort that is new to a full server does not keep Watch from reporting', async () => {
  await using full = await startServer();
  await full.client.config('SET', 'maxmemory', '1');
  const metrics = [];
  const onLog = ({ metric }) => metrics.push(metric);
  await invoke(watchHandler, new Site(full), { cohorts: listed(1) }, onLog);
  expect(metrics).toContain('MemoryUsed');
});

test("Plan fills a request in from the deployment's cohorts, and a redrive redefines nothing", async () => {
  const site = new Site(server);
  const execution = executionOf({ cohort: 'a', settings: { concurrency: 2 } });
  const { job } = await invoke(planHandler, site, { execution, cohorts: listed(5) });
  const settings = { maxSize: 5, keepPrevious: 50 };
  expect(job).toMatchObject({
    groupType: 'Device',
    content: { source },
    settings: { ...settings, concurrency: 2 },
  });

  await invoke(planHandler, site, { execution: { ...execution, RedriveCount: 1 }, cohorts: listed(1) });
  expect((await site.status('a')).definition).toEqual({
    configured: true,
    source: source.location,
    settings,
  });
});

test.concurrent("a defined cohort stays Amplitude's proxy's until it is adopted", async () => {
  const site = await new ProxySite(server).load(MEMBERS);
  await invoke(watchHandler, site, { cohorts: [{ cohort: COHORT, source }] });
  const client = clientOf(site, undefined, { amplitude: { project: site.project } });
  expect((await client.gc({ deep: true })).problems).toEqual([]);
  expect((await client.verifyAll()).problems).toEqual([]);
  expect(await client.memberships(MEMBERS[0])).toEqual([COHORT]);
  expect(await client.status(COHORT)).not.toMatchObject({ state: 'failed' });
  await expect(client.apply(COHORT, { add: ['x'] })).rejects.toThrow('must be adopted');
  expect(await client.adopt(COHORT)).toMatchObject({ size: MEMBERS.length });
});
