import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { examineRedis } from '../../lib/surfaces/doctor/redis.js';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { runCli, spawnCli } from '../support/cli.js';
import { Site } from '../support/site.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());

const PATIENCE = { timeout: 60_000 };

/** A folder with a config, whose prefix is the only one that the commands are told. */
function setUp(cohorts, more = {}) {
  const site = new Site(server);
  const cwd = temporaryFolder();
  const write = (name, text) => writeFileSync(join(cwd, name), text);
  const configure = (next, rest = more) =>
    write('cohort-sync.config.json', JSON.stringify({ prefix: site.prefix, cohorts: next, ...rest }));
  configure(cohorts);
  const options = { cwd, env: { COHORT_SYNC_REDIS: server.url } };
  const start = (...args) => {
    const running = spawnCli(['run', ...args], options);
    onTestFinished(() => void running.child.kill('SIGKILL'));
    return running;
  };
  return { site, cwd, write, configure, start, cli: (...args) => runCli(args, options) };
}

test('run loads, follows schedules, requests and edits, serves, and stops cleanly', async () => {
  const often = { id: 'often', source: 'often.txt', schedule: 'rate(1 second)' };
  const asked = { id: 'asked', source: 'asked.txt', staleAfter: '2 hours', marker: 's3://b/_SUCCESS' };
  const more = { stack: 'Mine' };
  const { site, write, configure, start } = setUp([often, asked], more);
  write('often.txt', 'ann\n');
  write('asked.txt', 'bob\n');
  const run = start('--port', '0');
  const [, url] = await run.printed(/Listening on (\S+)/);
  for (const line of [/often: promoted/, /asked: promoted/, /Taking requests/]) await run.printed(line);
  expect(await site.status('asked')).toMatchObject({ staleAfter: 7200 });
  expect(await (await fetch(`${url}/metrics`)).text()).toContain('cohort_sync_stale{cohort="asked"} 0');

  write('cohort-sync.config.json', '{"cohorts": [');
  await run.printed(/The last good config stays in force. Cannot read .* as JSON/);
  write('often.txt', 'cy\n');
  await expect.poll(() => site.members('often'), PATIENCE).toEqual(['cy']);
  configure([{ ...often, schedule: '61 * * * *' }]);
  await run.printed(/stays in force. .*cohorts.0.schedule: 61 \* \* \* \* is not a valid schedule/);
  const configRejected = async () => (await site.status('often')).configRejected;
  await expect.poll(configRejected, PATIENCE).toMatch(/rejected an edit.*61 \* \* \* \*/);
  expect(await (await fetch(`${url}/metrics`)).text()).toContain('cohort_sync_config_rejected 1');
  expect(await runCli(['status', '--check', ...site.args])).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining('rejected an edit'),
  });
  expect(await examineRedis(site.location)).toContainEqual(
    expect.objectContaining({ check: 'config', status: 'failed' }),
  );

  configure([asked, { id: 'added', source: { exec: 'cat asked.txt' } }]);
  await run.printed(/added: promoted/);
  await expect.poll(configRejected, PATIENCE).toBeUndefined();
  write('asked.txt', 'di\n');
  await server.client.publish(`${site.prefix}:requests`, '{"message_id": "1", "cohort": "added"}');
  await expect.poll(() => site.members('added'), PATIENCE).toEqual(['di']);
  expect(await site.members('asked')).toEqual(['bob']);

  run.child.kill('SIGTERM');
  const { exitCode, stderr } = await run.result;
  expect(exitCode).toBe(0);
  expect(stderr.match(/only on AWS.*/g)).toEqual(['only on AWS, and do nothing here: stack, marker.']);
  expect(stderr).not.toContain('Check --prefix');
  expect(stderr).toMatch(/"often" has left the config/);
});

test('another copy takes up the tick of one that was killed, and SIGTERM lets it finish', async () => {
  // Each attempt waits for the file, or for its own parent to die.
  const exec =
    'echo x >> attempts; echo begun >&2; until [ -e go ]; do kill -0 $PPID || exit 1; sleep 0.05; done; echo ann';
  const { site, cwd, write, start } = setUp([{ id: 'slow', source: { exec } }], { settings: { lease: 2 } });
  const first = start();
  await first.printed(/begun/);
  const second = start();
  await second.printed(/Running 1 cohort/);
  first.child.kill('SIGKILL');

  await second.printed(/begun/);
  second.child.kill('SIGTERM');
  await second.printed(/Stopping/);
  write('go', '');
  expect(await second.result).toMatchObject({ exitCode: 0 });
  expect(await site.members('slow')).toEqual(['ann']);
  expect(readFileSync(join(cwd, 'attempts'), 'utf8')).toBe('x\nx\n');
});

test('sync takes a source from the config, and --all goes on past a failure', async () => {
  const { site, write, cli } = setUp(['a', 'missing', 'b'].map((id) => ({ id, source: `${id}.txt` })));
  write('a.txt', 'ann\n');
  write('b.txt', 'bob\n');
  expect(await cli('sync', 'a')).toMatchObject({ exitCode: 0 });
  expect(await site.members('a')).toEqual(['ann']);
  expect(await cli('sync', 'other')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/"other" needs a source/),
  });

  const { exitCode, stdout, stderr } = await cli('sync', '--all');
  expect(exitCode).toBe(1);
  expect(stdout).toMatch(/3 cohorts: 1 unchanged, 1 promoted, 1 failed.\n$/);
  expect(stderr).toMatch(/^error: .*"missing".*missing.txt does not exist/);
  expect(await site.members('b')).toEqual(['bob']);
});
