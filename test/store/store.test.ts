import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { canRepair } from '../../lib/core/preconditions.js';
import { command } from '../../lib/redis/commands.js';
import { parseRedisUrl } from '../../lib/redis/endpoint.js';
import { slotOf } from '../../lib/redis/slots.js';
import { Keys } from '../../lib/store/keys.js';
import { firstRecord } from '../../lib/store/losses.js';
import { updateRecord } from '../../lib/store/record-store.js';
import { type Server, startServer } from '../../scripts/servers/index.js';
import { ids, Site, sorted } from '../support/site.js';

let server: Server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

describe('a Redis URL', () => {
  test('gives its parts, decoded', () => {
    expect(parseRedisUrl('rediss://ann:p%40ss@[::1]:7000/2')).toEqual({
      host: '::1',
      port: 7000,
      tls: true,
      username: 'ann',
      password: 'p@ss',
      db: 2,
    });
    expect(parseRedisUrl('redis://cache')).toMatchObject({ host: 'cache', port: 6379, tls: false, db: 0 });
  });

  test.each([
    'cache:6379',
    'http://:hunter2@cache',
    'redis://:hunter2#@cache',
    'redis://:hunter2%@cache',
    'redis://cache/x',
  ])('%s is refused without being repeated', (url) => {
    expect(() => parseRedisUrl(url)).toThrow(/^The Redis URL is not valid(?!.*hunter2)/);
  });
});

describe('keys', () => {
  const keys = new Keys('cs');

  test('markers are 256 slots apart, whatever the cohort is called', () => {
    expect(keys.markers('{a}').map(({ address }) => slotOf(address))).toEqual(
      Array.from({ length: 64 }, (_, index) => 128 + 256 * index),
    );
  });

  test("a cohort's buckets spread over the slots, even if its name looks like a hash tag", () => {
    const slots = Array.from({ length: 256 }, (_, bucket) =>
      slotOf(keys.bucket({ cohort: '{a}', version: 'v' }, bucket)),
    );
    expect(new Set(slots).size).toBeGreaterThan(240);
  });
});

describe('the record', () => {
  test('loses no change among concurrent writers', async () => {
    const site = new Site(server);
    await site.sync('a', ['x']);
    const marks = ids(0, 30);

    await Promise.all(
      marks.map((mark) =>
        site.withStore((store) =>
          updateRecord(store, 'a', (record) => record.rejected.push({ digest: mark })),
        ),
      ),
    );

    expect(sorted((await site.record('a'))!.rejected.map(({ digest }) => digest))).toEqual(sorted(marks));
  });

  test('that a first sync makes just after another request found none is not taken for lost', async () => {
    const site = new Site(server);
    const job = { cohort: 'a', action: 'repair', settings: { lease: 2 } };

    const { record } = await site.withStore((store) =>
      updateRecord(
        store,
        'a',
        (current) => canRepair(current, job),
        async (now) => {
          await site.sync('a', ['x']);
          return firstRecord(store, job, now);
        },
      ),
    );

    expect(record.damage).toBeUndefined();
    expect(await site.status('a')).toMatchObject({ state: 'live', size: 1 });
  });

  test('in a newer format is refused by name, and left as it is', async () => {
    const site = new Site(server);
    await site.sync('a', ['x']);
    await server.client.hset(`${site.prefix}:cohort:a`, 'format', 4);
    const keys = await site.keys();

    await expect(site.sync('a', ['y'])).rejects.toMatchObject({
      name: 'FormatTooNew',
      message: expect.stringContaining('format 4'),
    });
    expect((await site.gc({ deep: true })).problems).toEqual([expect.stringContaining('format 4')]);
    expect(await site.keys()).toEqual(keys);
  });
});

describe('a connection', () => {
  test('fails on an error in the middle of a pipeline of index writes', async () => {
    const site = new Site(server);
    await server.client.set(`${site.prefix}:m:User:user-700`, 'not a set');

    await expect(site.sync('a', ids(0, 5000))).rejects.toMatchObject({
      name: 'RedisRefused',
      message: expect.stringContaining('WRONGTYPE'),
    });
    expect(await site.status('a')).toMatchObject({ state: 'failed', size: 0 });
  });

  test('sends nothing past its deadline, even before its timer has fired', async () => {
    const site = new Site(server);
    const key = `${site.prefix}:late`;

    const late = site.withStore(({ redis }) => {
      redis.setDeadline(performance.now());
      return redis.call(command('set', key, 1));
    });

    await expect(late).rejects.toMatchObject({ name: 'RedisUnavailable' });
    expect(await server.client.exists(key)).toBe(0);
  });

  test('does not reconnect', async () => {
    const site = new Site(server);
    const afterKill = site.withStore(async ({ redis }) => {
      await server.client.client('KILL', 'TYPE', 'normal');
      await redis.call(command('get', 'x')).catch(() => {});
      return redis.call(command('get', 'x'));
    });

    await expect(afterKill).rejects.toMatchObject({ name: 'RedisUnavailable' });
  });
});

test('no command grows with the cohort', async () => {
  const [small, large] = [await commandsFor(20), await commandsFor(20_000)];

  expect([...large.names].filter((name) => /^(sdiff|sinter|sunion|keys|smembers)/.test(name))).toEqual([]);
  expect(large.names).toContain('sscan');
  expect(large.mostArguments).toBe(small.mostArguments);
  // The longest is the record, whose manifests stop growing once every bucket has an id.
  expect(large.longestArgument).toBeLessThan(32_000);
});

/** What the server sees of the whole life of a cohort of this size. */
async function commandsFor(size: number) {
  const site = new Site(server);
  const monitor = await server.client.monitor();
  const seen = { names: new Set<string>(), mostArguments: 0, longestArgument: 0 };
  const ended = new Promise<void>((resolve) => {
    monitor.on('monitor', (_time, args: string[]) => {
      if (args[0] === 'echo') resolve();
      seen.names.add(args[0]!.toLowerCase());
      seen.mostArguments = Math.max(seen.mostArguments, args.length);
      seen.longestArgument = Math.max(seen.longestArgument, ...args.map(({ length }) => length));
    });
  });

  await site.sync('a', ids(0, size));
  await site.sync('a', ids(size / 10, size));
  await site.run({ cohort: 'a', action: 'delete' });
  await server.client.echo('end');
  await ended;
  monitor.disconnect();
  return seen;
}
