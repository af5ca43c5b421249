// Every operation fails before and after each of its steps, and each failure is followed up in every way.
import { afterEach, describe, expect, test } from 'vitest';
import type { Request } from '../../lib/contract/request.js';
import type { StepName } from '../../lib/contract/steps.js';
import { startServer } from '../../scripts/servers/index.js';
import type { TestExecution } from '../support/execution.js';
import { expectPromisesKept, type Route } from './support/promises.js';
import { A, B, C, COHORT, D, NEAR_A, Scene } from './support/scene.js';
import { shared } from './support/servers.js';
import { crashed, invokeLate } from './support/steps.js';

interface Operation {
  readonly name: string;
  readonly steps: readonly StepName[];
  readonly loaded: readonly string[][];
  readonly prepare?: (scene: Scene) => Promise<unknown>;
  readonly request: (scene: Scene) => Partial<Request>;
  /** From the first load to the operation's own goal. */
  readonly route: Route;
  /** Members are missing from the index, and only this operation would find that out. */
  readonly drifted?: boolean;
  readonly afterLoss?: boolean;
}

const REFRESH: StepName[] = ['Plan', 'Ingest', 'Commit', 'Diff', 'Promote'];
const MOVE: StepName[] = ['Plan', 'Diff', 'Promote'];
const syncOf = (members: string[]) => (scene: Scene) => ({ source: scene.source(members) });
const loseMembers = (scene: Scene) =>
  scene.redis.client.del(A.slice(0, 16).map((id) => `${scene.prefix}:m:User:${id}`));

const OPERATIONS: Operation[] = [
  { name: 'a first load', steps: REFRESH, loaded: [], request: syncOf(A), route: [A] },
  { name: 'a refresh', steps: REFRESH, loaded: [A], request: syncOf(B), route: [A, B] },
  {
    name: 'a rebuild',
    steps: [...REFRESH, 'Snapshot'],
    loaded: [A],
    prepare: async (scene) => {
      await loseMembers(scene);
      await scene.redis.client.del((await scene.keys('marker:'))[0]!);
    },
    request: syncOf(B),
    route: [A, B],
    afterLoss: true,
  },
  {
    name: 'a rollback',
    steps: MOVE,
    loaded: [A, B],
    request: () => ({ action: 'rollback' }),
    route: [A, B, A],
  },
  {
    name: 'a rollback that undoes a change set',
    steps: [...MOVE, 'Commit'],
    loaded: [A, NEAR_A],
    request: () => ({ action: 'rollback' }),
    route: [A, NEAR_A, A],
  },
  {
    name: 'a rollback of an unfinished move',
    steps: MOVE,
    loaded: [C, A],
    prepare: async (scene) => {
      await crashed(scene.refresh(B), 'after', 'Diff');
      await scene.lapse();
    },
    request: () => ({ action: 'rollback' }),
    route: [C, A, B, A],
  },
  { name: 'a delete', steps: MOVE, loaded: [A, B], request: () => ({ action: 'delete' }), route: [A, B, []] },
  {
    name: 'a repair',
    steps: ['Plan', 'Snapshot', 'Commit', 'Diff', 'Promote'],
    loaded: [A],
    prepare: loseMembers,
    request: () => ({ action: 'repair' }),
    route: [A],
    drifted: true,
    afterLoss: true,
  },
];

const server = shared(startServer);
afterEach(() => server().client.flushall());

describe.each(OPERATIONS)('$name', ({ steps, loaded, prepare, request, route, drifted, afterLoss }) => {
  const points = steps.flatMap((step) => (['before', 'after'] as const).map((when) => ({ when, step })));

  describe.each(points)('that fails $when $step', ({ when, step }) => {
    const ended = when === 'after' && step === 'Promote';

    async function fail(scene: Scene): Promise<TestExecution> {
      await prepare?.(scene);
      const execution = await crashed(scene.request(request(scene)), when, step);
      expect((await scene.storedVersions(COHORT)).length).toBeLessThanOrEqual(3);
      return execution;
    }

    async function leaveForAnHour(scene: Scene): Promise<void> {
      if (await scene.record(COHORT)) await scene.lapse();
    }

    test('is finished by a redrive', async () => {
      await using scene = await Scene.on(server(), ...loaded);
      const failed = await fail(scene);

      expect(await failed.run()).toMatchObject({
        outcome: drifted && ended ? 'unchanged' : 'promoted',
        size: route.at(-1)!.length,
      });

      await expectPromisesKept(scene, route, { afterLoss });
    });

    test('is finished by a redrive after GC', async () => {
      await using scene = await Scene.on(server(), ...loaded);
      const failed = await fail(scene);
      await leaveForAnHour(scene);

      const { restart } = await scene.gc({ deep: true });
      for (const cohort of restart) await scene.run({ cohort, action: 'reconcile', automatic: true });
      expect(await failed.run()).toMatchObject({ size: route.at(-1)!.length });

      await expectPromisesKept(scene, route, { afterLoss });
    });

    test('is finished by the same request, after which a redrive changes nothing', async () => {
      await using scene = await Scene.on(server(), ...loaded);
      const failed = await fail(scene);
      await leaveForAnHour(scene);
      // After a rollback that has ended, another is a new wish.
      const again = ended && request(scene).action === 'rollback' ? undefined : scene.request(request(scene));

      await again?.run();
      await expectPromisesKept(scene, route, { afterLoss });
      await failed.run();

      await expectPromisesKept(scene, route, { afterLoss });
    });

    test('gives way to a different version, after which no replay changes anything', async () => {
      await using scene = await Scene.on(server(), ...loaded);
      const failed = await fail(scene);
      await leaveForAnHour(scene);

      expect(await scene.refresh(D).run()).toMatchObject({ outcome: 'promoted', size: D.length });
      if (drifted) await scene.request({ action: 'repair' }).run();
      await expectPromisesKept(scene, [...route, D], { afterLoss });
      for (const call of failed.calls) await invokeLate(call);

      expect(await failed.run()).toMatchObject({ outcome: drifted ? 'unchanged' : 'superseded' });
      await expectPromisesKept(scene, [...route, D], { afterLoss });
    });
  });
});
