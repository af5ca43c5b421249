// Each test replays the race that one rule of the protocol is there for. Rules 1 and 2, and the WAIT
// of rule 7, are about replicas, and are in failover.test.ts.
import { describe, expect, test, vi } from 'vitest';
import { setPaused } from '../../lib/pausing/pause.js';
import { runGc } from '../../lib/surfaces/local/run-gc.js';
import { startServer } from '../../scripts/servers/index.js';
import { answer, serve } from '../sources/support.js';
import { TestExecution } from '../support/execution.js';
import { expectPromisesKept } from './support/promises.js';
import { Relay, strandWorker } from './support/relay.js';
import { A, B, C, COHORT, D, Scene } from './support/scene.js';
import { shared } from './support/servers.js';
import { at, atFirst, crashed, stepsOf, untilWaiting, type Waiter } from './support/steps.js';

const server = shared(startServer);
const ROLLBACK = { action: 'rollback' } as const;
const DELETE = { action: 'delete' } as const;
const AUTOMATIC = { automatic: true } as const;

describe('rule 3: only staged versions have a TTL', () => {
  test('a leftover Promote cannot expire the version that a rollback has made live', async () => {
    await using scene = await Scene.on(server(), A);
    await using relay = await Relay.to(scene);
    const flipped = relay.hold(/hdel\r\n.*\r\n\w+:queue/i);
    const refresh = scene
      .refresh(B)
      .run(atFirst('Promote', ({ invoke }) => invoke({ location: relay.location })));
    const release = await flipped;

    expect(await scene.request(ROLLBACK).run()).toMatchObject({ outcome: 'promoted' });
    release();
    await refresh;

    await expectPromisesKept(scene, [A, B, A]);
  });
});

describe('rule 4: a version is doomed in the record before it is unlinked', () => {
  async function rollBackBesideGc(scene: Scene, holdGcAt: RegExp): Promise<unknown> {
    await using relay = await Relay.to(scene);
    const held = relay.hold(holdGcAt);
    const gc = runGc({ settings: { keepPrevious: 0 } }, { location: relay.location });
    const release = await held;
    const [rollback] = await Promise.allSettled([scene.request(ROLLBACK).run()]);
    release();
    await gc;
    return rollback;
  }

  test('a rollback that comes before the doom keeps its version', async () => {
    await using scene = await Scene.on(server(), A, B);
    expect(await rollBackBesideGc(scene, /'HSET'|\nunlink\r/)).toMatchObject({ status: 'fulfilled' });
    await expectPromisesKept(scene, [A, B, A]);
  });

  test('a rollback that comes just before the unlinking is refused', async () => {
    await using scene = await Scene.on(server(), A, B);
    expect(await rollBackBesideGc(scene, /\nunlink\r/)).toMatchObject({ reason: { name: 'WrongState' } });
    await expectPromisesKept(scene, [A, B]);
  });
});

describe('rule 5: an older request ends as superseded', () => {
  test.each([
    ['sync', (scene: Scene) => scene.refresh(B)],
    ['delete', (scene: Scene) => scene.request(DELETE)],
  ])('a redriven %s does not undo a newer sync, even an automatic one', async (_action, request) => {
    await using scene = await Scene.on(server(), A);
    const old = await crashed(request(scene), 'before', 'Plan');
    await scene.refresh(C, AUTOMATIC).run();

    expect(await old.run()).toMatchObject({ outcome: 'superseded' });

    await expectPromisesKept(scene, [A, C]);
  });

  test('a retried rollback does not toggle', async () => {
    await using scene = await Scene.on(server(), A, B);
    const rollback = await crashed(scene.request(ROLLBACK), 'after', 'Promote');

    expect(await rollback.run()).toMatchObject({ outcome: 'promoted' });

    await expectPromisesKept(scene, [A, B, A]);
  });
});

