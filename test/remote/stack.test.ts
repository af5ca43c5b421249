import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { checkout } from '../../scripts/programs.js';
import { act, loggedIn } from '../console/support.js';
import { runCli } from '../support/cli.js';
import { ids } from '../support/site.js';
import { startStack } from './stack/index.js';
import { skipWithoutRuntime } from './stack/lambda.js';
import { arn } from './stack/template.js';

const API_SECRET = arn('secretsmanager', 'secret:api-AbCdEf');
const HASH_SECRET = arn('secretsmanager', 'secret:hash-AbCdEf');
const SECRETS = {
  [API_SECRET]: JSON.stringify({ deploymentKeys: 'read-key', pushKeys: 'push-key' }),
  [HASH_SECRET]: 'a key that is long enough for hashing ids',
};
const CONFIG = {
  listener: true,
  otherVaults: ['s3://backup'],
  api: { secret: API_SECRET },
  idSchemes: { Email: { hashKey: `secretsmanager:${HASH_SECRET}` } },
  cohorts: [
    {
      id: 'beta',
      owner: 'growth',
      source: 's3://exports/beta.txt',
      schedule: 'rate(1 hour)',
      settings: { partitions: 2 },
    },
    { id: 'news', source: 's3://exports/news.txt', groupType: 'Email', marker: 's3://exports/news.done' },
  ],
};

