import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { runAdmin } from '../../lib/surfaces/local/run-admin.js';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { SteppedRun } from '../faults/support/stepped-run.js';
import { changesOf, difference, versionsOf } from '../history/support.js';
import { Desk } from '../pushes/support.js';
import { ids, sorted } from '../support/site.js';
import { keysHolding } from './support.js';

const ANN = 'ann@example.com';
const [A, B, C] = [ids(0, 300), ids(50, 300), ids(100, 300)];

let server;
let cluster;
beforeAll(async () => {
  [server, cluster] = await Promise.all([startServer(), startCluster()]);
});
afterAll(() => Promise.all([server.stop(), cluster.stop()]));
afterEach(() => server.client.flushall());

/** As if `erase` had been killed once it had written the list. */
function onlyList({ site }, erased = [ANN]) {
  return runAdmin({ operation: 'erase', groupType: 'User', ids: erased }, { location: site.location });
}

test('nothing holds an erased id, and nothing changes for anyone else', async () => {
  using desk = new Desk(cluster);
  const { site, client } = desk;
  for (const members of [A, [...B, ANN], [...C, ANN]]) await client.sync('a', members);
  for (const members of [[...A, ANN], B])
    await client.sync('was in', members, { settings: { keepChanges: 0 } });
  await client.sync('pinned out', [...A, ANN]);
  await client.remove('pinned out', [ANN, 'user-1']);
  await client.sync('never', A);
  await client.sync('phones', ['phone'], { groupType: 'Device' });
  await client.pause('a');
  await desk.plain({ add: [ANN, 'pushed'] });
  await desk.mixpanel('add_members', 's', 1, 2, [ANN, 'paged']);
  const [first, second, third] = await versionsOf(site, 'a');
  const untouched = await site.status('never');
  expect((await keysHolding(site, ANN)).map((key) => key.split(':').slice(1, 3).join(':'))).toEqual(
    expect.arrayContaining([
      'bucket:@changes',
      'bucket:@pushed',
      'bucket:a',
      'bucket:was%20in',
      'm:User',
      'pins:pinned%20out',
    ]),
  );

  const receipt = await client.erase([ANN, ANN]);

  expect(receipt).toMatchObject({ ids: 1, changed: 1, cohorts: 4, memberships: 1 });
  expect(await keysHolding(site, ANN)).toEqual([]);
  expect(await site.members('a')).toEqual(sorted(C));
  expect(await changesOf(client, 'a', first)).toEqual(difference(A, C));
  expect(await changesOf(client, 'a', third)).toEqual({ joined: [], left: [] });
  expect((await client.history('a'))[0]).toMatchObject({ source: 'an erasure', size: 300, removed: 1 });
  expect((await site.status('never')).lastChanged).toBe(untouched.lastChanged);
  expect(await site.status('pinned out')).toMatchObject({ size: 299, pins: { count: 1, waiting: false } });
  expect((await client.statuses()).flatMap(({ erasure }) => erasure ?? [])).toEqual([]);

  expect(await client.rollback('was in')).toMatchObject({ size: 300 });
  expect(await site.members('was in')).toEqual(sorted(A));
  await client.rollback('a', { to: second });
  await desk.mixpanel('add_members', 's', 2, 2, []);
  await client.resume('a');
  expect(await site.members('a')).toEqual(sorted([...B, 'pushed', 'paged']));
  expect((await client.verifyAll()).results.map(({ outcome }) => outcome)).toEqual(
    Array(5).fill('unchanged'),
  );
  expect(await keysHolding(site, ANN)).toEqual([]);
});

test('no export, push or pin brings one back, and each counts what it left out', async () => {
  using desk = new Desk(server);
  const { site, client } = desk;
  const source = site.source([...A, ANN]);
  await client.sync('a', source);
  await client.erase([ANN]);

  expect(await client.sync('a', source)).toMatchObject({ outcome: 'unchanged', size: 300 });
  expect(await client.sync('a', [ANN, ...A])).toMatchObject({ outcome: 'unchanged', erased: 1 });
  const loading = await new SteppedRun(site.execution({ cohort: 'b', source })).until(['Commit', 1]);
  expect(await keysHolding(site, ANN)).toEqual([]);
  expect(await loading.finish()).toMatchObject({ size: 300, erased: 1, rows: { read: 301, repeated: 0 } });
  expect(await client.add('a', [ANN, 'tester'])).toMatchObject({ added: 1, erased: 1 });
  expect(await client.apply('a', { add: [ANN, 'pushed'] })).toMatchObject({ added: 1, erased: 1 });
  await client.delete('a');
  expect(await client.sync('a', [ANN])).toMatchObject({ outcome: 'promoted', size: 0, erased: 1 });
  expect(await keysHolding(site, ANN)).toEqual([]);

  expect(await client.sync('phones', [ANN], { groupType: 'Device' })).toMatchObject({ size: 1 });
});

test('unerase lets the next sync load an id, even from a source that has not changed', async () => {
  using desk = new Desk(server);
  const { site, client } = desk;
  const source = site.source([...A, ANN, 'bob']);
  await client.sync('a', source);
  await client.erase([ANN, 'bob']);

  expect(await client.unerase([ANN, 'nobody'])).toMatchObject({ ids: 2, changed: 1 });

  expect(await client.sync('a', source)).toMatchObject({ outcome: 'promoted', added: 1, erased: 1 });
  expect(await client.sync('a', source)).toMatchObject({ outcome: 'unchanged' });
  expect(await site.members('a')).toEqual(sorted([...A, ANN]));
});