describe('rule 6: a reversed move is a new move', () => {
  test('a redriven Promote does not flip a move that two rollbacks have partly reversed', async () => {
    await using scene = await Scene.on(server(), A);
    const refresh = await crashed(scene.refresh(B), 'before', 'Promote');
    const settings = { partitions: 4 };
    let rollback = refresh;
    for (let attempt = 0; attempt < 2; attempt++) {
      await scene.lapse();
      rollback = await crashed(scene.request({ ...ROLLBACK, settings }), 'after', 'Diff');
    }

    expect(await refresh.run()).toMatchObject({ outcome: 'superseded' });
    expect((await scene.state()).move).toBeDefined();
    await rollback.run();

    await expectPromisesKept(scene, [A, B, A]);
  });
});

describe('rule 7: Commit counts the buckets after their TTLs are gone', () => {
  test('a bucket that expires just before its PERSIST is read again, and no move starts without it', async () => {
    await using scene = await Scene.on(server(), A);
    await using relay = await Relay.to(scene);
    const held = relay.hold(/\npersist\r/);
    const refresh = scene.refresh(B);
    const result = refresh.run({ location: relay.location });
    const release = await held;

    const [bucket] = await scene.bucketsOf((await scene.state()).staged);
    await server().client.pexpireat(bucket!, 1);
    release();

    await result;
    expect(stepsOf(refresh).slice(0, 6)).toEqual(['Plan', 'Ingest', 'Commit', 'Plan', 'Ingest', 'Commit']);
    await expectPromisesKept(scene, [A, B]);
  });
});

describe('rule 8: damage forces a rebuild', () => {
  async function loseBucket(scene: Scene, version: string | undefined): Promise<void> {
    await server().client.del((await scene.bucketsOf(version)).at(-1)!);
  }

  test('of the live version, even when the source says that it is not modified', async () => {
    await using scene = await Scene.on(server());
    const { url, requests } = await serve((response, { headers }) =>
      headers['if-none-match']
        ? response.writeHead(304).end()
        : response.setHeader('etag', '"1"').end(A.join('\n')),
    );
    const source = { location: `${url}/ids.txt` };
    await scene.request({ source }).run();
    expect(await scene.request({ source }).run()).toMatchObject({ outcome: 'unchanged' });
    expect(requests.at(-1)!.headers).toHaveProperty('if-none-match');

    await loseBucket(scene, (await scene.state()).live);

    expect(await scene.request({ source }).run()).toMatchObject({ outcome: 'promoted', rebuilt: true });
    await expectPromisesKept(scene, [A]);
  });

  test.each(['from', 'to'] as const)(
    'of the `%s` end of a move, which GC does not restart again',
    async (end) => {
      await using scene = await Scene.on(server(), A);
      await crashed(scene.refresh(B), 'after', 'Diff');
      await loseBucket(scene, (await scene.state()).move![end]);
      await scene.lapse();

      expect((await scene.gc()).restart).toEqual([COHORT]);
      expect(await scene.request({ action: 'reconcile', ...AUTOMATIC }).run()).toMatchObject({
        outcome: 'superseded',
      });
      await scene.editRecord(({ move }) => {
        move!.idleSince = 0;
      });
      expect((await scene.gc()).restart).toEqual([]);

      expect(await scene.refresh(C).run()).toMatchObject({ outcome: 'promoted', rebuilt: true });
      await expectPromisesKept(scene, [A, B, C]);
    },
  );

  test.each([
    ['the same content', 'Ingest', A],
    ['the same members with a repeat', 'Commit', [...A, A[0]!]],
  ] as const)('that comes after Plan, even when the source has %s', async (_what, step, members) => {
    await using scene = await Scene.on(server(), A);
    const lose = async () =>
      server().client.del(`${scene.prefix}:m:User:${A[0]}`, ...(await scene.keys('marker:')));

    await scene.refresh(members).run(at('before', step, lose));

    await expectPromisesKept(scene, [A], { afterLoss: true });
  });

  test('once: an unfinished rebuild needs nothing of the damaged live version, so GC has it finished', async () => {
    await using scene = await Scene.on(server(), A);
    await loseBucket(scene, (await scene.state()).live);
    await crashed(scene.refresh(B), 'after', 'Diff');
    await scene.lapse();

    expect((await scene.gc()).restart).toEqual([COHORT]);
    const result = await scene.request({ action: 'reconcile', ...AUTOMATIC }).run();

    expect(result).toMatchObject({ earlier: { action: 'sync', size: B.length } });
    await expectPromisesKept(scene, [A, B]);
  });

  test('of a lost record, but only after a writer that it may have listed has had to stop', async () => {
    await using scene = await Scene.on(server(), A);
    await using relay = await Relay.to(scene);
    const finishLeftover = await strandWorker(scene.refresh(B), relay);
    await server().client.del(scene.recordKey);

    const { result } = await untilWaiting(scene.refresh(C));
    await finishLeftover();
    await scene.lapse();

    expect(await result).toMatchObject({ outcome: 'promoted', rebuilt: true });
    await scene.gc({ deep: true });
    await expectPromisesKept(scene, [A, B, C]);
  });
});

