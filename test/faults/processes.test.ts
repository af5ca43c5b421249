// The real command, killed or frozen in mid-apply. Here leases run out by the clock.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startServer } from '../../scripts/servers/index.js';
import { runCli, spawnCli } from '../support/cli.js';
import { stressedEngines } from '../support/engines.js';
import type { Running } from '../support/process.js';
import { expectPartWay, expectPromisesKept } from './support/promises.js';
import { INDEX_WRITE, Relay } from './support/relay.js';
import { C, COHORT, crowdedVersions, Scene } from './support/scene.js';
import { shared } from './support/servers.js';

/** With all changes in one bucket, the worker reads nothing between its writes. */
const [A, B] = crowdedVersions();
const WRITES_BEFORE_SIGNAL = 4;

/** Starts a sync of B, and signals it while it waits for the last reply before a write. */
async function signalInMidApply(scene: Scene, relay: Relay, signal: NodeJS.Signals): Promise<Running> {
  const held = relay.hold(INDEX_WRITE, WRITES_BEFORE_SIGNAL);
  const where = ['--redis', relay.url, '--prefix', scene.prefix];
  const command = spawnCli([
    'sync',
    COHORT,
    scene.file(B),
    ...where,
    '--lease',
    '3',
    '--pipeline-size',
    '1',
    '--json',
  ]);
  onTestFinished(() => void command.child.kill('SIGKILL'));
  const ended = command.result.then(({ stderr }) => Promise.reject(new Error(`It ended early:\n${stderr}`)));

  const releaseWrite = await Promise.race([held, ended]);
  // After a slow reply the worker probes the server, and only a stop after that is followed by a write.
  await sleep(100);
  const heldAgain = relay.hold(/\n(ping|sadd|srem)\r/);
  releaseWrite();
  const release = await Promise.race([heldAgain, ended]);
  command.child.kill(signal);
  release();
  await expectPartWay(scene, [A, B]);
  return command;
}

describe.each(stressedEngines)('on %s', (engine) => {
  const server = shared(() => startServer({ engine }));

  test('after kill -9, the next sync brings a different version exactly', async () => {
    await using scene = await Scene.on(server(), A);
    await using relay = await Relay.to(scene);
    await signalInMidApply(scene, relay, 'SIGKILL');

    // Its ids have another shape, which the brake would hold.
    const next = await runCli(['sync', COHORT, scene.file(C), ...scene.args, '--json', '--force']);

    expect(next).toMatchObject({ exitCode: 0 });
    expect(JSON.parse(next.stdout)).toMatchObject({
      outcome: 'promoted',
      earlier: { added: 10, removed: 10 },
    });
    await expectPromisesKept(scene, [A, B, C]);
  });

  test('after kill -9, GC has the move finished with nobody asking', async () => {
    await using scene = await Scene.on(server(), A);
    await using relay = await Relay.to(scene);
    await signalInMidApply(scene, relay, 'SIGKILL');
    await scene.lapse();

    const gc = await runCli(['gc', ...scene.args]);

    expect(gc).toMatchObject({ exitCode: 0 });
    await expectPromisesKept(scene, [A, B]);
  });

  test('a worker that wakes after its lease, and after a rollback, writes nothing more', async () => {
    await using scene = await Scene.on(server(), A);
    await using relay = await Relay.to(scene);
    const sleeper = await signalInMidApply(scene, relay, 'SIGSTOP');
    await scene.request({ action: 'rollback' }).run();

    sleeper.child.kill('SIGCONT');
    const { stdout } = await sleeper.result;

    await expectPromisesKept(scene, [A, B, A]);
    expect(stdout).toContain('"superseded"');
  });
});