describe.skipIf(skipWithoutRuntime)('the stack, run as Lambda would run it', { timeout: 300_000 }, () => {
  let stack;
  beforeAll(async () => {
    stack = await startStack(CONFIG, SECRETS);
    // As before an update: Redis has a cohort and a pin, and names no vault.
    const earlier = ['--redis', stack.cluster.url, '--no-vault'];
    await runCli([...earlier, 'sync', 'old', '-'], { input: 'old-1\nold-2\n' });
    await runCli([...earlier, 'remove', 'old', 'old-2']);
  });
  afterAll(() => stack?.stop());
  afterEach(() => {
    const refusals = takeRefusals();
    if (refusals.length > 0) throw new Error(refusals.join('\n'));
  });

  const takeRefusals = () => [...new Set(stack.guard.refusals.splice(0))];
  const upload = (cohort, members) => stack.s3.put(`exports/${cohort}.txt`, members.join('\n'));
  const lookUp = (id, groupType = 'User') =>
    stack.request('GET', `/sdk/v2/memberships/${groupType}/${id}`, { authorization: 'Api-Key read-key' });
  const cohortsOf = async (...who) => JSON.parse((await lookUp(...who)).text).sort();
  const push = (cohort, changes) =>
    stack.request(
      'POST',
      `/v1/cohorts/${encodeURIComponent(cohort)}/changes`,
      { authorization: 'Bearer push-key' },
      changes,
    );
  const succeed = async (...args) => {
    const { exitCode, stdout, stderr, json } = await stack.command(args);
    if (exitCode !== 0) throw new Error(`${args.join(' ')} failed: ${stdout}${stderr}`);
    return json;
  };

  test('a schedule refreshes a cohort, the API answers, and an event follows', async () => {
    upload('beta', ids(0, 1500));
    expect(await stack.tick(/sync beta/)).toMatchObject({ status: 'SUCCEEDED' });
    upload('beta', ids(10, 1500));
    expect(await stack.tick(/sync beta/)).toMatchObject({ status: 'SUCCEEDED' });

    expect([await cohortsOf('user-9'), await cohortsOf('user-10')]).toEqual([[], ['beta']]);
    expect(stack.events.at(-1)).toMatchObject({
      type: 'Cohort Promoted',
      cohort: 'beta',
      owner: 'growth',
      added: 10,
    });
  });

  test('a marker refreshes a cohort whose ids are hashed', async () => {
    upload('news', ['ann@example.com', 'bob@example.com']);
    await stack.objectCreated('exports', 'news.done');

    expect(await cohortsOf('ann@example.com', 'Email')).toEqual(['news']);
    expect(await stack.cluster.client.exists('cs:m:Email:ann@example.com')).toBe(0);
  });

  test('a push reaches a cohort with a slash in its id', async () => {
    expect(await push('team/a', { add: ['ann', 'bob', 'user-20'] })).toMatchObject({ status: 202 });
    expect(await cohortsOf('user-20')).toEqual(['beta', 'team/a']);
  });

  test('an operator can run the command', async () => {
    const runs = await succeed('runs', 'beta');
    expect(runs.map(({ name }) => name)).toEqual(Array(2).fill(expect.stringMatching(/^beta-sync-/)));
    expect(await succeed('verify', 'beta')).toMatchObject({ outcome: 'unchanged' });
    const { findings } = await succeed('doctor');
    for (const check of ['reader', 'vault'])
      expect(findings).toContainEqual(expect.objectContaining({ check, status: 'ok' }));
  });

  test('a pin expires by itself, and the activity names the AWS identity', async () => {
    await succeed('add', 'beta', 'guest', '--for', '1', '--reason', 'a demo');
    expect(await cohortsOf('guest')).toEqual(['beta']);
    const afterTick = () => stack.tick(/pins that have expired/).then(() => cohortsOf('guest'));
    await expect.poll(afterTick, { timeout: 60_000 }).toEqual([]);
    expect(await succeed('activity', 'beta')).toMatchObject([
      { action: 'unpin', by: 'schedule' },
      { action: 'add', by: expect.stringMatching(/^arn:aws:sts:/), reason: 'a demo' },
      { action: 'sync', by: 'schedule', repeated: { count: 2 } },
    ]);
  });

  test('GC, the weekly verify and Watch run', async () => {
    for (const schedule of [/garbage/, /lost buckets/, /Verifies/])
      expect(await stack.tick(schedule)).toMatchObject({ status: 'SUCCEEDED' });
    await stack.tick(/figures for the alarms/);
    expect(stack.logs.join('')).toContain('"EvictedKeys":0');
  });

  test.each([
    ['Ingest', 's3:GetObject', 'SourceUnreadable', { owner: 'growth' }],
    ['Plan', 'elasticache:Connect', 'RedisRefused', {}],
  ])('a refresh fails if %s may not %s', async (name, action, error, labels) => {
    upload('beta', ids(11, 1500));
    using _withheld = stack.guard.withhold(name, action);
    expect(await stack.tick(/sync beta/)).toMatchObject({ status: 'FAILED', error });
    expect(stack.events.at(-1)).toMatchObject({ type: 'Cohort Refresh Failed', error, ...labels });
    expect(takeRefusals()).toEqual([expect.stringContaining(`${name} may not ${action}`)]);
  });

  describe('the vault', () => {
    const keep = () => stack.tick(/Keeps the vault/);
    const emptyRedis = () => Promise.all(stack.cluster.nodes.map(({ client }) => client.flushall()));
    async function readIndex() {
      const index = {};
      for (const { client } of stack.cluster.nodes)
        for (const key of await client.keys('cs:m:*')) index[key] = (await client.smembers(key)).sort();
      return index;
    }
    let before;

    test('gives everything back when Redis is emptied and the sources are gone', async () => {
      upload('beta', ids(20, 1500));
      await succeed('sync', 'beta');
      await succeed('add', 'beta', 'pinned-in');
      await succeed('remove', 'beta', 'user-21');
      await succeed('erase', 'user-20');
      await succeed('pause', 'news');
      upload('beta', ids(15, 1600));
      await stack.tick(/sync beta/);
      expect(await keep()).toMatchObject({ status: 'SUCCEEDED' });
      // No keeper runs between this push and the loss.
      expect(await push('team/a', { add: ['cy'], remove: ['bob'] })).toMatchObject({ status: 202 });
      before = await readIndex();
      expect(Object.keys(before)).toHaveLength(1600 - 2 + ['pinned-in', 'ann', 'cy', 'old-1'].length + 2);

      for (const cohort of ['beta', 'news']) stack.s3.objects.delete(`exports/${cohort}.txt`);
      await emptyRedis();
      await expect.poll(() => lookUp('user-30'), { timeout: 30_000 }).toMatchObject({ status: 503 });
      expect(await keep()).toMatchObject({ status: 'SUCCEEDED' });

      expect(await readIndex()).toEqual(before);
      expect(await cohortsOf('ann@example.com', 'Email')).toEqual(['news']);
      expect((await succeed('status')).map(({ cohort, state }) => `${cohort} ${state}`)).toEqual([
        'beta live',
        'news paused',
        'old live',
        'team/a live',
      ]);
      expect(stack.logs.join('')).toMatch(/"Restored":4/);
    });

    test('the pins and the erasure then still hold against a new export', async () => {
      upload('beta', ids(15, 1601));
      expect(await stack.tick(/sync beta/)).toMatchObject({ status: 'SUCCEEDED' });
      expect(await readIndex()).toEqual({ ...before, 'cs:m:User:user-1615': ['beta'] });
      before = await readIndex();
    });

    test('a refresh that comes before the keeper restores the decisions itself', async () => {
      await emptyRedis();
      expect(await stack.tick(/sync beta/)).toMatchObject({ status: 'SUCCEEDED' });
      const index = await readIndex();
      expect(['user-20', 'user-21', 'pinned-in'].map((id) => index[`cs:m:User:${id}`])).toEqual([
        undefined,
        undefined,
        ['beta'],
      ]);
      await keep();
      expect(await readIndex()).toEqual(before);
    });

    test.each([
      ['Keep', 's3:ListBucket'],
      ['Ingest', 's3:GetObject'],
    ])('no member comes back until %s may %s', async (name, action) => {
      await emptyRedis();
      {
        using _withheld = stack.guard.withhold(name, action);
        await keep();
      }
      expect(await readIndex()).toEqual({});
      expect(takeRefusals()).toContainEqual(expect.stringContaining(`${name} may not ${action}`));
      await keep();
      expect(await readIndex()).toEqual(before);
    });

    test('a stack with an empty cache and an empty vault is filled from a copy', async () => {
      const { objects } = stack.s3;
      for (const [path, object] of [...objects].filter(([name]) => name.includes('vaultbucket'))) {
        objects.set(path.replace(/^[^/]+/, 'backup'), object);
        objects.delete(path);
      }
      await emptyRedis();
      await keep();

      await succeed('restore', 's3://backup');
      expect(await readIndex()).toEqual(before);

      await keep();
      for (const path of objects.keys()) if (path.startsWith('backup/')) objects.delete(path);
      await emptyRedis();
      await keep();
      expect(await readIndex()).toEqual(before);
    });

    test('a minute in which nothing changes costs two reads, and no write', async () => {
      await keep();
      const from = stack.s3.requests.length;
      await keep();
      const actions = stack.s3.requests.slice(from).map((request) => request.split(' ')[0]);
      expect(actions.sort()).toEqual(['GetObject', 'ListBucket']);
    });

    test('a push and a pin are not acknowledged if they cannot be written to it', async () => {
      using _ofPush = stack.guard.withhold('Push', 's3:PutObject');
      using _ofAdmin = stack.guard.withhold('Admin', 's3:PutObject');
      expect(await push('team/a', { add: ['di'] })).toMatchObject({ status: 503 });
      expect(await stack.command(['add', 'beta', 'di'])).toMatchObject({
        exitCode: 1,
        stderr: expect.stringMatching(/not yet kept/),
      });
      expect(new Set(takeRefusals().map((line) => line.split(' ')[0]))).toEqual(new Set(['Push', 'Admin']));
    });
  });

  test('the console shows a held version, approves it, and downloads the members', async () => {
    for (const size of [50, 2]) {
      upload('beta', ids(9000, size));
      await stack.command(['sync', 'shown', 's3://exports/beta.txt']);
    }
    const running = stack.spawn(['console']);
    onTestFinished(() => void running.child.kill());
    const [, url, token] = await running.printed(/(http:\S+)\/#token=([\w-]+)/);
    const call = await loggedIn(url, token);
    const cohort = 'shown';

    const { page, whole } = (await call('cohorts', { search: cohort })).body;
    expect(whole.memory.used).toBeGreaterThan(0);
    const [{ held, lastChanged }] = page.rows;
    expect((await call('samples', { cohort, digest: held.digest })).body.removed).toHaveLength(5);
    const approval = { kind: 'approve', cohort, accept: held.digest, ifVersion: Date.parse(lastChanged) };
    expect((await act(call, { ...approval, ifVersion: 1 })).body.message).toContain('has changed since');
    expect((await act(call, approval)).body.result).toMatchObject({ outcome: 'promoted', size: 2 });
    expect((await call('trends', { cohorts: [cohort] })).body).toEqual([[cohort, [50, 2]]]);
    const { download } = (await act(call, { kind: 'download', cohort, forSpreadsheet: false })).body;
    expect((await (await fetch(url + download)).text()).trim().split('\n').sort()).toEqual(ids(9000, 2));
  });

  // It comes last, as a listener lives for minutes.
  test('the listener refreshes on request, and by then every function has run', async () => {
    upload('beta', [...ids(11, 1500), 'requested']);
    void stack.tick(/next listener/).catch(() => {});
    const isRequested = async () => {
      await stack.cluster.client.publish(
        'cs:requests',
        JSON.stringify({ message_id: 'one', cohort: 'beta' }),
      );
      return cohortsOf('requested');
    };
    await expect.poll(isRequested, { timeout: 120_000, interval: 1000 }).toEqual(['beta']);

    const functions = stack.template.all('Lambda::Function').map(({ ref }) => ref);
    const callers = new Set(Array.from(stack.guard.used, (entry) => entry.split(' ')[0]));
    expect(functions.filter((name) => !callers.has(name))).toEqual([]);
    expect(functions).toHaveLength(readdirSync(join(checkout, 'functions')).length);
  });
});
