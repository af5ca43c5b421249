// Today's code on what earlier releases stored. It sees only what users see, so the stored form may change.
import { gunzipSync } from 'node:zlib';
import { CohortReader } from 'cohort-sync';
import { CohortClient } from 'cohort-sync/client';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { runCli } from '../support/cli.js';
import { stressedEngines } from '../support/engines.js';
import { COHORTS, liveMembers, membersOf, storedIds } from './frozen-cohorts.js';
import {
  DAY_MS,
  EMAILS,
  ERASED,
  FEW,
  HASH_KEY,
  JOINED,
  LEFT,
  loadData,
  NEWER,
  OLDER,
  OLDEST,
  PROJECT,
  PROXY_INDEX,
  PROXY_ROOT,
  proxyKey,
} from './frozen-data.js';
import { collect, countingScans, ids, indexed, jsonOf, keysLike } from './plain.js';

const LOST = 'lost members of cohort "damaged"';
const NEWEST = [...NEWER.slice(1, -2), ...ids(30, 2)].sort();

const PLACES = stressedEngines.flatMap((engine) => [
  { name: `a ${engine} server`, start: () => startServer({ engine }) },
  { name: `a ${engine} cluster`, start: () => startCluster({ engine }) },
]);
let places = [];
let redis;

beforeAll(async () => {
  places = await Promise.all(PLACES.map(({ start }) => start()));
});
afterAll(() => Promise.all(places.map((place) => place.stop())));

async function load(format, place, ageMs = 0) {
  redis = places[place % places.length];
  await loadData(redis, format, ageMs);
}

/** Loads the data, and gives one of its cohorts with a client for it. */
async function open(format, cohort, place, ageMs = 0) {
  await load(format, place, ageMs);
  const row = cohortsOf(format).find((it) => it.cohort === cohort);
  return { row, client: clientOf(row) };
}

const cohortsOf = (format) => COHORTS.filter((row) => row.format === format);
const layoutOf = ({ cohort }) => (cohort === 'adopted' ? { amplitude: { project: PROJECT } } : {});
const readerOf = (row) =>
  new CohortReader(redis.client, { groupType: row.groupType, hashKey: HASH_KEY, ...layoutOf(row) });
const indexOf = ({ cohort, groupType }) =>
  indexed(redis, cohort, cohort === 'adopted' ? PROXY_INDEX : `cs:m:${groupType}:`);
const without = (all, some) => all.filter((id) => !some.includes(id));

function clientOf(row) {
  process.env.FROZEN_HASH_KEY = HASH_KEY;
  return new CohortClient({
    redis: redis.url,
    ...(row.groupType === 'Email' && { hashKey: 'env:FROZEN_HASH_KEY' }),
    ...layoutOf(row),
  });
}

async function exported(client: CohortClient, cohort) {
  return (await collect(client.export(cohort))).flat().sort();
}

async function changesOf(client: CohortClient, cohort, since) {
  const batches = await collect(client.changes(cohort, { since }));
  return {
    joined: batches.flatMap(({ joined }) => joined).sort(),
    left: batches.flatMap(({ left }) => left).sort(),
  };
}

/** The members in the blob that the evaluation-proxy would serve. */
async function servedByProxy() {
  const description = await redis.client.hget(`${PROXY_ROOT}:cohorts`, 'adopted');
  if (!description) return [];
  const blob = await redis.client.get(proxyKey(`blob:${JSON.parse(description).lastModified}`));
  return JSON.parse(String(gunzipSync(Buffer.from(blob, 'base64')))).memberIds.sort();
}

async function expectExact(row, members) {
  const client = clientOf(row);
  expect(await indexOf(row)).toEqual(members);
  if (members.length === 0) return;
  expect(await exported(client, row.cohort)).toEqual(members);
  expect(await client.verify(row.cohort)).toMatchObject({ outcome: 'unchanged', added: 0, removed: 0 });
}

/** Makes a change that must leave exactly these members, touch no other cohort, and rebuild only damage. */
async function expectChange(row, change, members) {
  const others = () => Promise.all(without(cohortsOf(row.format), [row]).map(indexOf));
  const [before, served] = [await others(), await servedByProxy()];

  const { value: result, scans } = await countingScans(redis, change);

  await expectExact(row, members);
  expect(await others()).toEqual(before);
  expect(await servedByProxy()).toEqual(row.cohort === 'adopted' ? members : served);
  expect(result.size).toBe(members.length);
  const rebuilds = row.cohort === 'damaged';
  expect({ rebuilt: result.rebuilt ?? false, scanned: scans > 0 }).toEqual({
    rebuilt: rebuilds,
    scanned: rebuilds,
  });
  return result;
}

