import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { followKeys } from '../../lib/keyring/reveal.js';
import { namedKeysSchema } from '../../lib/keyring/schema.js';
import { covers } from '../../lib/keyring/scope.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { routesHandler } from '../../lib/surfaces/lambda/api.js';
import { localHost } from '../../lib/surfaces/local/host.js';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { amplitudeBatch } from '../pushes/support.js';
import { httpApiEvent } from '../reader/support.js';
import { serve } from '../remote/deployment.js';
import { spawnCli } from '../support/cli.js';
import { Site } from '../support/site.js';

const PATIENCE = { timeout: 60_000 };
const key = (name, role, more = {}) => ({ name, role, secret: `env:KEY_${name}`, ...more });
const KEYS = [
  key('shop', 'read', { cohorts: ['growth-*'] }),
  key('all', 'read'),
  key('growth', 'push', { cohorts: ['growth-*'] }),
  key('jobs', 'push', { create: false }),
];
const ENV = Object.fromEntries(
  [...KEYS, { name: 'late' }].map(({ name }) => [`KEY_${name}`, `${name}-secret`]),
);

const server = await startServer();
afterAll(() => server.stop());
afterEach(() => vi.unstubAllEnvs());

test.each([
  ['growth-*', 'growth-', true],
  ['growth-*', 'my-growth-a', false],
  ['growth', 'growth-a', false],
  ['*-eu-*', 'a-eu-b', true],
  ['a*a', 'a', false],
  ['*ab*b', 'ab', false],
  ['a.c', 'abc', false],
  ['(a)?*', '(a)?/b', true],
])('the scope %s covers %s: %s', (pattern, cohort, expected) => {
  expect(covers({ name: 'k', cohorts: [pattern] }, cohort)).toBe(expected);
});

test.each([
  [[key('a', 'read'), key('a', 'push')], 'is configured twice'],
  [[key('a', 'read', { secret: 'hunter2' })], 'not the secret itself'],
  [[key('a', 'read', { cohorts: [] })], 'must not be empty'],
  [[key('a', 'read', { create: false })], 'only for the role push'],
])('the keys %j are refused', (keys, problem) => {
  expect(namedKeysSchema.safeParse(keys).error.message).toContain(problem);
});

test('under run, a role and a scope hold on every route, and an edit takes effect', async () => {
  const site = new Site(server);
  await site.sync('growth-a', ['ann']);
  await site.sync('payroll', ['ann']);
  const cwd = temporaryFolder();
  const configure = (keys) =>
    writeFileSync(
      join(cwd, 'cohort-sync.config.json'),
      JSON.stringify({ prefix: site.prefix, cohorts: [], keys }),
    );
  configure(KEYS);
  const env = { ...ENV, COHORT_SYNC_PUSH_KEYS: 'old-secret, growth-secret' };
  const run = spawnCli(['run', '--port', '0', '--redis', server.url], { cwd, env });
  onTestFinished(() => void run.child.kill('SIGKILL'));
  const [, url] = await run.printed(/Listening on (\S+)/);
  const call = async (name, path, body?, authorization = `Bearer ${name}-secret`) => {
    const method = body ? 'POST' : 'GET';
    const response = await fetch(url + path, {
      method,
      body: JSON.stringify(body),
      headers: { authorization },
    });
    return `${response.status} ${await response.text()}`;
  };
  const lookUp = '/sdk/v2/memberships/User/ann';
  const push = (name, cohort) => call(name, `/v1/cohorts/${cohort}/changes`, { add: ['bob'] });

  expect(await call('all', lookUp)).toBe('200 ["growth-a","payroll"]');
  for (const header of ['Bearer shop-secret', 'Api-Key shop-secret', `Basic ${btoa('any:shop-secret')}`])
    expect(await call('', lookUp, undefined, header)).toBe('200 ["growth-a"]');
  for (const pathOf of [(id) => `/sdk/v1/cohort/${id}`, (id) => `/v1/cohorts/${id}/changes?since=0`]) {
    expect(await call('shop', pathOf('growth-a'))).toMatch(/^200 .*"ann"/);
    for (const cohort of ['payroll', 'unknown'])
      expect(await call('shop', pathOf(cohort))).toMatch(
        `403 The key "shop" does not cover cohort "${cohort}"`,
      );
  }
  expect(await call('growth', lookUp)).toMatch(/^403 .*has the role push/);
  expect(await push('all', 'growth-a')).toMatch(/^403 .*has the role read/);
  expect(await push('nobody', 'growth-a')).toMatch(/^401/);

  expect(await push('growth', 'growth-b')).toMatch(/^202/);
  expect(await push('growth', 'payroll')).toMatch(/^403 .*does not cover cohort/);
  const batch = amplitudeBatch(true, 0, 'm', ['bob'], 'payroll');
  expect(await call('growth', '/v1/webhooks/amplitude', batch)).toMatch(/^403/);
  expect(await push('jobs', 'payrol')).toMatch(/^403 .*payrol.* does not exist/);
  expect((await site.keys()).join()).not.toMatch(/payrol\b|inbox:payroll/);
  expect(await push('jobs', 'payroll')).toMatch(/^202/);
  const client = new CohortClient({ redis: server.url, prefix: site.prefix });
  expect(await client.activity('payroll')).toContainEqual(
    expect.objectContaining({ action: 'apply', by: 'jobs' }),
  );
  expect(await push('old', 'anything')).toMatch(/^202/);

  configure([key('late', 'read'), key('unset', 'read'), key('shop', 'read', { cohorts: ['payroll'] })]);
  await expect.poll(() => call('all', lookUp), PATIENCE).toMatch(/^401/);
  expect(await call('shop', lookUp)).toBe('200 ["payroll"]');
  expect(await call('late', lookUp)).toMatch(/^200/);
  run.child.kill('SIGTERM');
  const { stderr } = await run.result;
  expect(stderr).toContain('The key "unset" cannot be used');
  expect(stderr).not.toContain('-secret');
});