describe('rule 9: a new ingest dooms the one before', () => {
  test('however many attempts fail, three versions are kept at most', async () => {
    await using scene = await Scene.on(server(), A, B);

    for (const members of [C, D, C]) {
      const attempt = await crashed(scene.refresh(members), 'after', 'Ingest');
      await crashed(attempt, 'after', 'Ingest');
      expect(await scene.storedVersions(COHORT)).toHaveLength(3);
      await scene.lapse();
    }

    await scene.refresh(D).run();
    await expectPromisesKept(scene, [A, B, D]);
  });
});

describe("rule 10: a cohort's group type cannot change", () => {
  test('until the cohort is deleted, so no id stays under the old type', async () => {
    await using scene = await Scene.on(server(), A);
    const asDevices = { groupType: 'Device' };

    await expect(scene.refresh(B, asDevices).run()).rejects.toMatchObject({ name: 'WrongState' });
    await expectPromisesKept(scene, [A]);

    await scene.request(DELETE).run();
    await scene.refresh(B, asDevices).run();
    await expectPromisesKept(scene, [A, [], B], asDevices);
  });

  test('nor while its first load lies unfinished', async () => {
    await using scene = await Scene.on(server());
    const load = await crashed(scene.refresh(A), 'after', 'Diff');

    await scene.lapse();
    await expect(scene.refresh(B, { groupType: 'Device' }).run()).rejects.toMatchObject({
      name: 'WrongState',
    });

    await scene.refresh(A).run();
    await load.run();
    await expectPromisesKept(scene, [A]);
  });
});

describe('rule 11: requests for a busy cohort wait their turn', () => {
  test('of several triggers the newest is kept, whichever asks first', async () => {
    await using scene = await Scene.on(server());
    const holder = await crashed(scene.refresh(A, AUTOMATIC), 'before', 'Commit');
    const [first, second, newest] = [B, C, D].map((members) => scene.refresh(members, AUTOMATIC));

    const waitingFirst = await untilWaiting(first!);
    const waitingNewest = await untilWaiting(newest!);
    expect(await waitingFirst.result).toMatchObject({ outcome: 'superseded' });
    expect(await second!.run()).toMatchObject({ outcome: 'superseded' });
    await holder.run();

    expect(await waitingNewest.result).toMatchObject({ outcome: 'promoted' });
    await expectPromisesKept(scene, [A, D]);
  });

  test('a latecomer does not pass a waiter that is between two looks', async () => {
    await using scene = await Scene.on(server());
    const holder = await crashed(scene.refresh(A), 'before', 'Commit');
    let latecomer!: Waiter;

    const waiter = await scene.refresh(B).run(
      at('after', 'Plan', async () => {
        await holder.run();
        latecomer = await untilWaiting(scene.refresh(C, AUTOMATIC));
      }),
    );

    expect([waiter, await latecomer.result]).toMatchObject([
      { outcome: 'promoted' },
      { outcome: 'promoted' },
    ]);
    await expectPromisesKept(scene, [A, B, C]);
  });

  test('a tick does not cancel a rollback that is waiting', async () => {
    await using scene = await Scene.on(server(), A);
    const holder = await crashed(scene.refresh(B), 'after', 'Diff');

    const rollback = await untilWaiting(scene.request(ROLLBACK));
    const tick = await untilWaiting(scene.refresh(C, AUTOMATIC));
    expect(await holder.run()).toMatchObject({ outcome: 'superseded' });

    expect(await rollback.result).toMatchObject({ outcome: 'promoted' });
    expect(await tick.result).toMatchObject({ outcome: 'superseded' });
    await expectPromisesKept(scene, [A, B, A]);
  });

  test('a waiter looks less often the longer it has waited', async () => {
    await using scene = await Scene.on(server());
    const holder = await crashed(scene.refresh(A), 'before', 'Commit');
    const verify = { cohort: COHORT, action: 'verify' } as const;
    const local = { location: scene.location };

    const fresh = await untilWaiting(new TestExecution(verify, Date.now(), local));
    const old = await untilWaiting(new TestExecution(verify, Date.now() - 3_600_000, local));

    expect(fresh.seconds).toBeLessThan(5);
    expect(old.seconds).toBe(30);
    await Promise.all([holder.run(), fresh.result, old.result]);
    await expectPromisesKept(scene, [A]);
  });
});

