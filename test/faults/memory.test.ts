import { afterEach, describe, expect, test } from 'vitest';
import type { LogEntry } from '../../lib/surfaces/local/host.js';
import { type Server, startServer } from '../../scripts/servers/index.js';
import { testedEngines } from '../support/engines.js';
import type { TestExecution } from '../support/execution.js';
import { ids } from '../support/site.js';
import { expectPartWay, expectPromisesKept } from './support/promises.js';
import { A, B, C, COHORT, Scene, versions } from './support/scene.js';
import { infoNumber, shared } from './support/servers.js';
import { at, stepsOf } from './support/steps.js';

async function leaveFree(server: Server, bytes: number): Promise<void> {
  await server.client.config('SET', 'maxmemory', (await infoNumber(server, 'used_memory')) + bytes);
}

function endingOf(refresh: Promise<{ outcome: string }>): Promise<string> {
  return refresh.then(
    ({ outcome }) => outcome,
    ({ message }) => message,
  );
}

/** Lowers the limit until the server has evicted something, and lifts it again. */
async function evictSome(server: Server, policy: string): Promise<void> {
  await server.client.config('SET', 'maxmemory-policy', policy, 'maxmemory-samples', 64);
  while ((await infoNumber(server, 'evicted_keys')) === 0) await leaveFree(server, -5000);
  await server.client.config('SET', 'maxmemory', 0);
}