test('the brake and --accept judge an export as it came', async () => {
  using desk = new Desk(server);
  const { client } = desk;
  await client.sync('a', ids(0, 4000));
  const { digest } = await client.sync('a', ids(0, 1500));
  await client.erase(ids(0, 1000));
  expect(await client.sync('a', ids(0, 1500))).toMatchObject({ outcome: 'held', digest });

  // It drops 1,800 of the 3,000 members that are left, and of the 4,000 in the last export.
  expect(await client.sync('a', ids(0, 2200))).toMatchObject({ outcome: 'promoted', size: 1200 });
});

test.each(['Ingest', 'Commit', 'Diff', 'Promote'])(
  'an erasure waits for a refresh that is before %s',
  async (step) => {
    using desk = new Desk(server);
    const { site, client } = desk;
    await client.sync('a', A);
    const [first] = await versionsOf(site, 'a');
    const refresh = await new SteppedRun(
      site.execution({ cohort: 'a', source: site.source([...B, ANN]) }),
    ).until([step, 1]);

    let erasing: Promise<unknown>;
    await new Promise((waits) => {
      erasing = client.erase([ANN], { onProgress: ({ waitingFor }) => waitingFor && waits(undefined) });
      // A refresh that has read nothing yet is no reason to wait.
      erasing.then(waits, waits);
    });
    await Promise.all([refresh.finish(), erasing]);

    expect(await keysHolding(site, ANN)).toEqual([]);
    expect(await changesOf(client, 'a', first)).toEqual(difference(A, B));
  },
);

test('status shows an erasure that was cut short, and GC finishes it', async () => {
  using desk = new Desk(server);
  const { site, client } = desk;
  for (const members of [[...A, ANN], B, [...C, ANN]]) await client.sync('a', members);
  await client.pause('a');
  await onlyList(desk);
  expect(await site.status('a')).toMatchObject({ erasure: 'unfinished' });

  await client.gc();

  expect((await site.status('a')).erasure).toBeUndefined();
  expect(await keysHolding(site, ANN)).toEqual([]);
});

test('a rollback that comes before the erasure is finished does not bring the id back', async () => {
  using desk = new Desk(server);
  const { site, client } = desk;
  for (const members of [[...A, ANN], B]) await client.sync('a', members);
  await onlyList(desk);

  await client.rollback('a');

  expect(await site.members('a')).toEqual(sorted(A));
});

test('drift goes too, and a cohort that cannot be mended fails the erasure by name', async () => {
  using desk = new Desk(server);
  const { site, client } = desk;
  await client.sync('a', A);
  await server.client.sadd(`${site.prefix}:m:User:${ANN}`, 'a');
  await client.erase([ANN]);
  expect(await keysHolding(site, ANN)).toEqual([]);

  await client.sync('b', [...A, 'bob@example.com']);
  await server.client.del(`${site.prefix}:cohort:b`);
  await expect(client.erase(['bob@example.com'])).rejects.toThrow('Cohort "b" has lost its record');
  await client.sync('b', [...A, 'bob@example.com'], { settings: { lease: 0.3 } });
  await client.erase(['bob@example.com']);
  expect(await keysHolding(site, 'bob@example.com')).toEqual([]);
});

test('a saved list erases again after all of Redis has been lost and loaded anew', async () => {
  using desk = new Desk(server);
  const { site, client } = desk;
  await client.erase([ANN, ...ids(1000, 5000)], { force: true });
  const saved = await client.saveErasures();
  await server.client.flushall();
  await client.sync('a', [...A, ANN]);

  expect(await client.restoreErasures(saved)).toBe(5001);

  expect(await keysHolding(site, ANN)).toEqual([]);
  expect(await client.sync('a', ids(0, 7000))).toMatchObject({ size: 2000, erased: 5000 });
});

test('a page that is repeated while one of its ids is being erased is still a repeat', async () => {
  using desk = new Desk(server);
  const { site, client } = desk;
  await desk.mixpanel('add_members', 's', 1, 2, [ANN, 'left since']);
  await desk.mixpanel('add_members', 's', 2, 2, ['other']);
  await desk.apply();
  await client.sync('a', A, { force: true });
  await onlyList(desk);

  await desk.mixpanel('add_members', 's', 1, 2, [ANN, 'left since']);

  expect(await desk.settled()).toEqual(sorted(A));
  await desk.mixpanel('add_members', 's', 1, 2, [ANN, 'new']);
  await desk.apply();
  expect(await site.members('a')).toEqual(sorted([...A, 'new']));
});

test('a page is purged even if the record that knew of its inbox has been lost', async () => {
  // A lost record makes the next sync wait for one lease.
  using desk = new Desk(server, { settings: { lease: 1 } });
  const { site, client } = desk;
  await desk.mixpanel('add_members', 's', 1, 2, [ANN]);
  await site.withStore(({ keys }) => server.client.unlink(keys.record('a')));
  await client.sync('a', A);
  expect(await keysHolding(site, ANN)).toHaveLength(1);

  await client.erase([ANN]);

  expect(await keysHolding(site, ANN)).toEqual([]);
});
