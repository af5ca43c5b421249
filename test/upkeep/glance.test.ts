import { rmSync, utimesSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { staleAfterOf } from '../../lib/config/stale-after.js';
import { readAllStatuses, statusOf } from '../../lib/engine/upkeep/status.js';
import { setPaused } from '../../lib/pausing/pause.js';
import { describeStatus } from '../../lib/surfaces/cli/describe-status.js';
import { statusTable } from '../../lib/surfaces/cli/status-table.js';
import { startServer } from '../../scripts/servers/index.js';
import { answer, expectFailure, read, serve } from '../sources/support.js';
import { runCli } from '../support/cli.js';
import { ids, Site } from '../support/site.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;

let redis;
beforeAll(async () => {
  redis = await startServer();
});
afterAll(() => redis.stop());

function writtenAgo(path, ms) {
  const time = new Date(Math.floor((Date.now() - ms) / 1000) * 1000);
  utimesSync(path, time, time);
  return time.toISOString();
}

const statusIn = async (site, cohort, ms) => statusOf(await site.record(cohort), Date.now() + ms);

describe('staleness', () => {
  test.each([
    [{}, undefined],
    [{ schedule: 'rate(1 hour)' }, 3 * 3600],
    [{ schedule: 'rate(1 minute)' }, 1800],
    [{ schedule: 'rate(3 days)' }, 7 * 86_400],
    [{ schedule: 'rate(7 days)' }, false],
    [{ schedule: '15 * * * *' }, 3 * 3600],
    [{ schedule: '* * * * *' }, 1800],
    [{ schedule: '0 6 * * *' }, 26 * 3600],
    [{ schedule: '0 6,8,22 * * *' }, 16 * 3600],
    [{ schedule: '0 6 * * 1-5' }, 74 * 3600],
    // From 23:30 on Friday until Monday begins.
    [{ schedule: 'cron(0/30 20-2 ? * MON-FRI *)' }, 50.5 * 3600],
    // From the 26th of a long month.
    [{ schedule: '0 0 1,6,11,16,21,26 * *' }, 6 * 86_400 + 7200],
    [{ schedule: '0 6 * * MON' }, false],
    [{ schedule: 'cron(0 * * NOV-FEB ? *)' }, false],
    [{ schedule: 'cron(0 6 L-2 * ? *)' }, false],
    [{ marker: 's3://bucket/_SUCCESS' }, 26 * 3600],
    [{ schedule: 'rate(1 hour)', staleAfter: '90 minutes' }, 5400],
    [{ schedule: 'rate(1 hour)', staleAfter: false }, false],
  ])('%j gives %j', (plan, seconds) => {
    expect(staleAfterOf(plan)).toBe(seconds);
  });

  test('counts from the last success, and lasts until a sync changes it or the cohort is deleted', async () => {
    const site = new Site(redis);
    await expect(site.sync('a', ['bad\u0007'], { staleAfter: '3 hours' })).rejects.toThrow('line 1');
    expect(await statusIn(site, 'a', 2 * HOUR)).toMatchObject({ staleAfter: 10_800, stale: undefined });
    expect(await statusIn(site, 'a', 4 * HOUR)).toMatchObject({ state: 'failed', stale: true });

    await site.sync('a', ids(0, 3));
    const [record, checked] = [await site.record('a'), Date.parse((await site.status('a')).lastChecked)];
    expect(statusOf(record, checked + 3 * HOUR).stale).toBeUndefined();
    expect(statusOf(record, checked + 3 * HOUR + 1)).toMatchObject({ state: 'live', stale: true });
    // The clock was a day ahead at that sync, and has been put right.
    expect(statusOf(record, checked - 24 * HOUR).stale).toBe(true);

    await site.sync('a', ids(0, 3), { action: 'dry-run', staleAfter: false });
    expect(await site.status('a')).toMatchObject({ staleAfter: 10_800 });
    await site.sync('a', ids(0, 3), { staleAfter: false });
    expect((await statusIn(site, 'a', DAY)).stale).toBeUndefined();

    await site.withStore((store) => setPaused(store, 'a', true));
    await site.sync('a', ids(0, 3), { automatic: true, staleAfter: 7200 });
    expect(await statusIn(site, 'a', DAY)).toMatchObject({
      state: 'paused',
      stale: true,
      deleted: undefined,
    });
    await site.run({ cohort: 'a', action: 'delete' });
    expect(await statusIn(site, 'a', DAY)).toMatchObject({
      state: 'paused',
      stale: undefined,
      deleted: true,
    });
  });
});

describe("a source's age", () => {
  test('is shown, and past maxSourceAge it fails even a sync that would change nothing', async () => {
    const site = new Site(redis);
    const location = site.file(ids(0, 3));
    const sync = (maxSourceAge, more) =>
      site.run({ cohort: 'a', source: { location, maxSourceAge }, ...more });
    const written = writtenAgo(location, 30 * DAY);
    await sync('31 days');
    expect(await site.status('a')).toMatchObject({ state: 'live', source: { location, written } });

    await expect(sync('2 days')).rejects.toThrow(`written at ${written}, which is more than the 2 days`);
    expect(await site.status('a')).toMatchObject({ state: 'failed', lastError: { name: 'SourceTooOld' } });
    expect(await site.members('a')).toEqual(ids(0, 3));
    expect(await sync('2 days', { force: true })).toMatchObject({ outcome: 'unchanged' });

    const again = writtenAgo(location, HOUR);
    await sync(7200);
    expect(await site.status('a')).toMatchObject({ state: 'live', source: { written: again } });
  });

  test('over HTTP follows Last-Modified, through a 304 too', async () => {
    const site = new Site(redis);
    const [old, newer, newest] = [3 * DAY, 2 * DAY, HOUR].map((ms) =>
      new Date(Date.now() - ms).toUTCString(),
    );
    const file = (modified) => answer(200, 'u1\n', { etag: '"v1"', 'last-modified': modified });
    const { url, requests } = await serve(
      file(old),
      answer(304, '', { 'last-modified': newer }),
      answer(304),
      file(newest),
    );
    const writtenAfterSync = async (maxSourceAge) => {
      await site.run({ cohort: 'a', source: { location: url, maxSourceAge } });
      return new Date((await site.status('a')).source.written).toUTCString();
    };

    expect(await writtenAfterSync()).toBe(old);
    expect(await writtenAfterSync()).toBe(newer);
    expect(await writtenAfterSync('60 hours')).toBe(newer);
    expect(await writtenAfterSync('1 day')).toBe(newest);
    expect(requests.map(({ headers }) => 'if-none-match' in headers)).toEqual([false, true, true, false]);
  });

  test('must be known for a limit to be met', async () => {
    const { url } = await serve(answer(200, 'u1\n', { 'last-modified': 'no date' }));
    await expectFailure(read(url, { maxSourceAge: '1 day' }), 'SourceTooOld', /Cannot tell when/);
    await expect(read(url, { maxSourceAge: 'soon' })).rejects.toThrow('3 hours');
  });
});

test('drift is shown from the verify that finds it until the repair', async () => {
  const site = new Site(redis);
  await site.sync('a', ids(0, 3));
  await redis.client.del(`${site.prefix}:m:User:user-1`);
  await site.run({ cohort: 'a', action: 'verify' });
  await site.sync('a', ids(0, 4));
  expect(await site.status('a')).toMatchObject({ drift: 1, advice: expect.stringContaining('--repair') });

  await site.run({ cohort: 'a', action: 'repair' });
  expect(await site.status('a')).toMatchObject({ drift: undefined, advice: undefined });
});

test('the table has problems first, and deleted cohorts only on request', async () => {
  const site = new Site(redis);
  for (const cohort of ['gone', 'held', 'alive']) await site.sync(cohort, ids(0, 10));
  const location = site.file(ids(2, 1208));
  writtenAgo(location, 30 * DAY);
  await site.run({ cohort: 'alive', source: { location }, force: true });
  await site.sync('日本', ids(0, 1), { staleAfter: '1 hour' });
  await site.run({ cohort: 'gone', action: 'delete' });
  await expect(site.sync('held', [])).rejects.toThrow('is held');
  await expect(site.run({ cohort: 'missing', source: { location: '/no/file' } })).rejects.toThrow('exist');
  const statuses = await site.withStore(readAllStatuses);
  statuses[4] = await statusIn(site, '日本', 2 * HOUR);
  const later = Date.now() + 2 * HOUR;
  // The estimates depend on the engine, and memory.test.ts checks them.
  for (const status of statuses)
    Object.assign(status, { storedBytes: 10 * status.size, indexBytes: 90 * status.size });

  expect(statusTable(statuses, false, later).map((line) => line.trimEnd())).toMatchInlineSnapshot(`
    [
      "COHORT   STATE   MEMBERS  LAST CHANGE  CHANGED      CHECKED      SOURCE WRITTEN  MEMORY",
      "missing  failed        -            -  -            -            -                    -",
      "held     held         10       +10 -0  2 hours ago  2 hours ago  2 hours ago       1 kB",
      "日本     stale         1        +1 -0  2 hours ago  2 hours ago  2 hours ago      100 B",
      "alive    live      1,208    +1,200 -2  2 hours ago  2 hours ago  30 days ago     121 kB",
      "",
      "4 cohorts: 1 failed, 1 held, 1 stale, 1 live. 1,219 members, about 122 kB in Redis, 110 kB of it the index.",
      "Not shown: 1 deleted. Add --deleted to see them.",
      "",
      "missing: /no/file does not exist. Check the path.",
      "held: A new version is held. It is empty.",
    ]
  `);
  expect(statusTable(statuses, true, later)[5]).toMatch(/^gone +deleted +- +\+0 -10 /);
  expect(describeStatus(statuses[0], later)).toEqual(
    expect.arrayContaining([
      `  Source:       ${location}`,
      '  Changes:      1,200 added, 2 removed',
      expect.stringMatching(/Written: .*\(30 days ago\)/),
    ]),
  );
});

test("--check fails once a schedule's file is missing, which a mistyped path does not cause", async () => {
  const site = new Site(redis);
  const cli = (...args) => runCli([...args, ...site.args]);
  const file = site.file(ids(0, 3));
  expect(await cli('status', '--check')).toMatchObject({ exitCode: 1, stdout: 'No cohorts yet.\n' });
  await cli('sync', 'a', file, '--stale-after', '3 hours', '--max-source-age', '3600');
  rmSync(file);

  expect(await cli('sync', 'a', file)).toMatchObject({ exitCode: 1 });
  expect(await cli('status', '--check')).toMatchObject({ exitCode: 0 });
  expect(await cli('sync', 'a', file, '--automatic')).toMatchObject({ exitCode: 1 });
  const { exitCode, stdout } = await cli('status', 'a', '--check', '--json');
  expect(exitCode).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({
    state: 'failed',
    size: 3,
    staleAfter: 10_800,
    lastError: { name: 'SourceUnreadable' },
  });
});
