// A reader gives an error wherever the index would say "no" without knowing.
import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster, Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { accessString } from '../../lib/contract/access.js';
import { noteDamage } from '../../lib/core/damage.js';
import { DELETED } from '../../lib/core/group-type.js';
import { newRecord } from '../../lib/core/record.js';
import { CohortHook, CohortReader } from '../../lib/index.js';
import { Keyring, unnamedKeysIn } from '../../lib/keyring/keyring.js';
import { updateRecord } from '../../lib/store/record-store.js';
import { registration } from '../../lib/store/registry.js';
import { CohortClient } from '../../lib/surfaces/client/index.js';
import { readStoreOn } from '../../lib/surfaces/reader/read-store.js';
import { createRoutes } from '../../lib/surfaces/reader/routes.js';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { COHORT, ProxySite } from '../amplitude/support.js';
import { crash } from '../support/execution.js';
import { ids, Site } from '../support/site.js';
import { BASIC, DEPLOYMENT, KEYS } from './support.js';

const MEMBERS = ids(0, 30);
const WITHIN_TWO_SECONDS = { timeout: 2000, interval: 50 };
const QUICK = { settings: { lease: 2 } };

let server;
let cluster;
beforeAll(async () => {
  [server, cluster] = await Promise.all([startServer(), startCluster()]);
});
afterAll(() => Promise.all([server.stop(), cluster.stop()]));

/** A client that has only the documented rights of a reader. */
async function clientOf(site, rule = accessString('read', site.prefix)) {
  for (const { client } of await site.primaries())
    await client.acl('SETUSER', site.prefix, 'reset', '>secret', ...rule.split(' '));
  const login = { username: site.prefix, password: 'secret' };
  const { nodes, port } = site.redis;
  const client = nodes
    ? new Cluster([{ host: '127.0.0.1', port: nodes[0].port }], { redisOptions: login })
    : new Redis(port, '127.0.0.1', login);
  onTestFinished(() => client.disconnect());
  await client.ping();
  return client;
}

const readerOf = async (site, options = {}) =>
  new CohortReader(await clientOf(site), { prefix: site.prefix, ...options });

/** The answer, or the message of a `CannotTell`. */
const outcomeOf = (answer) =>
  answer.catch((error) => (error.name === 'CannotTell' ? error.message : Promise.reject(error)));

/** Removes the keys of this prefix alone, so that tests can share a server. */
async function wipe(site, shard = site.redis, start = '') {
  const keys = await shard.client.keys(`${site.prefix}:${start}*`);
  await Promise.all(keys.map((key) => shard.client.unlink(key)));
}

async function dropDirectory(site) {
  for (const shard of await site.primaries()) await wipe(site, shard, 'directory:');
}

async function idsOn(site, shard) {
  const keys = await shard.client.keys(`${site.prefix}:m:User:*`);
  return keys.map((key) => key.split(':').at(-1));
}

/** As a restore does, before it loads any members. */
function bringBack(site, cohort, groupType, change) {
  return site.withStore(async (store) => {
    await updateRecord(store, cohort, change, async () => newRecord(cohort, groupType));
    await store.redis.call(registration(store, cohort));
  });
}
const asLost = (record) => void (record.lost = true);
const asDeleted = (record, now) => void (record.paused = { reason: DELETED, at: now });

/** Stops a sync once its members are in the index, short of the promotion. */
async function syncPartWay(site, cohort, request = {}) {
  const execution = site.execution({ cohort, source: site.source(MEMBERS), ...request });
  await expect(execution.run(crash('before', 'Promote'))).rejects.toThrow('Crashed');
  return execution;
}

