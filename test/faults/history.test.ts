// The races of change sets, pins and shared buckets.
import { describe, expect, test } from 'vitest';
import type { Run } from '../../lib/contract/steps.js';
import { changePins } from '../../lib/pins/change.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { startServer } from '../../scripts/servers/index.js';
import { changesOf, difference, versionsOf } from '../history/support.js';
import { sorted } from '../support/site.js';
import { holdingsOf } from './support/holdings.js';
import { A, B, C, COHORT, NEAR_A, Scene } from './support/scene.js';
import { shared } from './support/servers.js';
import { at, atFirst, crashed, invokeLate, untilWaiting } from './support/steps.js';

const server = shared(startServer);
const MOMENTS = (['Commit', 'Diff', 'Promote'] as const).flatMap((step) =>
  (['before', 'after'] as const).map((when) => [when, step] as const),
);
const TESTER = 'tester';

function clientOf({ prefix }: Scene): CohortClient {
  return new CohortClient({ redis: server().url, prefix, environment: {} });
}

/** Stores pins, and leaves applying them to the test. */
function pin(scene: Scene, kind: 'in' | 'out' | 'none', ...ids: string[]): Promise<void> {
  return scene.withStore((store) => changePins(store, { cohort: COHORT, pin: kind, ids }));
}

/** Exactly these members went live, in this order, and Redis has the keys that the record names and no others. */
async function expectPast(scene: Scene, stages: readonly (readonly string[])[]): Promise<void> {
  const live = stages.at(-1)!;
  const versions = await versionsOf(scene, COHORT);
  expect(await scene.members(COHORT)).toEqual(sorted(live));
  expect(await Promise.all(versions.map((since) => changesOf(clientOf(scene), COHORT, since)))).toEqual(
    stages.map((stage) => difference(stage, live)),
  );
  const { buckets, changes } = holdingsOf(COHORT, await server().client.hgetall(scene.recordKey));
  const keys = await scene.keys('bucket:');
  expect(keys).toEqual(sorted([...buckets, ...changes].map((key) => `${scene.prefix}:bucket:${key}`)));
  expect(new Set(await Promise.all(keys.map((key) => server().client.ttl(key))))).toEqual(new Set([-1]));
}

async function loseMarker(scene: Scene): Promise<void> {
  await server().client.del((await scene.keys('marker:'))[0]!);
}

describe.each(MOMENTS)('a crash %s %s, a redrive, and then every invocation again', (when, step) => {
  async function replay(execution: ReturnType<Scene['request']>): Promise<void> {
    await crashed(execution, when, step);
    await execution.run();
    for (const call of execution.calls.slice()) await invokeLate(call);
  }

  test('undo the change set of a plain rollback once', async () => {
    await using scene = await Scene.on(server(), A, NEAR_A);
    await replay(scene.request({ action: 'rollback' }));
    await expectPast(scene, [A, NEAR_A, A]);
    expect((await scene.state()).previous).toMatchObject({ undo: { growth: 0 } });
  });

  test('record a sync of a pinned cohort once', async () => {
    await using scene = await Scene.on(server(), A);
    await clientOf(scene).add(COHORT, [TESTER]);
    await replay(scene.refresh(B));
    await expectPast(scene, [A, [...A, TESTER], [...B, TESTER]]);
  });

  test('apply a pin once, and go back to a version once', async () => {
    await using scene = await Scene.on(server(), A, B);
    await pin(scene, 'in', TESTER);
    await replay(scene.request({ action: 'reconcile', keepContent: true }));
    await replay(scene.request({ action: 'rollback', to: (await versionsOf(scene, COHORT))[0] }));
    await expectPast(scene, [A, B, [...B, TESTER], [...A, TESTER]]);
  });
});

