// Requests that must leave others, or Redis, as they found them.
import { describe, expect, test } from 'vitest';
import { startServer, until } from '../../scripts/servers/index.js';
import { runCli, spawnCli } from '../support/cli.js';
import { expectPromisesKept } from './support/promises.js';
import { INDEX_WRITE, Relay } from './support/relay.js';
import { A, B, C, COHORT, D, NEAR_A, Scene } from './support/scene.js';
import { shared } from './support/servers.js';
import { at, atFirst, crashed, untilWaiting } from './support/steps.js';

const server = shared(startServer);
const ROLLBACK = { action: 'rollback' } as const;

describe('rule 15: a refused request', () => {
  test.each([
    ['a rollback with no previous version', (scene: Scene) => scene.request(ROLLBACK)],
    ['a sync with the wrong group type', (scene: Scene) => scene.refresh(D, { groupType: 'Device' })],
  ])('such as %s ends neither the running sync nor the waiting one', async (_what, request) => {
    await using scene = await Scene.on(server(), A);
    let waiter;

    const running = await scene.refresh(B).run(
      at('before', 'Commit', async () => {
        waiter = await untilWaiting(scene.refresh(C));
        await expect(request(scene).run()).rejects.toMatchObject({ name: 'WrongState' });
      }),
    );

    expect([running, await waiter.result]).toMatchObject([{ outcome: 'promoted' }, { outcome: 'promoted' }]);
    await expectPromisesKept(scene, [A, B, C]);
  });

  test.each([
    ['a bucket', B],
    ['a key of its change set', NEAR_A],
  ])(
    'such as a rollback to a version that has lost %s does not end the running sync',
    async (_what, live) => {
      await using scene = await Scene.on(server(), A, live);
      const { version } = (await scene.state()).previous!;
      await server().client.del(
        (await (version ? scene.bucketsOf(version) : scene.keys('bucket:@changes:')))[0]!,
      );
      const refused = () =>
        expect(scene.request(ROLLBACK).run()).rejects.toMatchObject({ name: 'DataDamaged' });

      expect(await scene.refresh(C).run(at('before', 'Commit', refused))).toMatchObject({
        outcome: 'promoted',
      });
    },
  );

  test('does not supersede the redrive of an older one', async () => {
    await using scene = await Scene.on(server(), A);
    const older = await crashed(scene.refresh(B), 'before', 'Plan');
    await expect(scene.request(ROLLBACK).run()).rejects.toMatchObject({ name: 'WrongState' });

    expect(await older.run()).toMatchObject({ outcome: 'promoted' });
  });
});

describe('rule 12: content that was rolled back is held', () => {
  const repeated = (members: string[], count: number) => [...members, ...members.slice(0, count)];

  test.each([
    ['when it comes back with a repeated row', 0, 1],
    ['when it comes back without its repeated row', 1, 0],
    ['when it comes back with other repeats', 1, 2],
  ])('%s', async (_when, first, second) => {
    await using scene = await Scene.on(server(), A, repeated(B, first));
    await scene.request(ROLLBACK).run();
    // The rejected version is no longer stored after this.
    await scene.refresh(C).run();

    await expect(scene.refresh(repeated(B, second)).run()).rejects.toThrow('was rolled back');
    await expectPromisesKept(scene, [A, B, A, C]);

    await scene.refresh(repeated(B, second), { force: true }).run();
    expect((await scene.state()).rejected).toEqual([]);
  });

  test('when its unfinished move was damaged, and so dropped', async () => {
    await using scene = await Scene.on(server(), A);
    await crashed(scene.refresh(repeated(B, 1)), 'after', 'Diff');
    await server().client.del(await scene.keys('marker:'));
    await scene.lapse();
    expect(await scene.request(ROLLBACK).run()).toMatchObject({ rebuilt: true });

    await expect(scene.refresh(B).run()).rejects.toThrow('was rolled back');
  });

  test('but not once a single member differs', async () => {
    await using scene = await Scene.on(server(), A, repeated(B, 1));
    await scene.request(ROLLBACK).run();

    expect(await scene.refresh(repeated(B.slice(1), 2)).run()).toMatchObject({ outcome: 'promoted' });
  });
});

test('a rollback asks about the version that it would replace, also during a repair', async () => {
  await using scene = await Scene.on(server(), A, B);
  await crashed(scene.request({ action: 'repair' }), 'after', 'Commit');

  expect((await runCli(['rollback', COHORT, ...scene.args])).stderr).toContain('Replace the live version');
});