describe.each(testedEngines)('on %s', (engine) => {
  describe('eviction', () => {
    const [large] = versions(4000);

    test('of index keys alone is noticed, warned of and rebuilt from an unchanged source', async () => {
      const policy = 'allkeys-lfu';
      await using server = await startServer({
        engine,
        args: ['--maxmemory-policy', policy, '--lfu-log-factor', '0'],
      });
      await using scene = await Scene.on(server, large);
      const ownKeys = (await scene.keys()).filter((key) => !key.includes(':m:'));
      for (let use = 0; use < 20; use++) await server.client.touch(...ownKeys);
      await evictSome(server, policy);
      expect(await server.client.exists(ownKeys)).toBe(ownKeys.length);
      const log: LogEntry[] = [];

      const result = await scene.refresh(large).run({ onLog: (entry) => log.push(entry) });

      expect(result).toMatchObject({ rebuilt: true, added: await infoNumber(server, 'evicted_keys') });
      expect(log).toContainEqual(
        expect.objectContaining({ level: 'warn', message: expect.stringContaining(policy) }),
      );
      expect(await scene.refresh(large).run()).toMatchObject({ outcome: 'unchanged' });
      await expectPromisesKept(scene, [large], { afterLoss: true });
    });

    test('is still noticed after the policy has been set to noeviction, as the warning asks', async () => {
      await using server = await startServer({ engine });
      await using scene = await Scene.on(server, A);
      await server.client.call('EVAL', "for n = 1, 200000 do redis.call('SET', n, '') end", 0);
      await evictSome(server, 'allkeys-random');
      await server.client.config('SET', 'maxmemory-policy', 'noeviction');

      expect(await scene.refresh(A, { settings: { lease: 5 } }).run()).toMatchObject({ rebuilt: true });

      await scene.gc({ deep: true });
      await expectPromisesKept(scene, [A], { afterLoss: true });
    });

    test('of any keys in mid-move is rebuilt', async () => {
      await using server = await startServer({ engine });
      await using scene = await Scene.on(server, large);
      const next = large.slice(500);
      const evict = at('after', 'Diff', () => evictSome(server, 'allkeys-random'));

      // The record may be among the keys, and then its lease is waited out.
      expect(await scene.refresh(next, { settings: { lease: 5 } }).run(evict)).toMatchObject({
        rebuilt: true,
      });

      await scene.gc({ deep: true });
      await expectPromisesKept(scene, [large, next], { afterLoss: true });
    });

    test('of staged buckets has the source read again, with no rebuild', async () => {
      await using server = await startServer({ engine });
      await using scene = await Scene.on(server, A);
      const refresh = scene.refresh(B);

      await refresh.run(at('before', 'Commit', () => evictSome(server, 'volatile-ttl')));

      expect(stepsOf(refresh).filter((step) => step === 'Ingest' || step === 'Snapshot')).toEqual([
        'Ingest',
        'Ingest',
      ]);
      await expectPromisesKept(scene, [A, B]);
    });
  });

  describe('maxmemory', () => {
    const server = shared(() => startServer({ engine }));
    const setLimit = (bytes: number) => server().client.config('SET', 'maxmemory', bytes);
    const OUT_OF_MEMORY = { name: 'RedisOutOfMemory' };
    afterEach(() => setLimit(0));

    test.each([
      ["the new version's ids", ids(0, 8000).map((id) => id.padEnd(1000, '.'))],
      ['about [\\d,]+ new index keys', ids(0, 80_000)],
    ])('refuses a refresh with no room for %s, and gives the figures', async (purpose, members) => {
      await using scene = await Scene.on(server(), A);
      await leaveFree(server(), 4_000_000);

      await expect(scene.refresh(members, { force: true }).run()).rejects.toMatchObject({
        ...OUT_OF_MEMORY,
        message: expect.stringMatching(
          `has [\\d.]+ \\w+ of memory free, and needs at least [\\d.]+ \\w+ for ${purpose}`,
        ),
      });

      await expectPromisesKept(scene, [A]);
    });

    test("counts a key as this engine's layout does", async () => {
      await using scene = await Scene.on(server(), A);
      // Between what 20,000 keys take on Valkey and on Redis 7.0.
      await leaveFree(server(), 3_800_000);

      const ending = await endingOf(scene.refresh(ids(0, 20_000), { force: true }).run());

      expect(ending).toMatch(engine === 'valkey' ? 'promoted' : 'new index keys. The index was not changed.');
    });

    test('counts a further membership so too', async () => {
      await using scene = await Scene.on(server(), ids(0, 40_000));
      // Room for the version and a packed element each, but not for an entry in a hash table.
      await leaveFree(server(), 2_000_000);

      const ending = await endingOf(scene.sync('audience-001', ids(0, 40_000)));

      expect(ending).toMatch(
        engine === 'valkey' ? 'promoted' : 'further memberships. The index was not changed.',
      );
    });

    test('that is reached before Ingest leaves nothing behind', async () => {
      await using scene = await Scene.on(server(), A);

      const refresh = scene.refresh(B).run(at('before', 'Ingest', () => setLimit(1)));

      await expect(refresh).rejects.toMatchObject(OUT_OF_MEMORY);
      await expectPromisesKept(scene, [A]);
    });

    test.each([
      ['a redrive', (_scene: Scene, failed: TestExecution) => failed, B],
      ['a rollback', (scene: Scene) => scene.request({ action: 'rollback' }), A],
      ['another version', (scene: Scene) => scene.refresh(C), C],
    ])(
      'that is reached midway leaves the live version whole, and %s goes on from there',
      async (_how, next, goal) => {
        await using scene = await Scene.on(server(), A);
        const refresh = scene.refresh(B);

        await expect(refresh.run(at('after', 'Diff', () => setLimit(1)))).rejects.toMatchObject(
          OUT_OF_MEMORY,
        );

        await expectPartWay(scene, [A, B]);
        expect(await scene.status(COHORT)).toMatchObject({ state: 'failed', lastError: OUT_OF_MEMORY });
        await setLimit(0);
        await next(scene, refresh).run();
        await expectPromisesKept(scene, [A, B, goal]);
      },
    );

    test('does not stop GC or a delete, which free memory', async () => {
      await using scene = await Scene.on(server(), A, B);
      await setLimit(1);

      expect((await scene.gc({ deep: true, settings: { keepPrevious: 0 } })).keys).toBeGreaterThan(0);
      await scene.request({ action: 'delete' }).run();

      await expectPromisesKept(scene, [A, B, []]);
    });
  });
});