describe('a move that never went live is not reported', () => {
  test('when it is reversed', async () => {
    await using scene = await Scene.on(server(), A, B);
    await crashed(scene.refresh(C), 'after', 'Diff');
    await scene.lapse();
    await scene.request({ action: 'rollback' }).run();
    await expectPast(scene, [A, B, B]);
  });

  test('nor counted, when no changes are kept', async () => {
    await using scene = await Scene.on(server(), A);
    await crashed(scene.refresh(B), 'after', 'Diff');
    await scene.lapse();
    await scene.request({ action: 'rollback', settings: { keepChanges: 0 } }).run();
    expect((await clientOf(scene).history(COHORT))[0]).toMatchObject({ added: 0, removed: 0 });
  });

  test('when a rollback to a named version interrupts it', async () => {
    await using scene = await Scene.on(server(), A, B);
    await crashed(scene.refresh(C), 'after', 'Diff');
    await scene.lapse();
    await scene.request({ action: 'rollback', to: (await versionsOf(scene, COHORT))[0] }).run();
    await expectPast(scene, [A, B, B, A]);
  });

  test('when a rebuild replaces it', async () => {
    await using scene = await Scene.on(server(), A);
    await crashed(scene.refresh(B), 'after', 'Diff');
    await scene.lapse();
    await loseMarker(scene);
    expect(await scene.refresh(C).run()).toMatchObject({ rebuilt: true });
    await expectPast(scene, [A, C]);
  });
});

test('history starts again after a rebuild from a damaged version', async () => {
  await using scene = await Scene.on(server(), A, B);
  const [, cursor] = await versionsOf(scene, COHORT);
  await server().client.del(await scene.bucketsOf((await scene.state()).live));

  await scene.refresh(C).run();

  const newest = (await versionsOf(scene, COHORT)).at(-1);
  await expect(changesOf(clientOf(scene), COHORT, cursor)).rejects.toThrow(`in reach is ${newest}`);
  expect(await scene.keys('bucket:@changes:')).toEqual([]);
});

test('a change set that loses a key before Promote is dropped, and the move goes on', async () => {
  await using scene = await Scene.on(server(), A);
  const lose = async () => server().client.del((await scene.keys('bucket:@changes:'))[0]!);

  expect(await scene.refresh(B).run(at('before', 'Promote', lose))).toMatchObject({ outcome: 'promoted' });

  await expect(changesOf(clientOf(scene), COHORT)).rejects.toMatchObject({ name: 'HistoryTooShort' });
  expect(await scene.keys('bucket:@changes:')).toEqual([]);
  await scene.request({ action: 'rollback' }).run();
  expect(await scene.members(COHORT)).toEqual(sorted(A));
});

test('GC drops change sets that have aged out, and keeps their entries', async () => {
  await using scene = await Scene.on(server(), A, B, C);
  const aged = { ...JSON.parse((await server().client.hget(scene.recordKey, 'changes:1'))!), keepUntil: 0 };
  await server().client.hset(scene.recordKey, 'changes:1', JSON.stringify(aged));

  expect((await scene.gc()).keys).toBeGreaterThan(0);

  expect((await clientOf(scene).history(COHORT)).map(({ inReach }) => inReach)).toEqual([true, true, false]);
  expect(await scene.keys(`bucket:@changes:${COHORT}:1-`)).toEqual([]);
});

test('a plain rollback finishes one to a named version, with no previous version', async () => {
  await using scene = await Scene.on(server(), A);
  const settings = { keepPrevious: 0 };
  await scene.refresh(B, { settings }).run();
  const [to] = await versionsOf(scene, COHORT);
  await crashed(scene.request({ action: 'rollback', to, settings }), 'after', 'Diff');
  await scene.lapse();

  await scene.request({ action: 'rollback', settings }).run();

  await expectPast(scene, [A, B, A]);
});