describe.each([1, 2])('format %i', (format) => {
  const rows = cohortsOf(format);

  test.each(PLACES.map(({ name }, place) => [name, place]))(
    'a reader opens it before any writer, on %s',
    async (_, place) => {
      await load(format, place);

      for (const row of rows.filter(({ versions }) => versions.length > 0)) {
        const [reader, members] = [readerOf(row), liveMembers(row)];
        const member = row.groupType === 'Email' ? 'zoë@EXAMPLE.com' : 'Zoë';
        expect(await reader.describe(row.cohort)).toMatchObject({
          cohortId: row.cohort,
          groupType: row.groupType,
          size: members.length,
        });
        expect((await collect(reader.members(row.cohort))).sort()).toEqual(members);
        if (row.cohort === 'damaged') continue;
        expect(await reader.isMember(row.cohort, member)).toBe(true);
        expect(await reader.isMember(row.cohort, '7')).toBe(false);
      }

      // A cohort that has lost members makes every list of its group type doubtful.
      await redis.client.srem('cs:cohorts', 'damaged');
      for (const row of rows.filter(({ cohort, versions }) => versions.length > 0 && cohort !== 'damaged')) {
        const member = row.groupType === 'Email' ? 'zoë@EXAMPLE.com' : 'Zoë';
        expect(await readerOf(row).cohortsOf(member)).toContain(row.cohort);
      }
    },
  );

  test('the command lists every cohort, and the memberships of an id', async () => {
    await load(format, 1);

    expect(await jsonOf(runCli, redis, ['status', '--deleted'])).toMatchObject(
      rows.map((row) => ({ cohort: row.cohort, state: row.state, size: liveMembers(row).length })),
    );
    for (const row of rows.filter(({ cohort }) => cohort === 'damaged')) {
      await expect(jsonOf(runCli, redis, ['memberships', 'Zoë'])).rejects.toThrow(LOST);
      await clientOf(row).sync(row.cohort, NEWER);
    }
    expect(await jsonOf(runCli, redis, ['memberships', 'Zoë'])).toEqual(
      without(
        rows.map(({ cohort }) => cohort),
        ['adopted', 'deleted', 'hashed'],
      ),
    );
  });

  test('a deep GC finishes each half-applied move and what waited behind it, and harms no cohort', async () => {
    // GC leaves a move alone for one lease.
    await load(format, 0, 120_000);
    const unfinished = rows.filter(({ finished }) => finished);
    for (const row of unfinished)
      expect([OLDER, NEWER, membersOf(row, OLDER)]).not.toContainEqual(await indexOf(row));

    const gc = () => jsonOf(runCli, redis, ['gc', '--deep']);

    const report = await gc();
    // What waited behind a move may be left to the next pass.
    expect(await gc()).toMatchObject({ problems: [] });

    expect(report).toMatchObject({ restart: unfinished.map(({ cohort }) => cohort), problems: [] });
    for (const row of rows.filter(({ cohort }) => cohort !== 'damaged')) {
      await expectExact(row, row.finished ? membersOf(row, row.finished) : liveMembers(row));
      const { state } = await clientOf(row).status(row.cohort);
      expect([row.cohort, state]).toEqual([row.cohort, row.finished ? 'live' : row.state]);
    }
    // The previous versions are still there too.
    for (const row of rows.filter(({ undone, finished }) => undone && !finished)) {
      await clientOf(row).rollback(row.cohort);
      expect(await indexOf(row)).toEqual(membersOf(row, row.undone));
    }
  });

  test('the content that a rollback rejected is still held', async () => {
    const { row, client } = await open(format, 'rolled-back', 3);

    expect(await client.sync(row.cohort, NEWER)).toMatchObject({ outcome: 'held' });
    await expectExact(row, OLDER);
  });

  test('a pause stops an automatic refresh until it is resumed', async () => {
    const { row, client } = await open(format, 'rolled-back', 2);
    const refresh = () => client.sync(row.cohort, NEWEST, { automatic: true });

    expect(await expectChange(row, refresh, OLDER)).toMatchObject({ outcome: 'superseded' });
    await client.resume(row.cohort);
    expect(await expectChange(row, refresh, NEWEST)).toMatchObject({ outcome: 'promoted' });
  });
});

// Each test starts from the frozen data, and takes the next place, so that every cohort meets every place.
const CASES = COHORTS.map((row, at) => ({ ...row, at }));

test.each(CASES)('$cohort of format $format has its status and its pins', async ({ format, cohort, at }) => {
  const { row, client } = await open(format, cohort, at);

  const status = await client.status(cohort);
  const pins = await client.pins(cohort);

  expect(status).toMatchObject({ state: row.state, size: liveMembers(row).length });
  expect(status.digest).toBe((await readerOf(row).describe(cohort))?.digest);
  expect(Boolean(status.unfinished)).toBe(Boolean(row.finished));
  expect(pins.map(({ pin, id }) => `${pin} ${id}`).sort()).toEqual([
    ...row.pinnedIn.map((id) => `in ${id}`),
    ...row.pinnedOut.map((id) => `out ${id}`),
  ]);
});

