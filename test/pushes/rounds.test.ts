// What a round of pushes costs.
import { afterAll, expect, test } from 'vitest';
import { planHandler } from '../../functions/plan.js';
import { localHost, newInvocation } from '../../lib/surfaces/local/host.js';
import { startServer } from '../../scripts/servers/index.js';
import { ids, sorted } from '../support/site.js';
import { Desk } from './support.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());

const ROUND = { cohort: 'a', action: 'reconcile', automatic: true };
const MEMBERS = ids(0, 3000);

async function loadedDesk() {
  const desk = new Desk(server);
  await desk.site.sync('a', MEMBERS);
  return desk;
}

/** Runs Plan as a deployment does. */
function asOnAws({ location }) {
  const plan = planHandler({ ...localHost({ location }), paysForTransitions: true });
  return async ({ step, payload, invoke }) =>
    step === 'Plan' ? plan(payload, newInvocation({ location })) : invoke();
}

test('a record stores each manifest once, and keeps none that it no longer names', async () => {
  using desk = await loadedDesk();
  for (const id of ['x', 'y', 'z']) {
    await desk.plain({ add: [id] });
    await desk.apply();
  }
  const fields = await server.client.hgetall(`${desk.site.prefix}:cohort:a`);
  const stored = Object.keys(fields).filter((name) => name.startsWith('text:'));
  expect(sorted(stored)).toEqual(sorted((fields.state + fields.work).match(/text:\w+/g)));
  expect(fields.state.length + fields.work.length).toBeLessThan(4000);

  await server.client.hdel(`${desk.site.prefix}:cohort:a`, stored[0]);
  await expect(desk.apply()).rejects.toMatchObject({ name: 'DataDamaged' });
});

test('a shared bucket that is lost during a round is noticed before the promotion', async () => {
  using desk = await loadedDesk();
  const buckets = await desk.site.keys('bucket:a:');
  await desk.plain({ add: ['x'] });
  const around = async ({ step, invoke }) => {
    if (step === 'Promote') await server.client.del(buckets[0], buckets[1]);
    return invoke();
  };
  const result = await desk.site.execution(ROUND).run({ around });
  expect(result.outcome).not.toBe('promoted');
  expect((await desk.site.record('a')).damage).toBeDefined();
});

test('a round looks up only the pins of the pushed ids, and every pin holds', async () => {
  using desk = await loadedDesk();
  await desk.client.add('a', ids(2000, 2000));
  await desk.client.remove('a', [...ids(0, 500), 'barred']);
  await server.client.config('RESETSTAT');
  await desk.plain({
    add: ['barred', 'new', 'user-0', 'user-3999'],
    remove: ['user-1', 'user-600', 'user-2500'],
  });
  const kept = ids(500, 3500).filter((id) => id !== 'user-600');
  expect(await desk.settled()).toEqual(sorted([...kept, 'new']));
  expect(await server.client.info('commandstats')).not.toContain('cmdstat_hscan');

  await desk.client.unpin('a', [...ids(0, 4000), 'barred']);
  const content = MEMBERS.filter((id) => !['user-1', 'user-600', 'user-2500'].includes(id));
  expect(await desk.site.members('a')).toEqual(sorted([...content, 'barred', 'new', 'user-3999']));
});

test('on AWS a small round keeps its distance from the last promotion, and needs only Plan', async () => {
  using desk = await loadedDesk();
  const before = await desk.site.record('a');
  await desk.plain({ add: ['x'], remove: ['user-0'] });
  const execution = desk.site.execution(ROUND);
  const result = await execution.run({ around: asOnAws(desk.site) });

  expect(result).toMatchObject({ outcome: 'promoted', added: 1, removed: 1 });
  expect(execution.calls.map(({ step }) => step)).toEqual(['Plan']);
  expect(await desk.site.members('a')).toEqual(sorted([...MEMBERS.slice(1), 'x']));
  expect((await desk.site.record('a')).lastModified - before.lastModified).toBeGreaterThan(4990);
});
