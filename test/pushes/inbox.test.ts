import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { updateRecord } from '../../lib/store/record-store.js';
import { withStore } from '../../lib/store/store.js';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { SteppedRun } from '../faults/support/stepped-run.js';
import { runCli } from '../support/cli.js';
import { ids, sorted } from '../support/site.js';
import { BEARER, Desk } from './support.js';

let server;
let cluster;
beforeAll(async () => {
  [server, cluster] = await Promise.all([startServer(), startCluster()]);
});
afterAll(() => Promise.all([server.stop(), cluster.stop()]));

/** Makes what an inbox holds older, as hours cannot be waited for. */
async function age({ site }, hours) {
  const key = `${site.prefix}:inbox:a`;
  for (const [field, value] of Object.entries<string>(await server.client.hgetall(key))) {
    const older = value.replace(/(?<="(stamp|openedAt)":)\d+/g, (stamp) => String(stamp - hours * 3600e6));
    await server.client.hset(key, field, older);
  }
}

describe('changes', () => {
  test('create a cohort, start one request for many pushes, and count in order', async () => {
    using desk = new Desk(cluster);
    expect(await desk.plain({ add: ['ann', 'bob', 7] })).toMatchObject({ status: 202 });
    await desk.plain({ remove: ['ann'] });
    await desk.plain({ add: ['cy'], remove: ['bob'] });
    await desk.plain({ add: ['bob'] });
    expect(desk.started).toEqual(['a']);
    expect((await desk.site.status('a')).inbox).toMatchObject({ waiting: 4, ids: 7 });

    expect(await desk.settled()).toEqual(['7', 'bob', 'cy']);

    expect(await desk.site.status('a')).toMatchObject({ state: 'live', inbox: { waiting: 0, ids: 0 } });
    expect(await desk.client.history('a')).toMatchObject([{ action: 'apply', source: '4 pushes' }]);
    await desk.plain({ remove: ['cy'] });
    expect(desk.started).toEqual(['a', 'a']);
  });

  test('a repeat changes nothing, and a key with another body is no repeat', async () => {
    using desk = new Desk(server);
    const key = { 'Idempotency-Key': 'k' };
    await Promise.all([1, 2, 3].map(() => desk.plain({ add: ['ann', 'bob'] }, key)));
    expect((await desk.site.status('a')).inbox.waiting).toBe(1);
    await desk.plain({ remove: ['ann'] });
    await desk.apply();

    expect((await desk.plain({ add: ['bob', 'ann'] }, key)).body).toMatchObject({ repeated: true });
    await desk.plain({ add: ['cy'] }, key);

    expect(await desk.settled()).toEqual(['bob', 'cy']);
    expect(await desk.site.keys('bucket:@pushed:')).toHaveLength(3);
  });

  test.each([false, true])(
    'a late batch does not undo a newer one (applied between: %s)',
    async (between) => {
      using desk = new Desk(server);
      await desk.amplitude(true, 0, 'first', ['stays']);
      await desk.amplitude(false, 120, 'exit', ['ann']);
      await desk.amplitude(true, 120, 'enter', ['cy']);
      if (between) await desk.apply();

      expect(await desk.amplitude(true, 60, 'late enter', ['ann', 'bob'])).toMatchObject({ status: 200 });
      await desk.amplitude(false, 60, 'late exit', ['cy', 'stays']);

      expect(await desk.settled()).toEqual(['bob', 'cy']);
    },
  );

  test('are forgotten after six hours, and then nothing of them is left', async () => {
    using desk = new Desk(server);
    await desk.amplitude(true, 0, 'm', ['ann']);
    await desk.apply();
    await age(desk, 5);
    await desk.site.gc({ deep: true });
    expect(await desk.site.keys('bucket:@pushed:')).toHaveLength(1);

    await age(desk, 2);
    await desk.site.gc();

    expect(await desk.site.keys('bucket:@pushed:')).toEqual([]);
    expect((await server.client.hkeys(`${desk.site.prefix}:inbox:a`)).join()).not.toMatch(/entry:|id:/);
  });

  test('an export replaces what was pushed before it began, and not what came after', async () => {
    using desk = new Desk(server);
    const source = desk.site.source(['ann', 'bob']);
    await desk.client.sync('a', source);
    await desk.plain({ add: ['applied'] });
    await desk.apply();
    await desk.plain({ add: ['waiting'] });

    const sync = await new SteppedRun(desk.site.execution({ cohort: 'a', source })).until(['Ingest', 1]);
    await desk.plain({ add: ['later'], remove: ['bob'] });
    await sync.finish();

    expect(await desk.settled()).toEqual(['ann', 'later']);
    expect(await desk.client.sync('a', source)).toMatchObject({ outcome: 'promoted', size: 2 });
  });

  test('wait while the cohort is paused, unlike pins, and a rollback names those that it discards', async () => {
    using desk = new Desk(server);
    await desk.client.sync('a', ['ann']);
    await desk.client.apply('a', { add: ['bob'] });
    expect((await desk.client.rollback('a')).warning).toContain('discarded the pushes that came at');

    expect(await desk.client.apply('a', { add: ['cy'] })).toMatchObject({ outcome: 'superseded' });
    await desk.client.add('a', ['tester']);
    await desk.client.gc();
    expect(await desk.settled()).toEqual(['ann', 'tester']);

    await desk.client.resume('a');
    expect(await desk.site.members('a')).toEqual(['ann', 'cy', 'tester']);
  });

  test('say nothing of a held export, are applied by GC, and go with a delete', async () => {
    using desk = new Desk(server);
    await desk.client.sync('a', ['ann']);
    await desk.client.sync('a', []);
    await desk.plain({ add: ['bob'] });
    await desk.client.gc();
    expect(await desk.site.status('a')).toMatchObject({ state: 'held', size: 2 });

    await desk.plain({ add: ['cy'] });
    await desk.mixpanel('members', 's', 1, 2, ['dee']);
    await desk.client.delete('a');

    expect((await desk.site.keys()).map((key) => key.split(':')[1])).toEqual([
      'activity',
      'cohort',
      'cohorts',
      'directory',
      ...Array(3).fill('scheme'),
    ]);
    await desk.client.resume('a');
    await desk.plain({ add: ['eve'] });
    expect(await desk.settled()).toEqual(['eve']);
    expect(await desk.site.status('a')).toMatchObject({ state: 'live' });
  });

  test('from several pages count only if their source is read to its end', async () => {
    using desk = new Desk(server);
    async function* broken() {
      yield* ids(0, 150_000);
      throw new Error('The query died.');
    }
    await expect(desk.client.apply('a', { add: broken() })).rejects.toThrow('threw an error');
    expect(await desk.site.keys('bucket:')).toEqual([]);
    await expect(desk.client.apply('a', { add: ['ann'], remove: ['ann'] })).rejects.toThrow(
      'both added and removed',
    );

    expect(await desk.client.apply('a', { add: ids(0, 25_000), remove: ['x'] })).toMatchObject({
      size: 25_000,
    });
  });

  test('that Redis has lost fail the cohort until a whole export comes', async () => {
    using desk = new Desk(server);
    await desk.plain({ add: ['lost'] });
    await server.client.del(await desk.site.keys('bucket:@pushed:'));
    await desk.plain({ add: ['ann'] });

    expect(await desk.settled()).toEqual([]);
    expect(await desk.site.status('a')).toMatchObject({
      state: 'failed',
      advice: expect.stringContaining('whole export'),
    });

    await desk.client.sync('a', ['ann']);
    expect(await desk.site.status('a')).toMatchObject({ state: 'live' });
  });

  test('that are lost after being applied fail the cohort when a late one comes', async () => {
    using desk = new Desk(server);
    await desk.amplitude(false, 20, 'newer', ['ann']);
    await desk.settled();
    await server.client.del(await desk.site.keys('bucket:@pushed:'));
    await desk.amplitude(true, 10, 'older', ['ann']);
    await desk.settled();

    expect(await desk.site.status('a')).toMatchObject({
      state: 'failed',
      advice: expect.stringContaining('whole export'),
    });
  });

  test('leave nothing behind when their cohort loses its record and is deleted', async () => {
    using desk = new Desk(server, { settings: { lease: 0.3 } });
    await desk.plain({ add: ['ann'] });
    await desk.settled();
    await server.client.del(`${desk.site.prefix}:cohort:a`, `${desk.site.prefix}:inbox:a`);

    await desk.client.delete('a');

    expect(await desk.site.keys('inbox')).toEqual([]);
  });

  test.each([
    ['nothing', [], 'live'],
    ['a push', ['bob'], 'failed'],
  ])('whose request dies with %s left to apply', async (_left, add, state) => {
    using desk = new Desk(server);
    await desk.plain({ add: ['ann'] });
    await desk.settled();
    await desk.plain({ add });
    await withStore(desk.site.location, (store) =>
      updateRecord(store, 'a', (record, now) => {
        const progress = { phase: 'planning', done: 0 } as const;
        record.lease = {
          id: 'dead',
          action: 'reconcile',
          automatic: true,
          startedAt: now - 2,
          until: now - 1,
          progress,
        };
      }),
    );

    expect(await desk.site.status('a')).toMatchObject({ state });
  });

  test('outlast a lost record, and wait for a whole list', async () => {
    using desk = new Desk(server, { settings: { lease: 0.5 } });
    await desk.mixpanel('members', 'old', 1, 1, ['old']);
    await desk.apply();
    await server.client.del(`${desk.site.prefix}:cohort:a`);

    await desk.plain({ add: ['ann'] });
    expect(await desk.apply()).toMatchObject({
      outcome: 'superseded',
      reason: expect.stringContaining('whole export'),
    });
    expect(await desk.site.status('a')).toMatchObject({ state: 'failed', inbox: { waiting: 1 } });

    await desk.mixpanel('members', 'new', 1, 1, ['bob']);
    await desk.plain({ add: ['cy'] });
    expect(await desk.settled()).toEqual(['bob', 'cy']);
    expect(await desk.site.status('a')).toMatchObject({ state: 'live' });
  });
});