test.each(CASES.filter(({ cohort }) => cohort !== 'deleted'))(
  '$cohort of format $format is exported',
  async ({ format, cohort, at }) => {
    const { row, client } = await open(format, cohort, at + 1);
    expect(await exported(client, cohort)).toEqual(liveMembers(row));
  },
);

// Format 1 had no history.
test.each(CASES.filter(({ format }) => format > 1))(
  '$cohort of format $format has its history and its changes',
  async ({ format, cohort, at }) => {
    const { row, client } = await open(format, cohort, at);
    const versions = row.versions.map((version) => storedIds(row, version));

    const history = (await client.history(cohort)).toReversed();

    expect(history.map(({ size }) => size)).toEqual(versions.map(({ length }) => length));
    for (const [number, { version }] of history.entries()) {
      const [then, now] = [without(versions[number], [ERASED]), versions.at(-1)];
      expect(await changesOf(client, cohort, version)).toEqual({
        joined: without(now, then),
        left: without(then, now),
      });
    }
  },
);

test.each(CASES.filter(({ same }) => same))(
  '$cohort of format $format is refreshed from the same source',
  async ({ format, cohort, same, at }) => {
    const { row, client } = await open(format, cohort, at + 1);
    const { outcome } = await expectChange(row, () => client.sync(cohort, same), membersOf(row, same));
    expect(outcome).toBe(cohort === 'damaged' ? 'promoted' : 'unchanged');
  },
);

test.each(CASES)(
  '$cohort of format $format is refreshed from a new source',
  async ({ format, cohort, at }) => {
    const { row, client } = await open(format, cohort, at + 2);
    const { outcome } = await expectChange(row, () => client.sync(cohort, NEWEST), membersOf(row, NEWEST));
    expect(outcome).toBe('promoted');
  },
);

test.each(CASES.filter(({ undone }) => undone))(
  '$cohort of format $format rolls back',
  async ({ format, cohort, undone, at }) => {
    const { row, client } = await open(format, cohort, at + 3);
    const result = await expectChange(row, () => client.rollback(cohort), membersOf(row, undone));
    expect(result).toMatchObject({ outcome: 'promoted', paused: true });
  },
);

test.each(CASES)('$cohort of format $format is deleted', async ({ format, cohort, at }) => {
  const { row, client } = await open(format, cohort, at);
  await expectChange(row, () => client.delete(cohort), []);
  expect(await keysLike(redis, `cs:bucket:${cohort}:*`)).toEqual([]);
});

describe('what only the data of format 1 has', () => {
  test('status still gives its reasons, and the previous version', async () => {
    const { client } = await open(1, 'live', 0);

    const { previous } = await client.status('live');

    expect(previous.size).toBe(OLDER.length);
    expect(Date.parse(previous.keptUntil)).toBeGreaterThan(Date.now());
    expect((await client.status('damaged')).advice).toContain('a shard has lost data');
    expect((await client.status('paused')).paused).toMatchObject({ reason: 'someone paused it' });
    expect((await client.status('half-applied')).unfinished).toMatchObject({ action: 'sync' });
  });

  test('a reader does not answer for the damaged cohort', async () => {
    const reader = readerOf((await open(1, 'damaged', 1)).row);

    await expect(reader.isMember('damaged', 'user-20')).rejects.toThrow(LOST);
    await expect(reader.cohortsOf('user-20')).rejects.toThrow(LOST);
  });

  test('verify finds the member that the damaged cohort lost, and repairs it', async () => {
    const { row, client } = await open(1, 'damaged', 1);

    expect(await client.verify('damaged')).toMatchObject({ outcome: 'drifted', added: 1, removed: 0 });
    await expectChange(row, () => client.verify('damaged', { repair: true }), NEWER);
  });

  test("memberships reads the evaluation-proxy's index", async () => {
    const { client } = await open(1, 'adopted', 1);

    expect(await client.memberships('Zoë')).toEqual(['adopted']);
  });
});