describe.each([
  ['with the directory', async () => {}],
  ['on data of an earlier release', dropDirectory],
])('%s', (_name, age) => {
  let site;
  beforeAll(async () => {
    site = new Site(server);
    await site.sync('beta', MEMBERS);
    await site.sync('opt-out', ['ann@example.com'], { groupType: 'Email' });
    await site.sync('gone', MEMBERS);
    await site.run({ cohort: 'gone', action: 'delete' });
    await syncPartWay(site, 'new');
    await syncPartWay(site, 'firms', { groupType: 'Org' });
    await age(site);
  });

  test.each([
    ['isMember', ['beta', 'user-1'], true],
    ['isMember', ['beta', 'nobody'], false],
    ['isMember', ['gone', 'user-1'], false],
    ['isMember', ['btea', 'user-1'], expect.stringContaining('no cohort "btea"')],
    ['isMember', ['new', 'nobody'], expect.stringContaining('"new" is not yet loaded')],
    ['isMember', ['opt-out', 'ann@example.com', 'email'], expect.stringContaining('Did you mean "Email"')],
    ['cohortsOf', ['nobody'], []],
    ['cohortsOf', ['ann@example.com', 'email'], expect.stringContaining('Did you mean "Email"')],
    ['cohortsOf', ['user-1', 'Device'], []],
    ['cohortsOf', ['nobody', 'Org'], expect.stringContaining('"firms" is not yet loaded')],
    ['cohortsOfMany', [['user-1'], 'user'], expect.stringContaining('Did you mean "User"')],
  ])('%s of %j', async (method, args, expected) => {
    const outcome = await outcomeOf((await readerOf(site))[method](...args));
    expect(outcome).toEqual(expected);
  });

  test('a busy reader adds one command a second, and a misspelt cohort only a few more', async () => {
    const client = await clientOf(site);
    const sent = [];
    const counting = { sendCommand: (command) => (sent.push(command), client.sendCommand(command)) };
    const reader = new CohortReader(counting, { prefix: site.prefix });
    await reader.cohortsOf('user-1');
    sent.length = 0;

    const startedAt = performance.now();
    const added = () => sent.filter(({ args }) => !String(args[0]).includes(':m:'));
    while (added().length === 0) await sleep(5, await reader.isMember('beta', 'user-1'));
    expect(added()).toHaveLength(1);
    expect(performance.now() - startedAt).toBeGreaterThan(500);

    sent.length = 0;
    for (let turn = 0; turn < 200; turn++) await outcomeOf(reader.isMember('misspelt', 'user-1'));
    const checks = sent.filter(({ args }) => String(args[0]).includes(':directory:'));
    expect(checks.length).toBeGreaterThan(0);
    expect(checks.length).toBeLessThan(10);
  });

  test('a user who may not read what the check needs is given the access rule', async () => {
    const client = await clientOf(site, `on ~${site.prefix}:m:* +@connection +info +smembers +sismember`);

    await expect(new CohortReader(client, { prefix: site.prefix }).cohortsOf('user-1')).rejects.toMatchObject(
      {
        name: 'RedisRefused',
        message: expect.stringContaining(accessString('read', site.prefix)),
      },
    );
  });

  test('a wiped shard gives errors until it is repaired, and the others keep their answers', async () => {
    const site = new Site(cluster);
    await site.sync('beta', MEMBERS);
    await age(site);
    const shards = await site.primaries();
    const holdsRecord = await Promise.all(shards.map(({ client }) => client.keys(`${site.prefix}:cohort:*`)));
    const wiped = shards.find((_, at) => holdsRecord[at].length === 0);
    const hit = await idsOn(site, wiped);
    const reader = await readerOf(site);
    const failing = async () => {
      const outcomes = await Promise.all(MEMBERS.map((id) => outcomeOf(reader.isMember('beta', id))));
      return MEMBERS.filter((_, at) => typeof outcomes[at] === 'string').sort();
    };
    expect(await failing()).toEqual([]);

    await wipe(site, wiped);

    await expect.poll(failing, WITHIN_TWO_SECONDS).toEqual(hit.sort());
    await site.sync('beta', MEMBERS);
    await expect.poll(failing, WITHIN_TWO_SECONDS).toEqual([]);
    expect([...(await reader.cohortsOfMany(MEMBERS)).values()]).toEqual(MEMBERS.map(() => ['beta']));
  });
});

test('a check that is due is sent with the look-up, before either is answered', async () => {
  const site = new Site(server);
  await site.sync('beta', MEMBERS);
  const client = await clientOf(site);
  const events = [];
  const sendCommand = (command) => {
    events.push('sent');
    return client.sendCommand(command).finally(() => events.push('answered'));
  };
  const reader = new CohortReader({ sendCommand }, { prefix: site.prefix, hashKey: '' });

  while (events.filter((event) => event === 'sent').length < 2) await reader.cohortsOf('user-1');

  expect(events).toEqual(['sent', 'sent', 'answered', 'answered']);
});

test('a cohort answers as soon as its first sync has ended', async () => {
  const site = new Site(server);
  const reader = await readerOf(site);
  expect(await outcomeOf(reader.cohortsOf('user-1'))).toContain(`under the prefix "${site.prefix}"`);

  await site.sync('beta', MEMBERS);
  expect(await reader.isMember('beta', 'user-1')).toBe(true);
  await site.sync('more', MEMBERS);
  expect(await reader.isMember('more', 'user-1')).toBe(true);
  for (const cohort of ['beta', 'more']) await site.run({ cohort, action: 'delete' });
  expect(await (await readerOf(site)).cohortsOf('user-1')).toEqual([]);
});

