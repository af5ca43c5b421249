import { describe, expect, test } from 'vitest';
import { runGc } from '../../lib/surfaces/local/run-gc.js';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { stressedEngines } from '../support/engines.js';
import { expectPromisesKept } from './support/promises.js';
import { Relay } from './support/relay.js';
import { A, B, C, COHORT, D, Scene } from './support/scene.js';
import { shared } from './support/servers.js';
import { atFirst, crashed, stepsOf } from './support/steps.js';

const EAGER = { deep: true, settings: { keepPrevious: 0 } };

describe.each(stressedEngines)('GC on %s', (engine) => {
  const server = shared(() => startServer({ engine }));

  test('twice over and without pause disturbs no refresh on a cluster', async () => {
    await using cluster = await startCluster({ engine });
    await using scene = await Scene.on(cluster);
    const routes = new Map([
      ['x', [A, B, C, D]],
      ['y', [D, C, B, A]],
    ]);
    const ended = new AbortController();
    const collect = async () => {
      do expect(await scene.gc(EAGER)).toMatchObject({ restart: [], problems: [] });
      while (!ended.signal.aborted);
    };
    const refresh = async ([cohort, route]: [string, string[][]]) => {
      for (const members of route) {
        const execution = scene.refresh(members, { cohort });
        await execution.run();
        expect(stepsOf(execution)).toEqual(['Plan', 'Ingest', 'Commit', 'Diff', 'Diff', 'Promote']);
      }
    };

    await Promise.all([
      collect(),
      collect(),
      Promise.all([...routes].map(refresh)).finally(() => ended.abort()),
    ]);

    await scene.gc(EAGER);
    for (const cohort of routes.keys()) expect(await scene.storedVersions(cohort)).toHaveLength(1);
    await expectPromisesKept(scene, routes);
  });

  test.each([
    ['a rollback', { action: 'rollback' }, A],
    ['a repair', { action: 'repair' }, B],
  ] as const)('after every step of %s takes nothing that it needs', async (_name, request, goal) => {
    await using scene = await Scene.on(server(), A, B);

    const execution = scene.request(request);
    await execution.run({ around: ({ invoke }) => invoke().finally(() => scene.gc(EAGER)) });

    expect(stepsOf(execution).lastIndexOf('Plan')).toBe(0);
    await expectPromisesKept(scene, [A, B, goal]);
  });

  test('beside another GC restarts a move once', async () => {
    await using scene = await Scene.on(server(), A);
    await using relay = await Relay.to(scene);
    await crashed(scene.refresh(B), 'after', 'Diff');
    await scene.lapse();
    const held = relay.hold(/'HSET'/);
    const slow = runGc({}, { location: relay.location });
    const release = await held;

    const fast = await scene.gc();
    release();

    expect([fast.restart, (await slow).restart]).toEqual([[COHORT], []]);
    await scene.request({ action: 'reconcile', automatic: true }).run();
    await expectPromisesKept(scene, [A, B]);
  });

  test('that scans late does not take a version newer than its first look at the record', async () => {
    await using scene = await Scene.on(server(), A);
    await using relay = await Relay.to(scene);
    const held = relay.hold(/\nscan\r/);
    const gc = runGc(EAGER, { location: relay.location });
    const release = await held;

    await scene.refresh(B).run();
    release();

    expect(await gc).toMatchObject({ keys: 0 });
    await expectPromisesKept(scene, [A, B]);
  });

  test('that reclaims a stalled ingest is left no block that lands afterwards', async () => {
    await using scene = await Scene.on(server(), A);
    await using relay = await Relay.to(scene);
    const held = relay.hold(/:bucket:/);
    const result = scene
      .refresh(B)
      .run(atFirst('Ingest', ({ invoke }) => invoke({ location: relay.location })));
    const release = await held;

    await scene.lapse();
    await scene.gc();
    expect((await scene.state()).staged).toBeUndefined();
    release();

    expect(await result).toMatchObject({ outcome: 'promoted' });
    await expectPromisesKept(scene, [A, B]);
  });
});