describe('what format 2 added', () => {
  test.each([
    ['history', OLDEST],
    ['pinned', OLDER],
    ['pushed', OLDER],
    ['erased', OLDER],
  ])('%s rolls back to its first version', async (cohort, content) => {
    const { row, client } = await open(2, cohort, 1);
    const { version } = (await client.history(cohort)).at(-1);

    await expectChange(row, () => client.rollback(cohort, { to: version }), membersOf(row, content));
  });

  test("a reader's cursor from before the upgrade still leads to the live version", async () => {
    const { row, client } = await open(2, 'history', 0);
    const [, { version }] = await client.history('history');
    const follow = async () => {
      const changes = await collect(await readerOf(row).changes('history', version));
      return changes.map(({ change, id }) => `${change} ${id}`).sort();
    };
    const expected = (now) => [
      ...without(now, OLDER).map((id) => `joined ${id}`),
      ...without(OLDER, now).map((id) => `left ${id}`),
    ];

    expect(await follow()).toEqual(expected(NEWER));
    await client.sync('history', NEWEST);
    expect(await follow()).toEqual(expected(NEWEST));
  });

  test('ten days on, a cohort is stale and keeps its past as it was told to, while others keep the defaults', async () => {
    const { client } = await open(2, 'history', 0, 10 * DAY_MS);
    const firstVersion = async (cohort) => (await client.history(cohort)).at(-1);

    await client.gc();

    expect(await client.status('history')).toMatchObject({
      staleAfter: 3 * 3600,
      stale: true,
      previous: { size: OLDER.length },
    });
    expect(await firstVersion('history')).toMatchObject({ inReach: true });
    expect(await firstVersion('pushed')).toMatchObject({ inReach: false });
    expect((await client.status('pushed')).previous).toBeUndefined();

    await client.sync('history', NEWEST);
    const { staleAfter, stale = false } = await client.status('history');
    expect({ staleAfter, stale }).toEqual({ staleAfter: 3 * 3600, stale: false });
  });

  test('pins keep their notes, and can be taken away', async () => {
    const { row, client } = await open(2, 'pinned', 1);

    expect(await client.pins('pinned')).toMatchObject([
      { id: 'user-15' },
      { id: 'tester', note: 'QA for Zoë' },
    ]);
    await expectChange(row, () => client.unpin('pinned', ['tester', 'user-15']), NEWER);
  });

  test('a waiting push is applied when its cohort is resumed', async () => {
    const { row, client } = await open(2, 'waiting', 0);

    expect((await client.status('waiting')).inbox.waiting).toBeTruthy();
    expect(await expectChange(row, () => client.resume('waiting'), NEWER)).toMatchObject({ state: 'live' });
  });

  test('a half-applied push is rolled back, and the pin that waited behind it still counts', async () => {
    const { row, client } = await open(2, 'half-pushed', 1);

    expect(await client.rollback('half-pushed')).toMatchObject({ outcome: 'promoted', paused: true });
    await client.gc();

    await expectExact(row, membersOf(row, OLDER));
  });

  test('a new push goes on top of those that were applied', async () => {
    const { row, client } = await open(2, 'pushed', 1);

    await expectChange(row, () => client.apply('pushed', { add: LEFT, remove: JOINED }), OLDER);
  });

  test('a held list is accepted by its digest', async () => {
    const { row, client } = await open(2, 'held-list', 0);
    const { digest } = (await client.status('held-list')).held;

    await expectChange(row, () => jsonOf(runCli, redis, ['apply', 'held-list', '--accept', digest]), FEW);
  });

  test('a held export is accepted by its digest', async () => {
    const { row, client } = await open(2, 'held-export', 1);
    const { digest } = (await client.status('held-export')).held;
    const options = { settings: { brakeMinimum: 0 } };

    expect(await client.sync('held-export', FEW, options)).toMatchObject({ outcome: 'held', digest });
    await expectChange(row, () => client.sync('held-export', FEW, { ...options, accept: digest }), FEW);
  });

  test('an erased id stays out of exports, pins and pushes until it is unerased', async () => {
    const { row, client } = await open(2, 'erased', 0);
    const source = [...NEWEST, ERASED].sort();

    expect(await client.sync('erased', source)).toMatchObject({ erased: 1 });
    expect(await client.add('pinned', [ERASED])).toMatchObject({ erased: 1 });
    expect(await client.apply('pushed', { add: [ERASED] })).toMatchObject({ erased: 1 });
    expect(await client.memberships(ERASED)).toEqual([]);

    await client.unerase([ERASED]);
    await expectChange(row, () => client.sync('erased', source), source);
  });

  test('a hashed type is looked up with its key, and refuses another', async () => {
    const { client } = await open(2, 'hashed', 1);
    const reader = new CohortReader(redis.client, { hashKey: 'not the key that it was loaded with' });

    expect(await client.memberships(EMAILS[0], { groupType: 'Email' })).toEqual(['hashed']);
    await expect(reader.cohortsOf(EMAILS[0], 'Email')).rejects.toMatchObject({ name: 'WrongHashKey' });
  });

  test('a deleted cohort stays deleted under an automatic refresh', async () => {
    const { row, client } = await open(2, 'deleted', 0);

    await expectChange(row, () => client.sync('deleted', NEWER, { automatic: true }), []);

    expect(await client.status('deleted')).toMatchObject({ deleted: true });
  });
});
