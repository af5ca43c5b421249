// The released reader and command on what today's code stores, as during an upgrade.
import { CohortReader } from 'cohort-sync';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { newId } from '../../lib/core/record.js';
import { beginVersion } from '../../lib/core/staging.js';
import { updateRecord } from '../../lib/store/record-store.js';
import { startCluster } from '../../scripts/servers/index.js';
import { runCli } from '../support/cli.js';
import { testedEngines } from '../support/engines.js';
import { Site } from '../support/site.js';
import { collect, countingScans, fileOf, flush, ids, indexed, jsonOf, keysLike } from './plain.js';
import { releasedCli, releasedReader } from './released.js';

const COHORT = 'beta testers';
const RECORD = `cs:cohort:${encodeURIComponent(COHORT)}`;
const UNKNOWN_FIELD = ['field-of-a-later-release', '{"kept":true}'];
const [FIRST, SECOND, THIRD, FOURTH] = [0, 10, 20, 30].map((first) => [...ids(first, 100), 'Zoë'].sort());

let cluster;
let stored;
const today = (...args) => jsonOf(runCli, cluster, args);
const released = (...args) => jsonOf(releasedCli, cluster, args);

beforeAll(async () => {
  cluster = await startCluster({ engine: testedEngines.at(-1) });
  await today('sync', COHORT, fileOf(FIRST));
  await today('sync', COHORT, fileOf(SECOND));
  await cluster.client.hset(RECORD, ...UNKNOWN_FIELD);
  const keys = await keysLike(cluster, '*');
  stored = await Promise.all(keys.map(async (key) => [key, await cluster.client.dumpBuffer(key)]));
});
afterAll(() => cluster.stop());

beforeEach(async () => {
  await flush(cluster);
  await Promise.all(stored.map(([key, dump]) => cluster.client.restore(key, 0, dump)));
});

/** The index has these members, and today's next sync gets from there to others with no rebuild. */
async function expectWhole(members) {
  expect(await indexed(cluster, COHORT)).toEqual(members);
  expect(await cluster.client.hget(RECORD, UNKNOWN_FIELD[0])).toBe(UNKNOWN_FIELD[1]);

  const { value: result, scans } = await countingScans(cluster, () => today('sync', COHORT, fileOf(FOURTH)));

  const added = FOURTH.filter((id) => !members.includes(id)).length;
  expect(result).toMatchObject({ outcome: 'promoted', added, removed: added });
  expect({ rebuilt: result.rebuilt ?? false, scans }).toEqual({ rebuilt: false, scans: 0 });
  expect(await indexed(cluster, COHORT)).toEqual(FOURTH);
}

test('the released reader reads it', async () => {
  const reader = releasedReader(cluster.client);
  const { digest, lastModified, lastChecked } = await new CohortReader(cluster.client).describe(COHORT);

  expect(await reader.cohortsOf('user-109')).toEqual([COHORT]);
  expect(await reader.cohortsOf('user-0')).toEqual([]);
  expect(await reader.isMember(COHORT, 'Zoë')).toBe(true);
  expect(await reader.isMember(COHORT, 'user-0')).toBe(false);
  expect(await reader.describe(COHORT)).toMatchObject({
    cohortId: COHORT,
    groupType: 'User',
    size: SECOND.length,
    digest,
    lastModified,
    lastChecked,
  });
  expect(await collect(reader.members(COHORT))).toEqual(SECOND);
});

test("the released reader reads a cohort in the evaluation-proxy's index", async () => {
  await today('sync', 'adopted', fileOf(FIRST), '--amplitude-project', '1');
  const reader = releasedReader(cluster.client, { amplitude: { project: '1' } });

  expect(await reader.cohortsOf('user-0')).toEqual(['adopted']);
  expect(await reader.isMember('adopted', 'user-0')).toBe(true);
  expect(await reader.describe('adopted')).toMatchObject({ size: FIRST.length });
  expect(await collect(reader.members('adopted'))).toEqual(FIRST);
});

test('the released status describes it', async () => {
  expect(await released('status')).toMatchObject([
    { cohort: COHORT, state: 'live', size: SECOND.length, previous: { size: FIRST.length } },
  ]);
  await expectWhole(SECOND);
});

test.each([
  { source: 'the same source', members: SECOND, outcome: 'unchanged' },
  { source: 'a new source', members: THIRD, outcome: 'promoted' },
])('the released sync of $source leaves it whole', async ({ members, outcome }) => {
  const result = await released('sync', COHORT, fileOf(members));

  expect(result.outcome).toBe(outcome);
  expect(result.rebuilt).toBeFalsy();
  await expectWhole(members);
});

test('the released rollback leaves it whole', async () => {
  const result = await released('rollback', COHORT);

  expect(result).toMatchObject({ outcome: 'promoted', paused: true });
  expect(result.rebuilt).toBeFalsy();
  await expectWhole(FIRST);
});

test("the released pause leaves it whole, and stops today's automatic refreshes", async () => {
  expect(await released('pause', COHORT)).toMatchObject({ state: 'paused' });

  expect(await today('sync', COHORT, fileOf(THIRD), '--automatic')).toMatchObject({ outcome: 'superseded' });
  await expectWhole(SECOND);
});

test('the released deep GC takes no key', async () => {
  expect(await released('gc', '--deep')).toMatchObject({ keys: 0, restart: [], problems: [] });

  expect(await keysLike(cluster, '*')).toEqual(stored.map(([key]) => key));
  await expectWhole(SECOND);
});

test('the released command refuses a pinned cohort, and its deep GC spares the shared buckets', async () => {
  await today('add', COHORT, 'tester');
  const keys = await keysLike(cluster, '*');

  const sync = await releasedCli(['sync', COHORT, fileOf(THIRD), '--redis', cluster.url]);
  const gc = await releasedCli(['gc', '--deep', '--redis', cluster.url]);

  for (const { exitCode, stdout, stderr } of [sync, gc])
    expect([exitCode, stdout + stderr]).toEqual([1, expect.stringContaining('Upgrade cohort-sync')]);
  expect(await keysLike(cluster, '*')).toEqual(keys);
  const reader = releasedReader(cluster.client);
  expect(await reader.cohortsOf('tester')).toEqual([COHORT]);
  expect(await reader.isMember(COHORT, 'tester')).toBe(true);
  await expect(collect(reader.members(COHORT))).rejects.toThrow('no live version');
});

test('history begins again after a released sync, and a rollback to a version locks nobody out', async () => {
  const [{ version: second }] = await today('history', COHORT);
  await released('sync', COHORT, fileOf(THIRD));
  const { lastModified: third } = await new CohortReader(cluster.client).describe(COHORT);
  await today('sync', COHORT, fileOf(FOURTH));

  await expect(today('changes', COHORT, '--since', `${second}`)).rejects.toThrow(`in reach is ${third}`);
  await today('rollback', COHORT, '--to', `${third}`);

  expect(await collect(releasedReader(cluster.client).members(COHORT))).toEqual(THIRD);
  await released('rollback', COHORT);
  expect(await indexed(cluster, COHORT)).toEqual(FOURTH);
});

test('the released command takes over from a rollback that died while making its version', async () => {
  await new Site(cluster, 'cs').withStore((store) =>
    updateRecord(store, COHORT, (record) => {
      const progress = { phase: 'checking', done: 0 } as const;
      record.lease = { id: 'dead', startedAt: 0, action: 'rollback', automatic: false, until: 0, progress };
      beginVersion(record, 'derived', newId());
    }),
  );

  await released('sync', COHORT, fileOf(THIRD));

  await expectWhole(THIRD);
});