describe('a pin', () => {
  test.each(['Ingest', 'Diff'] as const)('that comes during %s waits its turn', async (step) => {
    await using scene = await Scene.on(server(), A);
    let edit: Promise<unknown> | undefined;
    const pinMeanwhile = async () => {
      await pin(scene, 'in', TESTER);
      edit = (await untilWaiting(scene.request({ action: 'reconcile', keepContent: true }))).result;
    };

    await scene.refresh(B).run(at('before', step, pinMeanwhile));

    expect(await edit).toMatchObject({ size: B.length + 1 });
    await expectPast(scene, [A, ...(step === 'Diff' ? [B] : []), [...B, TESTER]]);
  });

  test('whose move died is finished by GC, though the cohort is paused', async () => {
    await using scene = await Scene.on(server(), A);
    await clientOf(scene).pause(COHORT);
    await pin(scene, 'in', TESTER);
    await crashed(scene.request({ action: 'reconcile', keepContent: true }), 'before', 'Diff');
    await scene.lapse();

    await clientOf(scene).gc();

    await expectPast(scene, [A, [...A, TESTER]]);
  });

  test('whose move died is not what a rollback undoes', async () => {
    await using scene = await Scene.on(server(), A, B);
    await pin(scene, 'in', TESTER);
    await crashed(scene.request({ action: 'reconcile', keepContent: true }), 'after', 'Diff');
    await scene.lapse();

    await scene.request({ action: 'rollback' }).run();

    await expectPast(scene, [A, B, [...B, TESTER], [...A, TESTER]]);
  });

  test('whose rebuild has undone a dead sync does not send a rollback one version too far', async () => {
    await using scene = await Scene.on(server(), A, B);
    await crashed(scene.refresh(C), 'after', 'Diff');
    await scene.lapse();
    await loseMarker(scene);
    await scene.lapse();
    await pin(scene, 'in', TESTER);
    await crashed(scene.request({ action: 'reconcile', keepContent: true }), 'after', 'Diff');
    await scene.lapse();

    await scene.request({ action: 'rollback' }).run();

    await expectPast(scene, [A, B, [...B, TESTER]]);
    await expect(scene.refresh(C).run()).rejects.toThrow('rolled back');
  });

  test('does not count as a removal in a rebuild', async () => {
    await using scene = await Scene.on(server(), ['ann', 'bob']);
    await clientOf(scene).add(COHORT, A);
    await loseMarker(scene);

    await scene.refresh(['ann', 'bob', 'cho'], { settings: { brakeMinimum: 1 } }).run();

    expect(await scene.members(COHORT)).toEqual(sorted([...A, 'ann', 'bob', 'cho']));
  });

  test('makes no cohort out of a first load that was lost', async () => {
    await using scene = await Scene.on(server());
    await crashed(scene.refresh(A), 'after', 'Diff');
    await pin(scene, 'in', TESTER);
    await loseMarker(scene);
    await scene.lapse();

    await scene.request({ action: 'reconcile', keepContent: true }).run();

    expect((await scene.state()).live).toBeUndefined();
    await scene.refresh(B).run();
    expect(await scene.members(COHORT)).toEqual(sorted([...B, TESTER]));
  });

  test('is applied once by a Commit that is delivered twice', async () => {
    await using scene = await Scene.on(server(), A);
    await pin(scene, 'in', TESTER);
    const twice = atFirst('Commit', async (call) => {
      const runs = (await Promise.all([call.invoke(), invokeLate(call)])) as Run[];
      return runs.find(({ next }) => next === 'Diff') ?? runs[0];
    });

    await scene.request({ action: 'reconcile', keepContent: true }).run(twice);
    // The loser may write a bucket after its version was swept. That expires, or goes in a deep pass.
    await scene.gc({ deep: true });

    await expectPast(scene, [A, [...A, TESTER]]);
  });
});

describe('shared buckets', () => {
  test('outlast a deep GC before and after every step', async () => {
    await using scene = await Scene.on(server(), A);
    const collecting = {
      around: async ({ invoke }) => {
        const output = await invoke();
        expect(await scene.gc({ deep: true })).toMatchObject({ problems: [] });
        return output;
      },
    };
    await pin(scene, 'in', TESTER);

    await scene.request({ action: 'reconcile', keepContent: true }).run(collecting);
    await scene.refresh(B).run(collecting);
    await pin(scene, 'none', TESTER);
    await scene.request({ action: 'rollback' }).run(collecting);

    await expectPast(scene, [A, [...A, TESTER], [...B, TESTER], A]);
  });

  test('stay when the previous version that shares them ages out', async () => {
    await using scene = await Scene.on(server(), A);
    const added = [...A, 'new'];
    await scene.refresh(added).run();
    await clientOf(scene).remove(COHORT, ['nobody', A[0]!]);
    await scene.request({ action: 'rollback', to: (await versionsOf(scene, COHORT))[0] }).run();

    await scene.gc({ deep: true, settings: { keepPrevious: 0 } });

    expect((await scene.state()).previous).toBeUndefined();
    await expectPast(scene, [A, added, added.slice(1), A.slice(1)]);
  });

  test('are all reclaimed by a deep GC after the record is lost', async () => {
    await using scene = await Scene.on(server(), A, B);
    await clientOf(scene).add(COHORT, [TESTER]);
    await server().client.del(scene.recordKey);

    await scene.gc({ deep: true });

    expect(await scene.keys('bucket:')).toEqual([]);
    expect(await clientOf(scene).pins(COHORT)).toHaveLength(1);
  });
});
