import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { runCli, spawnCli } from '../support/cli.js';
import { Site } from '../support/site.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());

const PATIENCE = { timeout: 60_000 };

/** The formulas are listed before their inputs. */
function setUp() {
  const site = new Site(server);
  const cwd = temporaryFolder();
  const configure = (promo) => {
    const cohorts = [
      { id: 'copy', source: { anyOf: ['promo'] } },
      { id: 'promo', source: promo },
      { id: 'buyers', source: site.file(['ann', 'bob', 'cy']) },
      { id: 'out', source: site.file(['bob']) },
    ].map((cohort) =>
      typeof cohort.source === 'string'
        ? { ...cohort, source: { location: cohort.source, settle: 0 } }
        : cohort,
    );
    writeFileSync(
      join(cwd, 'cohort-sync.config.json'),
      JSON.stringify({ prefix: site.prefix, cohorts, settings: { lease: 2 } }),
    );
  };
  configure({ allOf: ['buyers'], noneOf: ['out'] });
  return { site, configure, options: { cwd, env: { COHORT_SYNC_REDIS: server.url } } };
}

test('sync --all loads inputs first, and sync and overlap take formulas and cohorts by hand', async () => {
  const { site, options } = setUp();
  const cli = (...args) => runCli(args, options);
  expect(await cli('sync', '--all')).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining('4 cohorts: 4 promoted'),
  });
  expect(await site.members('copy')).toEqual(['ann', 'cy']);

  expect(await cli('sync', 'x', '--any-of', 'out', '--any-of', 'copy', '--percent', '100')).toMatchObject({
    exitCode: 0,
  });
  expect(JSON.parse((await cli('overlap', 'x', 'out', '--json')).stdout)).toEqual({
    both: 1,
    onlyFirst: 2,
    onlySecond: 0,
  });
  expect(await cli('sync', 'y', '--none-of', 'out')).toMatchObject({ exitCode: 2 });
  expect(await cli('sync', 'y', '--all-of', 'buyers', '--none-of', 'uot')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('its input "uot" is unknown'),
  });
});

test('run loads formulas once their inputs are there, and follows other processes, its config and a loss', async () => {
  const { site, configure, options } = setUp();
  const run = spawnCli(['run'], options);
  onTestFinished(() => void run.child.kill('SIGKILL'));
  const copy = () => expect.poll(() => site.members('copy'), PATIENCE);
  await copy().toEqual(['ann', 'cy']);
  await site.sync('out', ['ann', 'bob']);
  await copy().toEqual(['cy']);
  configure({ allOf: ['buyers'] });
  await copy().toEqual(['ann', 'bob', 'cy']);
  expect((await site.status('promo')).totals.failures).toBe(0);

  await expect.poll(async () => (await site.status('copy')).state, PATIENCE).toBe('live');
  await server.client.flushall();
  await copy().toEqual(['ann', 'bob', 'cy']);
});