test('on Lambda a scope holds, and a reader that cannot tell names no other cohort to its key', async () => {
  const site = new Site(server);
  await site.sync('growth-a', ['ann']);
  await site.sync('payroll', ['ann']);
  for (const [name, value] of Object.entries({ ...ENV, LIST: JSON.stringify(KEYS) })) vi.stubEnv(name, value);
  const handler = routesHandler(localHost({ location: site.location }), { named: 'env:LIST' });
  const get = async (name, path) => {
    const { statusCode, body } = await handler(
      httpApiEvent(path, { authorization: `Bearer ${name}-secret` }),
    );
    return `${statusCode} ${atob(body)}`;
  };

  expect(await get('shop', '/sdk/v2/memberships/User/ann')).toBe('200 ["growth-a"]');
  expect(await get('shop', '/sdk/v1/cohort/payroll')).toMatch(/^403/);
  expect(await get('all', '/sdk/v2/memberships/user/ann')).toMatch(/^503 There is no group type/);
  expect(await get('shop', '/sdk/v2/memberships/user/ann')).toBe('503 Cohorts cannot be read at the moment');
});

describe('secrets', () => {
  const follow = (keys, onError = () => {}) =>
    followKeys({ unnamed: {}, named: () => keys, roles: ['read', 'operate'], onError });

  test('one that is missing or shared stops the start, unless its role is not served', async () => {
    vi.stubEnv('KEY_a', 'same').stubEnv('KEY_b', 'same');
    await expect(follow([key('c', 'read')])).rejects.toThrow(/key "c" cannot be used.*KEY_c is not set/);
    await expect(follow([key('a', 'read'), key('b', 'read')])).rejects.toThrow('also that of "b"');
    const keyring = await (await follow([key('a', 'operate'), key('c', 'push')]))();
    expect(keyring.admit('Bearer same', 'view')).toMatchObject({ name: 'a', role: 'operate' });
  });

  test('a rotated one is taken up, and an outage keeps the last', async () => {
    let answer = { body: { SecretString: 'first' } };
    const secrets = await serve(() => answer);
    onTestFinished(() => secrets.stop());
    vi.stubEnv('AWS_ENDPOINT_URL', secrets.url).stubEnv('AWS_MAX_ATTEMPTS', '1');
    const keys = await follow([key('a', 'read', { secret: 'secretsmanager:a' })]);
    let aheadMs = 0;
    const now = performance.now.bind(performance);
    using _clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + aheadMs);
    const renewed = async () => {
      const before = await keys();
      aheadMs += 301_000;
      await expect.poll(keys, PATIENCE).not.toBe(before);
      return keys();
    };

    answer = { status: 500, body: { __type: 'InternalServiceError' } };
    expect((await renewed()).admit('Bearer first', 'look-up').name).toBe('a');
    answer = { body: { SecretString: 'second' } };
    const keyring = await renewed();
    expect(keyring.admit('Bearer second', 'look-up').name).toBe('a');
    expect(() => keyring.admit('Bearer first', 'look-up')).toThrow('Invalid key');
  });
});