test('a new reader keeps the other shards when the one with the registry is wiped', async () => {
  const site = new Site(cluster);
  await site.sync('beta', MEMBERS);
  const shards = await site.primaries();
  const lists = await Promise.all(shards.map(({ client }) => client.keys(`${site.prefix}:cohorts`)));
  const wiped = shards.find((_, at) => lists[at].length > 0);
  const hit = await idsOn(site, wiped);

  await wipe(site, wiped);

  const reader = await readerOf(site);
  const error = expect.any(String);
  for (const id of MEMBERS)
    expect(await outcomeOf(reader.cohortsOf(id))).toEqual(hit.includes(id) ? error : ['beta']);
});

test('a shard that has gone back is doubted for every cohort once a writer notices, until each is rebuilt', async () => {
  const site = new Site(cluster);
  // Their records are on other shards than the one that goes back.
  const [shard] = await site.primaries();
  const cohorts = [];
  for (let at = 0; cohorts.length < 2; at++) {
    const isElsewhere = await shard.client.exists(`${site.prefix}:cohort:c${at}`).catch(() => true);
    if (isElsewhere) cohorts.push(`c${at}`);
  }
  const [first, second] = cohorts;
  for (const cohort of cohorts) await site.sync(cohort, MEMBERS);
  const [hit] = await idsOn(site, shard);
  const spared = (await idsOn(site, (await site.primaries())[1]))[0];
  for (const key of await shard.client.keys(`${site.prefix}:marker:*:generation:*`))
    await shard.client.set(key, 1);
  const ask = async (cohort, id) => outcomeOf((await readerOf(site)).isMember(cohort, id));

  const rebuild = await syncPartWay(site, first);

  expect(await ask(first, hit)).toContain(`lost members of cohort "${first}"`);
  expect([await ask(first, spared), await ask(second, spared)]).toEqual([true, true]);
  await rebuild.run();
  expect(await ask(first, hit)).toBe(true);
  expect(await ask(second, hit)).toContain(`lost members of cohort "${second}"`);
});

test('damage from a loss that no shard shows is doubted everywhere, and other damage is not', async () => {
  const site = new Site(server);
  for (const cohort of ['evicted', 'incomplete']) await site.sync(cohort, MEMBERS);
  await site.withStore(async (store) => {
    await updateRecord(store, 'evicted', (record) => noteDamage(record, 'keys-evicted'));
    await updateRecord(store, 'incomplete', (record) => noteDamage(record, 'version-incomplete'));
  });

  const reader = await readerOf(site);

  expect(await outcomeOf(reader.isMember('evicted', 'user-1'))).toContain('lost members');
  expect(await reader.isMember('incomplete', 'user-1')).toBe(true);
});

test('no step of a restore gives a wrong answer, and a cohort that stays lost is named', async () => {
  const site = new Site(server);
  const ask = async () => {
    const reader = await readerOf(site);
    return Promise.all([
      outcomeOf(reader.isMember('beta', 'user-1')),
      outcomeOf(reader.cohortsOf('user-1')),
      outcomeOf(reader.cohortsOf('user-1', 'Org')),
    ]);
  };
  const error = expect.any(String);

  for (const [cohort, groupType, change] of [
    ['gone', 'User', asDeleted],
    ['firms', 'Org', asLost],
    ['beta', 'User', asLost],
    ['unkept', 'User', asLost],
  ]) {
    await bringBack(site, cohort, groupType, change);
    expect(await ask()).toEqual([error, error, error]);
  }
  await site.sync('firms', MEMBERS, { groupType: 'Org' });
  const loading = await syncPartWay(site, 'beta');
  expect(await ask()).toEqual([error, error, ['firms']]);
  await loading.run();
  expect(await ask()).toEqual([
    true,
    expect.stringMatching(/cohort "unkept".*sync it, or delete it/),
    ['firms'],
  ]);
  await site.run({ cohort: 'unkept', action: 'delete', ...QUICK });
  expect(await ask()).toEqual([true, ['beta'], ['firms']]);
});

test('after a flush, a reader waits for the first load of each cohort that it knew', async () => {
  const site = new Site(server);
  for (const cohort of ['alpha', 'beta']) await site.sync(cohort, MEMBERS);
  const reader = await readerOf(site);
  const ask = () => outcomeOf(reader.cohortsOf('nobody'));
  expect(await ask()).toEqual([]);

  await wipe(site);

  await expect.poll(ask, WITHIN_TWO_SECONDS).toContain('"alpha", "beta"');
  const loading = await syncPartWay(site, 'beta');
  expect(await outcomeOf((await readerOf(site)).cohortsOf('nobody'))).toContain('not yet loaded');
  await site.sync('alpha', MEMBERS);
  await expect.poll(ask, WITHIN_TWO_SECONDS).toContain('cohort "beta"');
  await loading.run();
  await expect.poll(ask, WITHIN_TWO_SECONDS).toEqual([]);
});