describe("Mixpanel's pages", () => {
  test('replace the cohort only when all have come, in any order', async () => {
    using desk = new Desk(cluster);
    await desk.client.sync('a', ['leaver']);
    expect(await desk.mixpanel('members', 's', 3, 3, ['cy'])).toEqual({
      status: 200,
      body: { action: 'members', status: 'success' },
    });
    await desk.mixpanel('members', 's', '1', '3', ['ann']);
    await desk.mixpanel('members', 's', 1, 3, ['ann']);
    await desk.plain({ add: ['meanwhile'] });
    await desk.site.gc({ deep: true });
    expect(await desk.settled()).toEqual(['leaver', 'meanwhile']);
    expect((await desk.site.status('a')).inbox.incomplete).toMatchObject([
      { pages: 2, total: 3, expired: false },
    ]);

    await desk.mixpanel('members', 's', 2, 3, ['bob']);

    expect(await desk.settled()).toEqual(['ann', 'bob', 'cy', 'meanwhile']);
    await desk.mixpanel('remove_members', 't', 1, 1, ['ann']);
    await desk.mixpanel('members', 's', 1, 3, ['ann']);
    expect(await desk.settled()).toEqual(['bob', 'cy', 'meanwhile']);
  });

  test('of an older list never replace a newer one', async () => {
    using desk = new Desk(server);
    await desk.mixpanel('members', 'old', 1, 2, ['ann']);
    await desk.mixpanel('members', 'new', 1, 1, ['cy']);
    expect(await desk.mixpanel('members', 'old', 2, 2, ['bob'])).toMatchObject({ status: 200 });

    expect(await desk.settled()).toEqual(['cy']);
    expect(await desk.site.keys('bucket:@pushed:')).toHaveLength(1);
  });

  test('that never complete expire, and status says so', async () => {
    using desk = new Desk(server);
    await desk.mixpanel('add_members', 's', 1, 2, ['ann']);
    await age(desk, 7);
    await desk.site.gc();

    expect(await desk.site.keys('bucket:')).toEqual([]);
    expect((await desk.site.status('a')).inbox.incomplete).toMatchObject([{ pages: 1, expired: true }]);
    await desk.mixpanel('add_members', 's', 2, 2, ['bob']);
    expect(await desk.settled()).toEqual([]);
  });

  test('go through the brake, and later changes wait behind a held list', async () => {
    using desk = new Desk(server);
    await desk.client.sync('a', ids(0, 2000));
    await desk.mixpanel('members', 's', 1, 1, ids(0, 10));
    await desk.mixpanel('add_members', 't', 1, 1, ['later']);
    const { outcome, digest } = await desk.apply();
    expect(outcome).toBe('held');
    expect((await desk.site.status('a')).advice).toContain(`--accept ${digest}`);
    await desk.client.add('a', ['tester']);
    expect(await desk.apply()).toMatchObject({ outcome: 'superseded', size: 2001 });

    await desk.apply({ automatic: false, accept: digest });

    expect(await desk.site.members('a')).toEqual(sorted([...ids(0, 10), 'later', 'tester']));
    expect(await desk.site.status('a')).toMatchObject({ state: 'live', inbox: { waiting: 0 } });
  });

  test('that are too many wait for a person, and a rollback of them says so', async () => {
    using desk = new Desk(server);
    await desk.client.sync('a', ['ann']);
    await desk.mixpanel('members', 's', 1, 1, ids(0, 10));
    await expect(desk.apply({ settings: { maxSize: 5 } })).rejects.toMatchObject({ name: 'SourceTooLarge' });
    await desk.client.add('a', ['tester']);
    await desk.client.gc();
    expect(await desk.settled()).toEqual(['ann', 'tester']);
    expect((await desk.site.status('a')).advice).toContain('apply with --force');

    expect(await runCli([...desk.site.args, 'apply', 'a', '--force'])).toMatchObject({ exitCode: 0 });

    expect(await desk.site.members('a')).toEqual(sorted([...ids(0, 10), 'tester']));
    expect((await desk.client.rollback('a')).warning).toContain('discarded the pushes');
  });

  test('with a few anonymous members are taken, and a large one with no id at all is not', async () => {
    using desk = new Desk(server);
    const anonymous = (count) =>
      desk.mixpanel('add_members', `s${count}`, 1, 1, Array(count).fill(undefined));
    expect([await anonymous(2), await anonymous(100)]).toMatchObject([{ status: 200 }, { status: 400 }]);
  });

  test.each([
    ['each numbers its own', ['+1', '+2', '+3', '-1', '-2', '-3'], 2],
    ['they share their numbers', ['+1', '-3', '+2'], 2],
    ['they seem to, and do not', ['+1', '-2', '+3', '+2', '-1', '-3'], 2],
  ])('of adds and removes are held back, and none is lost, when %s', async (_how, pages, held) => {
    using desk = new Desk(server);
    const before = ['-1', '-2', '-3'];
    await desk.client.sync('a', before);
    const send = (page) =>
      desk.mixpanel(page[0] === '+' ? 'add_members' : 'remove_members', 's', page[1], 3, [page]);

    for (const page of pages.slice(0, held)) await send(page);
    expect(await desk.settled()).toEqual(before);
    for (const page of pages.slice(held)) await send(page);

    const added = pages.filter((page) => page[0] === '+');
    expect(await desk.settled()).toEqual(sorted([...added, ...before.filter((id) => !pages.includes(id))]));
  });
});

