import { EventEmitter, once } from 'node:events';
import { describe, expect, test } from 'vitest';
import type { Run } from '../../lib/contract/steps.js';
import { startServer } from '../../scripts/servers/index.js';
import { stressedEngines } from '../support/engines.js';
import { ids } from '../support/site.js';
import { expectPromisesKept, type Route } from './support/promises.js';
import { A, B, COHORT, Scene } from './support/scene.js';
import { shared } from './support/servers.js';
import { crashed, untilWaiting } from './support/steps.js';

const CAP = 4;
const COHORTS = 50;

describe.each(stressedEngines)('many cohorts on %s', (engine) => {
  const server = shared(() => startServer({ engine }));

  test('fifty with shared members refresh within the cap, in the order in which they came', async () => {
    await using scene = await Scene.on(server());
    const routes = new Map<string, Route>();
    for (let index = 0; index < COHORTS; index++)
      routes.set(`c${index}`, [ids(index, 12), ids(index + 4, 12)]);
    for (const [cohort, [old]] of routes) await scene.sync(cohort, old!);

    const events = new EventEmitter().setMaxListeners(0);
    const allQueued = once(events, 'all queued');
    /** In order of arrival, those that have not reached Promote, which gives their place back. */
    const queue: string[] = [];
    const working = new Set<string>();
    const placesAtStart: number[] = [];
    let mostAtOnce = 0;
    const results = [];

    for (const [cohort, [, members]] of routes) {
      queue.push(cohort);
      const planned = once(events, cohort);
      const execution = scene.refresh(members!, { cohort, settings: { maxSources: CAP, lease: 600 } });
      const result = execution.run({
        around: async ({ step, invoke }) => {
          if (step === 'Promote') {
            working.delete(cohort);
            queue.splice(queue.indexOf(cohort), 1);
          }
          // Waiters look again all at once, after every few that end, so any of them could jump the queue.
          const moved = once(events, 'moved');
          const run = (await invoke()) as Run;
          if (run.next === 'Ingest') {
            placesAtStart.push(queue.indexOf(cohort));
            mostAtOnce = Math.max(mostAtOnce, working.add(cohort).size);
          }
          events.emit(cohort);
          await (run.next === 'Wait' ? moved : allQueued);
          if (run.next === 'Done' && working.size < CAP / 2) events.emit('moved');
          return run;
        },
      });
      results.push(result);
      await Promise.race([planned, result]);
    }
    events.emit('all queued');

    for (const result of await Promise.all(results)) expect(result).toMatchObject({ added: 4, removed: 4 });
    expect(mostAtOnce).toBe(CAP);
    expect(placesAtStart).toHaveLength(COHORTS);
    expect(Math.max(...placesAtStart)).toBeLessThan(CAP);
    expect(await scene.keys('queue')).toEqual([]);
    await expectPromisesKept(scene, routes);
  });

  test('a crashed holder gives its place back unaided, and its redrive goes to the back', async () => {
    await using scene = await Scene.on(server());
    const one = { maxSources: 1 };
    const holder = await crashed(scene.refresh(A, { settings: { ...one, lease: 2 } }), 'before', 'Ingest');
    expect(await server().client.hkeys(`${scene.prefix}:queue`)).toEqual([holder.id]);

    const other = await crashed(scene.refresh(B, { cohort: 'other', settings: one }), 'before', 'Ingest');
    const redriven = await untilWaiting(holder);
    await other.run();
    await redriven.result;

    await expectPromisesKept(
      scene,
      new Map([
        [COHORT, [A]],
        ['other', [B]],
      ]),
    );
  });
});
