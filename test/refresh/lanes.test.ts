import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { needsAttention } from '../../lib/contract/status.js';
import { holdCommand } from '../../lib/sources/places/command.js';
import { countQueue } from '../../lib/store/queue.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { builtCommand } from '../../scripts/programs.js';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { at, stepsOf, untilWaiting } from '../faults/support/steps.js';
import { Desk } from '../pushes/support.js';
import { run } from '../support/process.js';
import { Site } from '../support/site.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());

const PATIENCE = { timeout: 60_000, interval: 20 };

function setUp(settings, site = new Site(server)) {
  const client = new CohortClient({ redis: server.url, prefix: site.prefix, environment: {}, settings });
  const execution = (cohort, members) => site.execution({ cohort, source: site.source(members), settings });
  const queue = () => expect.poll(() => site.withStore(countQueue), PATIENCE);

  /** Starts a sync and stops it before a step. Gives the function that lets it finish. */
  async function holdBefore(step, cohort) {
    const [reached, released] = [Promise.withResolvers(), Promise.withResolvers()];
    const result = execution(cohort, ['held']).run(
      at('before', step, () => {
        reached.resolve();
        return released.promise;
      }),
    );
    await reached.promise;
    return () => {
      released.resolve();
      return result;
    };
  }
  return { site, client, execution, queue, holdBefore };
}

test('four silent commands hold up no other sync, and no push', async () => {
  const { site, client, queue } = setUp({});
  const stop = new AbortController();
  const source = { location: holdCommand('sleep 600', '.') };
  const blocked = ['a', 'b', 'c', 'd'].map((cohort) =>
    client.run({ cohort, source }, { signal: stop.signal }),
  );
  onTestFinished(async () => {
    stop.abort();
    await Promise.allSettled(blocked);
  });
  await queue().toEqual({ reading: 4, running: 0, waiting: 0 });

  await client.sync('e', ['ann']);
  await client.apply('e', { add: ['bob'] });
  expect(await site.members('e')).toEqual(['ann', 'bob']);
});

test('a sync keeps what it has read and its place for sources while it waits, and edits go on', async () => {
  const { site, client, execution, queue, holdBefore } = setUp({ maxRefreshes: 1, maxSources: 2 });
  await client.sync('edited', ['ann', 'bob']);
  const release = await holdBefore('Commit', 'first');
  const [second, third] = [execution('second', ['cy']), execution('third', ['di'])];
  const waiting = [await untilWaiting(second), await untilWaiting(third)];
  expect([stepsOf(second).includes('Ingest'), stepsOf(third).includes('Ingest')]).toEqual([true, false]);
  await queue().toEqual({ reading: 0, running: 1, waiting: 2 });

  await client.apply('edited', { add: ['eve'] });
  await client.remove('edited', ['ann']);
  expect(await site.members('edited')).toEqual(['bob', 'eve']);

  await Promise.all([release(), ...waiting.map(({ result }) => result)]);
  expect(stepsOf(second).filter((step) => step === 'Ingest')).toHaveLength(1);
  expect([await site.members('second'), await site.members('third')]).toEqual([['cy'], ['di']]);
  expect(await site.keys('queue')).toEqual([]);
});

test("a pin passes its own cohort's sync that waits for a place, and the sync stays in line", async () => {
  const { site, client, execution, holdBefore } = setUp({ maxSources: 1 });
  await client.sync('a', ['ann']);
  const release = await holdBefore('Ingest', 'first');
  const [passed, later] = [
    await untilWaiting(execution('a', ['bob'])),
    await untilWaiting(execution('b', ['di'])),
  ];

  await client.add('a', ['cy']);
  expect(await site.members('a')).toEqual(['ann', 'cy']);

  await Promise.all([release(), later.result]);
  expect(await site.members('a')).toEqual(['bob', 'cy']);
  expect(await passed.result).toMatchObject({ outcome: 'promoted' });
});

test('a pushed list is no edit, and waits for a refresh', async () => {
  using desk = new Desk(server, { settings: { maxRefreshes: 1 } });
  const { site, client, queue, holdBefore } = setUp({ maxRefreshes: 1 }, desk.site);
  await client.sync('a', ['ann']);
  await desk.mixpanel('members', 'session', 1, 1, ['bob']);
  const release = await holdBefore('Commit', 'first');
  const replaced = desk.apply();
  await queue().toEqual({ reading: 0, running: 1, waiting: 1 });
  await Promise.all([release(), replaced]);
  expect(await site.members('a')).toEqual(['bob']);
});

test('a retry hides no failure from status --check', async () => {
  const { site, client, holdBefore } = setUp({});
  const source = { location: holdCommand('sleep 600', '.'), sourceTimeout: 0.1 };
  await expect(client.run({ cohort: 'a', source })).rejects.toThrow('printed nothing');
  const release = await holdBefore('Ingest', 'a');
  const status = await site.status('a');
  expect([status.state, needsAttention(status)]).toEqual(['loading', true]);
  await release();
  expect(needsAttention(await site.status('a'))).toBe(false);
});

test('sync --all finishes every cohort after its output and its log have been closed', async () => {
  const site = new Site(server);
  const cwd = temporaryFolder();
  const cohorts = ['a', 'b', 'c'].map((id) => ({ id, source: site.file([id]) }));
  writeFileSync(
    join(cwd, 'cohort-sync.config.json'),
    JSON.stringify({ cohorts, settings: { maxSources: 1 } }),
  );
  const command = [process.execPath, builtCommand, 'sync', '--all', '--verbose', ...site.args];
  const result = await run('bash', ['-o', 'pipefail', '-c', '"$@" 2>&1 | head -1', 'bash', ...command], {
    cwd,
  });
  expect(result.exitCode).toBe(0);
  for (const { id } of cohorts) expect(await site.members(id)).toEqual([id]);
});