describe('a refusal', () => {
  test.each([
    ['no key', { add: ['a'] }, {}, 401, 'push key'],
    ['a misspelt field', { private: true }, BEARER, 400, 'add, remove and time'],
    ['an id in both lists', { add: ['private'], remove: ['private'] }, BEARER, 400, 'also in remove'],
    ['a number that has lost digits', '{"add":[12345678901234567890]}', BEARER, 400, 'add.0'],
    ['a control character', { add: ['ok', 'private\n'] }, BEARER, 400, 'add.1'],
    ['broken JSON', '{"add":[private', BEARER, 400, 'not JSON'],
    ['Latin-1', Buffer.from('{"add":["Zo\xeb"]}', 'latin1'), BEARER, 400, 'UTF-8'],
    ['too many ids', { add: ids(0, 10_001) }, BEARER, 413, '10,000 ids'],
    ['too large a body', `{"add":[]}${' '.repeat(5e6)}`, BEARER, 413, '5 MB'],
  ])('of %s names the cause and no id, and stores nothing', async (_what, body, headers, status, cause) => {
    using desk = new Desk(server);
    const answer = await desk.post('/v1/cohorts/a/changes', body, headers);
    expect(answer).toEqual({ status, body: { error: expect.stringContaining(cause) } });
    expect(JSON.stringify([answer, desk.errors])).not.toContain('private');
    expect(await desk.site.keys()).toEqual([]);
  });

  test('for a full inbox is a 503, which does not pause Mixpanel, and passes', async () => {
    using desk = new Desk(server, { settings: { maxInboxBytes: 1500 } });
    await desk.plain({ add: ids(0, 100) });
    expect(await desk.mixpanel('add_members', 's', 1, 1, ids(100, 100))).toMatchObject({
      status: 503,
      body: { action: 'add_members', status: 'failure', error: { code: 503 } },
    });
    await desk.apply();
    expect(await desk.mixpanel('add_members', 's', 1, 1, ids(100, 100))).toMatchObject({ status: 200 });
  });

  test('for one cohort too many leaves the others alone', async () => {
    using desk = new Desk(server);
    await desk.plain({ add: ['ann'] });
    await server.client.sadd(`${desk.site.prefix}:inboxes`, ids(0, 999));

    expect(await desk.post('/v1/cohorts/b/changes', { add: ['ann'] })).toMatchObject({ status: 403 });
    expect(await desk.plain({ add: ['bob'] })).toMatchObject({ status: 202 });
    expect(await desk.site.keys('cohort:b')).toEqual([]);
  });
});

test('a webhook keeps only ids, counts members without one, and follows the configured names', async () => {
  using desk = new Desk(server, { webhooks: { cohorts: { ab12: 'a' } } });
  expect((await desk.amplitude(true, 0, 'm', ['ann', undefined, ''], 'ab12')).body).toMatchObject({
    skipped: 2,
  });
  await desk.mixpanel('add_members', 's', 1, 1, ['bob']);

  expect(await desk.settled()).toEqual(['ann', 'bob']);
  const pages = await Promise.all(
    (await desk.site.keys('bucket:@pushed:')).map((key) => server.client.smembers(key)),
  );
  expect(pages.join()).toContain('ann');
  expect(pages.join()).not.toContain('private');
});
