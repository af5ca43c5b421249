// Rule 16: releases of different ages share a record without harming it.
import { expect, test } from 'vitest';
import { readAllStatuses } from '../../lib/engine/upkeep/status.js';
import { CohortReader } from '../../lib/index.js';
import { FORMAT, requireFormat } from '../../lib/store/format/format.js';
import { startServer } from '../../scripts/servers/index.js';
import { A, B, C, COHORT, Scene } from '../faults/support/scene.js';
import { shared } from '../faults/support/servers.js';
import { crashed } from '../faults/support/steps.js';
import { sorted } from '../support/site.js';
import { collect } from './plain.js';
import { releasedCli, releasedReader } from './released.js';

const server = shared(startServer);
const fieldsOf = (scene: Scene) => server().client.hgetall(scene.recordKey);

async function expectLookUpsWork(reader: CohortReader, members: string[]) {
  expect(await reader.cohortsOf(members[0]!)).toEqual([COHORT]);
  expect(await reader.isMember(COHORT, members[0]!)).toBe(true);
  expect(await reader.describe(COHORT)).toMatchObject({ size: members.length });
}

test('rule 16: every write keeps the fields that it does not know, where they were', async () => {
  await using scene = await Scene.on(server(), A);
  const [state, extension] = [(await fieldsOf(scene)).state, (await fieldsOf(scene)).extension].map((text) =>
    JSON.parse(text!),
  );
  const { live } = state;
  state.later = { top: 1 };
  state.versions[live].later = 'nested';
  extension.generation.later = 2;
  await server().client.hset(scene.recordKey, {
    state: JSON.stringify(state),
    extension: JSON.stringify({ ...extension, labels: [3] }),
    later: 'field',
  });

  await scene.refresh(B).run();
  await scene.request({ action: 'rollback' }).run();
  await scene.request({ action: 'repair' }).run();
  await scene.gc({ deep: true, settings: { keepPrevious: 0 } });

  const fields = await fieldsOf(scene);
  expect(JSON.parse(fields.state!)).toMatchObject({
    later: { top: 1 },
    versions: { [live]: { later: 'nested' } },
  });
  expect(JSON.parse(fields.extension!)).toMatchObject({ labels: [3], generation: { later: 2 } });
  expect(fields.later).toBe('field');
});

test('rule 16: the released command loses nothing that this release has added', async () => {
  await using scene = await Scene.on(server(), A, B);
  await scene.request({ action: 'rollback' }).run();
  const before = await scene.state();

  expect(await releasedCli(['resume', COHORT, ...scene.args])).toMatchObject({ exitCode: 0 });

  expect(before).toHaveProperty('rejectedMembers');
  expect(await scene.state()).toEqual({ ...before, paused: undefined });
});

test('rule 14: a version that the released command promoted gets its generation from the next sync', async () => {
  await using scene = await Scene.on(server(), A);
  await releasedCli(['sync', COHORT, scene.file(B), ...scene.args]);
  const [key] = (await scene.keys('marker:')).filter((name) => name.includes(':generation:'));
  const duringThatSync = await server().client.get(key!);
  expect(await scene.refresh(B).run()).toMatchObject({ outcome: 'unchanged' });

  await server().client.set(key!, duringThatSync!);

  expect(await scene.status(COHORT)).toMatchObject({ state: 'failed', damage: 'shard-behind' });
});

test('a load by the released command after a delete is no damage', async () => {
  await using scene = await Scene.on(server(), A);
  await scene.request({ action: 'delete' }).run();
  await releasedCli(['sync', COHORT, scene.file(B), ...scene.args]);

  expect(await scene.refresh(C).run()).toEqual(expect.not.objectContaining({ rebuilt: true }));
});

test("the released command cannot take over a dry run's record, which expires", async () => {
  await using scene = await Scene.on(server());
  await crashed(scene.refresh(A, { action: 'dry-run' }), 'after', 'Ingest');
  await scene.lapse();

  expect((await releasedCli(['sync', COHORT, scene.file(B), ...scene.args])).stderr).toContain('Upgrade');
});

test('rule 16: a record that holds only an unknown field outlasts a dry run and GC', async () => {
  await using scene = await Scene.on(server());
  const dryRun = await crashed(scene.refresh(A, { action: 'dry-run' }), 'after', 'Plan');
  await server().client.hset(scene.recordKey, 'extension', '{"labels":1}');

  await dryRun.run();
  await scene.gc({ deep: true });

  expect(await server().client.ttl(scene.recordKey)).toBe(-1);
});

test('rule 16: a cohort can be closed to the released command, while its reader still looks ids up', async () => {
  await using scene = await Scene.on(server(), A);
  await scene.editRecord((record) => requireFormat(record, { writer: FORMAT }));
  await scene.refresh(B).run();
  const [fields, keys] = [await fieldsOf(scene), await scene.keys()];

  for (const args of [
    ['sync', COHORT, scene.file(C)],
    ['delete', COHORT],
    ['gc', '--deep', '--keep-previous', '0'],
  ]) {
    expect(await releasedCli([...args, '--yes', ...scene.args])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('Upgrade cohort-sync'),
    });
  }

  expect([await fieldsOf(scene), await scene.keys()]).toEqual([fields, keys]);
  await expectLookUpsWork(releasedReader(server().client, { prefix: scene.prefix }), B);
  expect(await releasedCli(['sync', 'other', scene.file(C), ...scene.args])).toMatchObject({ exitCode: 0 });
});

test('rule 16: readers and writers have separate minimums, and one newer record hides no other', async () => {
  await using scene = await Scene.on(server(), A);
  await scene.sync('other', ['x']);
  const reader = new CohortReader(server().client, { prefix: scene.prefix });
  const state = {
    ...JSON.parse((await fieldsOf(scene)).state!),
    newest: 'of a form that this release cannot read',
  };
  await server().client.hset(scene.recordKey, {
    format: '',
    minWriter: FORMAT + 1,
    state: JSON.stringify(state),
  });

  await expect(scene.refresh(B).run()).rejects.toMatchObject({ name: 'FormatTooNew' });
  expect(await collect(reader.members(COHORT))).toEqual(sorted(A));
  expect(await scene.withStore(readAllStatuses)).toMatchObject([
    { cohort: COHORT, state: 'failed', lastError: { name: 'FormatTooNew' } },
    { cohort: 'other', state: 'live' },
  ]);

  await server().client.hset(scene.recordKey, 'minReader', FORMAT + 1);
  await expect(collect(reader.members(COHORT))).rejects.toMatchObject({ name: 'FormatTooNew' });
  await expectLookUpsWork(reader, A);
});
