// The server returns to the middle of a step, after the execution has heard that the step is over.
import { expect, test } from 'vitest';
import { beginVersion, takeScanPosition } from '../../lib/core/staging.js';
import { startServer } from '../../scripts/servers/index.js';
import { ids, sorted } from '../support/site.js';
import { A, B, COHORT, Scene } from './support/scene.js';

/**
 * Saves the server before the last invocation of `step`. Before Commit, it restarts the server from there
 * and repeats that invocation's first write.
 */
function backToMiddleOf(scene, step, firstWrite) {
  let saved;
  let wentBack = false;
  return {
    around: async (call) => {
      if (call.step === step && !wentBack) saved = await scene.redis.snapshot();
      if (call.step === 'Commit' && !wentBack) {
        wentBack = true;
        const made = await scene.state();
        await scene.redis.restart(saved);
        await scene.editRecord((record) => firstWrite(record, made));
      }
      // With no time to spare, a scan stops after each page.
      return call.invoke(call.step === 'Snapshot' ? { invocationMs: 60_000 } : {});
    },
  };
}

test('rule 14: a version that Ingest had only begun is not taken for an empty one', async () => {
  await using server = await startServer();
  await using scene = await Scene.on(server, A);

  const result = await scene
    .refresh(B)
    .run(backToMiddleOf(scene, 'Ingest', (record, { staged }) => beginVersion(record, 'staged', staged)));

  expect(await scene.members(COHORT)).toEqual(sorted(B));
  expect(result).toMatchObject({ outcome: 'promoted', size: B.length });
});

test('rule 14: a snapshot that lacks its last page is not taken for the whole index', async () => {
  await using server = await startServer();
  await using scene = await Scene.on(server, A);
  const strays = ids(1000, 1500);
  await Promise.all(strays.map((id) => server.client.sadd(`${scene.prefix}:m:User:${id}`, COHORT)));

  const result = await scene
    .request({ action: 'repair' })
    .run(backToMiddleOf(scene, 'Snapshot', (record, { scratch }) => takeScanPosition(record, scratch)));

  expect(await scene.members(COHORT)).toEqual(sorted(A));
  expect(result).toMatchObject({ outcome: 'promoted', removed: strays.length });
});