test.each([
  ['a sync', (site) => site.sync('beta', MEMBERS)],
  ['GC', (site) => site.gc()],
])('%s makes up for a writer that died before it told readers', async (_name, mend) => {
  const site = new Site(server);
  await site.sync('beta', MEMBERS);
  const [key] = await site.keys('directory:');
  const entry = (await server.client.smembers(key)).find((member) => member.includes('beta'));
  await server.client.multi().srem(key, entry).sadd(key, entry.replace('ready', 'unloaded')).exec();

  await mend(site);

  expect(await (await readerOf(site)).isMember('beta', 'user-1')).toBe(true);
});

test('the hook does not go on using an answer from just after a flush', async () => {
  const site = new Site(server);
  await site.sync('beta', MEMBERS);
  const hook = new CohortHook(await readerOf(site), { timeoutMs: 5000, cacheMs: 60_000 });
  onTestFinished(() => hook.close());
  const ask = (targetingKey) => outcomeOf(hook.before({ context: { targetingKey }, logger: console }));
  await ask('user-0');
  const channel = `${site.prefix}:promotions`;
  await expect.poll(() => server.client.pubsub('NUMSUB', channel)).toEqual([channel, 1]);

  await wipe(site);

  await expect.poll(() => ask('user-1'), WITHIN_TWO_SECONDS).toContain('lost members');
});

test('the routes and the client say why they cannot tell', async () => {
  const site = new Site(server);
  const store = readStoreOn(await clientOf(site), { prefix: site.prefix });
  const client = new CohortClient({ redis: server.url, prefix: site.prefix });
  const get = async (path, headers) => {
    const options = {
      store: async () => store,
      keys: () => new Keyring(unnamedKeysIn(KEYS)),
      pathOf: () => path,
      onError() {},
    };
    const response = await createRoutes(options).request(path, { headers }, {});
    return `${response.status} ${await response.text()}`;
  };

  expect(await get('/sdk/v2/memberships/User/user-1', DEPLOYMENT)).toMatch(/^503 No cohort has been synced/);
  expect(await get('/sdk/v1/cohort/beta', BASIC)).toMatch(/^503 No cohort has been synced/);
  expect(await get('/health')).toBe('200 OK');
  await expect(client.memberships('user-1')).rejects.toMatchObject({ name: 'CannotTell' });

  await site.sync('beta', MEMBERS);
  expect(await get('/sdk/v2/memberships/user/user-1', DEPLOYMENT)).toMatch(/^503 .*Did you mean "User"/);
  expect(await get('/sdk/v2/memberships/Device/user-1', DEPLOYMENT)).toBe('200 []');
  expect(await get('/sdk/v1/cohort/unknown', BASIC)).toMatch(/^404/);

  await bringBack(site, 'beta', 'User', asLost);
  expect(await get('/sdk/v1/cohort/beta', BASIC)).toMatch(/^503 Redis has lost members/);
  await expect(client.memberships('user-1')).rejects.toThrow('lost members of cohort "beta"');
});

test('a cohort that the proxy owns is answered, also while it is taken over and after it is handed back', async () => {
  const site = new ProxySite(server);
  const ask = (cohort) => {
    const reader = new CohortReader(server.client, {
      prefix: site.prefix,
      amplitude: { project: site.project },
    });
    return Promise.all([outcomeOf(reader.isMember(cohort, 'user-1')), outcomeOf(reader.cohortsOf('user-1'))]);
  };
  const owned = [true, [COHORT]];
  expect(await ask(COHORT)).toEqual(Array(2).fill(expect.stringContaining('The proxy has no cohort')));

  await site.load(MEMBERS);
  expect(await ask(COHORT)).toEqual(owned);
  expect(await ask('misspelt')).toEqual([expect.stringContaining('no cohort "misspelt"'), [COHORT]]);
  const around = async (call) => {
    expect(await ask(COHORT)).toEqual(owned);
    return call.invoke();
  };
  await site.execution({ cohort: COHORT, action: 'adopt' }).run({ around });
  expect(await outcomeOf((await readerOf(site)).isMember(COHORT, 'user-1'))).toContain(
    "in the proxy's index",
  );
  await site.execution({ cohort: COHORT, action: 'release' }).run({ around });
  expect(await ask(COHORT)).toEqual(owned);
});