describe('rule 12: what a person took out stays out', () => {
  test.each([
    ['rollback', A],
    ['delete', []],
  ] as const)('the next scheduled run after a %s loads nothing', async (action, left) => {
    await using scene = await Scene.on(server(), A, B);

    expect(await scene.request({ action }).run()).toMatchObject({ paused: true });
    expect(await scene.refresh(C, AUTOMATIC).run()).toMatchObject({ outcome: 'superseded' });

    await expectPromisesKept(scene, [A, B, left]);
  });

  test.each(['before', 'after'] as const)(
    'content rolled back %s its promotion is held until forced',
    async (when) => {
      await using scene = await Scene.on(server(), A);
      await crashed(scene.refresh(B), when, 'Promote');
      await scene.lapse();
      await scene.request(ROLLBACK).run();
      await scene.withStore((store) => setPaused(store, COHORT, false));

      await expect(scene.refresh(B, AUTOMATIC).run()).rejects.toMatchObject({ name: 'VersionHeld' });
      await expectPromisesKept(scene, [A, B, A]);

      await scene.refresh(B, { force: true }).run();
      await expectPromisesKept(scene, [A, B, A, B]);
    },
  );
});

describe('rule 13: versions only go forward', () => {
  test('lastModified rises with a rollback, even when the clock has stepped back', async () => {
    await using scene = await Scene.on(server(), A, B);
    const published = async () => JSON.parse((await server().client.hget(scene.recordKey, 'description'))!);
    await scene.editRecord((record, now) => {
      record.lastModified = now + 3_600_000;
    });
    const before = await published();

    await scene.request(ROLLBACK).run();

    expect((await published()).lastModified).toBe(before.lastModified + 1);
    await expectPromisesKept(scene, [A, B, A]);
  });

  test('an upstream version older than the last one seen is ignored', async () => {
    await using scene = await Scene.on(server());
    const version = (lastModified: number, memberIds: string[]) =>
      answer(200, JSON.stringify({ cohortId: COHORT, lastModified, size: memberIds.length, memberIds }));
    const { url } = await serve(version(2, B), version(1, A));
    vi.stubEnv('UPSTREAM_KEYS', 'key:secret');
    const source = { location: `amplitude://${COHORT}`, amplitudeUrl: url, secret: 'env:UPSTREAM_KEYS' };
    await scene.request({ source }).run();

    const result = await scene.request({ source }).run();

    expect(result).toMatchObject({ outcome: 'unchanged', reason: expect.stringContaining('older version') });
    await expectPromisesKept(scene, [B]);
  });
});

describe('writer leases', () => {
  test.each([
    ['rollback', (scene: Scene) => scene.request(ROLLBACK), A],
    ['sync', (scene: Scene) => scene.refresh(C), C],
  ])(
    "a %s starts no move while a failed execution's worker may still write",
    async (_action, request, goal) => {
      await using scene = await Scene.on(server(), A);
      await using relay = await Relay.to(scene);
      const finishLeftover = await strandWorker(scene.refresh(B), relay);
      await scene.editRecord((record) => {
        record.lease!.until = 0;
      });

      const { result } = await untilWaiting(request(scene));
      await finishLeftover();

      expect(await result).toMatchObject({ outcome: 'promoted' });
      await expectPromisesKept(scene, [A, B, goal]);
    },
  );
});