test('a rollback is refused if a refresh came after the status that it was decided on', async () => {
  await using scene = await Scene.on(server(), A, B);
  const stale = (await scene.status(COHORT)).rollbackToken;
  await scene.refresh(C).run();

  await expect(scene.request({ ...ROLLBACK, rollbackToken: stale }).run()).rejects.toThrow(
    'has changed since',
  );
  expect(await scene.status(COHORT)).toMatchObject({ state: 'live' });

  await scene.request({ ...ROLLBACK, rollbackToken: (await scene.status(COHORT)).rollbackToken }).run();
  await expectPromisesKept(scene, [A, B, C, B]);
});

describe('a dry run of an unknown cohort leaves nothing', () => {
  const DRY_RUN = { action: 'dry-run' } as const;

  test('when it succeeds, and when its source is missing', async () => {
    await using scene = await Scene.on(server());

    expect(await scene.refresh(A, DRY_RUN).run()).toMatchObject({ outcome: 'planned', added: A.length });
    expect(await scene.keys()).toEqual([]);

    const missing = scene.request({ ...DRY_RUN, source: { location: `${scene.file([])}.absent` } });
    await expect(missing.run()).rejects.toMatchObject({ name: 'SourceUnreadable' });
    expect(await scene.keys()).toEqual([]);
  });

  test('when it is killed: what it wrote expires, and a deep GC does not wait for that', async () => {
    await using scene = await Scene.on(server());
    await crashed(scene.refresh(A, DRY_RUN), 'after', 'Ingest');
    const left = async () => (await scene.keys()).filter((key) => !key.endsWith(':queue'));
    const ttls = await Promise.all((await left()).map((key) => server().client.ttl(key)));
    expect(Math.min(...ttls)).toBeGreaterThan(0);

    await scene.lapse();
    await scene.gc({ deep: true });

    expect(await left()).toEqual([]);
  });

  test('but the record of a sync that came meanwhile stays for good', async () => {
    await using scene = await Scene.on(server());
    let sync;

    await scene
      .refresh(B, DRY_RUN)
      .run(at('before', 'Commit', async () => (sync = await untilWaiting(scene.refresh(A)))));

    expect(await sync.result).not.toHaveProperty('rebuilt');
    await expectPromisesKept(scene, [A]);
  });

  test('and GC removes the record that an older release left', async () => {
    await using scene = await Scene.on(server());
    const empty = { versions: {}, doomed: [], writers: {}, waiters: [], newest: {}, rejected: [] };
    const state = JSON.stringify({ id: '0', cohort: COHORT, groupType: 'User', ...empty });
    await server().client.hset(scene.recordKey, { format: 1, revision: '0', state });
    await server().client.sadd(`${scene.prefix}:cohorts`, COHORT);

    await scene.gc();

    // The directory belongs to the prefix, and not to the cohort.
    expect(await scene.keys()).toEqual([expect.stringContaining(':directory:')]);
  });
});

describe('a worker whose connection drops', () => {
  /** Runs a sync to its end, cutting the first worker's connection at a command that matches. */
  async function syncWithDrop(scene: Scene, command: RegExp) {
    const result = await scene.refresh(B).run(
      atFirst('Diff', async ({ invoke }) => {
        await using relay = await Relay.to(scene);
        const held = relay.hold(command);
        const worker = invoke({ location: relay.location });
        await held;
        relay.dropConnections();
        return await worker;
      }),
    );
    expect(result).toMatchObject({ outcome: 'promoted' });
  }

  test('with no write on its way holds nobody up', async () => {
    await using scene = await Scene.on(server(), A);

    await syncWithDrop(scene, /\nsscan\r/);

    expect((await scene.state()).writers).toEqual({});
  });

  test('with a write on its way holds a rollback up for the margin of its lease, which says so', async () => {
    await using scene = await Scene.on(server(), A);
    const startedAt = Date.now();
    await syncWithDrop(scene, INDEX_WRITE);

    const [quietAt] = Object.values((await scene.state()).writers);
    expect(quietAt).toBeGreaterThan(startedAt + 20_000);
    expect(quietAt).toBeLessThanOrEqual(Date.now() + 20_001);

    const rollback = spawnCli(['rollback', COHORT, '--yes', ...scene.args]);
    const explanation = `an earlier worker's last writes.* until ${new Date(quietAt!).toISOString()}`;
    await rollback.printed(new RegExp(`Waiting for ${explanation}`));
    await until('status says so too', async () =>
      new RegExp(explanation).test((await scene.status(COHORT)).waitingFor ?? ''),
    );
    await scene.editRecord((record) => Object.assign(record, { writers: {} }));
    expect(await rollback.result).toMatchObject({ exitCode: 0 });
    await expectPromisesKept(scene, [A, B, A]);
  });
});
