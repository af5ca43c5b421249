import { cpSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { startCluster, startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { runCli, spawnCli } from '../support/cli.js';
import { ids, sorted } from '../support/site.js';
import {
  DECIDED,
  decide,
  ERASED,
  expectDecided,
  filesIn,
  indexOf,
  loadFleet,
  VaultedSite,
} from './support.js';

const server = await startServer();
afterAll(() => server.stop());

const PATIENCE = { timeout: 60_000, interval: 100 };
const PUSH_KEY = 'a-key-for-pushes-that-is-long-enough';

/** A machine with its own state folder, on which nobody has named a vault. */
function machine(site, { cohorts = [], ...config } = {}) {
  const [cwd, state] = [temporaryFolder(), temporaryFolder()];
  writeFileSync(
    join(cwd, 'cohort-sync.config.json'),
    JSON.stringify({ prefix: site.prefix, cohorts, ...config }),
  );
  const env = {
    COHORT_SYNC_REDIS: site.redis.url,
    COHORT_SYNC_VAULT: undefined,
    COHORT_SYNC_PUSH_KEYS: PUSH_KEY,
    XDG_STATE_HOME: state,
  };
  const start = (...args) => {
    const running = spawnCli(['run', ...args], { cwd, env });
    onTestFinished(() => void running.child.kill('SIGKILL'));
    return running;
  };
  return { state, start, cli: (...args) => runCli(args, { cwd, env }), client: site.clientAt(state) };
}

test('under run, with default settings, an emptied Redis fills again with every source gone', async () => {
  const site = new VaultedSite(server);
  const source = site.file([...ids(0, 30), ERASED]);
  const { start, cli, client } = machine(site, {
    cohorts: [{ id: 'pinned', source, schedule: 'rate(1 hour)' }],
  });
  const run = start('--port', '0');
  const [, url] = await run.printed(/Listening on (\S+)/);
  await run.printed(/pinned: promoted/);
  await loadFleet(client);
  await decide(client);
  await expect.poll(async () => (await site.keys('vault:unkept')).length, PATIENCE).toBe(0);
  const answer = await fetch(`${url}/v1/cohorts/pushed/changes`, {
    method: 'POST',
    headers: { authorization: `Bearer ${PUSH_KEY}` },
    body: JSON.stringify({ remove: ['late'] }),
  });
  expect(answer.status).toBe(202);
  rmSync(source);
  await server.restart();

  await run.printed(/The vault has given back 5 cohorts/);
  await expect.poll(() => indexOf(site), PATIENCE).toEqual({ ...DECIDED, pushed: sorted(ids(401, 19)) });
  await client.apply('pushed', { add: ['late'] });
  // The schedule has lost its last tick too, and must not take the cohort for a new one.
  await expect
    .poll(() => server.client.hget(`${site.prefix}:ticks`, 'refresh of "pinned"'), PATIENCE)
    .toMatch(/"failed":false/);
  expect((await cli('status')).stdout).toMatch(/Vault: .* for everything.*\n +Restored: +5 cohorts/);
  expect(await (await fetch(`${url}/metrics`)).text()).toContain(
    'cohort_sync_vault_last_restore_timestamp_seconds{',
  );

  run.child.kill('SIGTERM');
  expect(await run.result).toMatchObject({ exitCode: 0 });
  await expectDecided(site, client);
});

test('a standby takes over from a keeper that has stopped, and the old vault then empties itself', async () => {
  const site = new VaultedSite(server);
  const cohorts = [{ id: 'beta', source: site.file(['ann', 'bob']) }];
  const [first, second] = [machine(site, { cohorts }), machine(site, { cohorts })];
  const keeper = first.start();
  await keeper.printed(/beta: promoted/);
  const standby = second.start();
  await standby.printed(/Running 1 cohort/);
  // This one can open neither vault, so the keeper keeps for it.
  await site.client().remove('beta', ['ann']);
  expect(filesIn(second.state)).toEqual([]);

  keeper.child.kill('SIGTERM');
  await keeper.result;
  await expect.poll(() => filesIn(second.state).join(), PATIENCE).toMatch(/pins\//);
  await expect.poll(async () => (await site.keys('vault:unkept')).length, PATIENCE).toBe(0);
  await site.flush();
  await standby.printed(/The vault has given back 1 cohort/);
  await expect.poll(() => site.members('beta'), PATIENCE).toEqual(['bob']);

  await first.start().printed(/has taken over, so .* has been emptied/);
  expect(filesIn(first.state)).toEqual([]);
});

test('doctor says where the vault is, or that there is none', async () => {
  const site = new VaultedSite(server);
  await site.client().sync('beta', ['ann']);
  const findingOf = async (options) =>
    (await site.client(options).doctor()).find(({ check }) => check === 'vault');

  expect((await findingOf()).detail).toContain(`${site.vault} is 0 s behind`);
  expect(await findingOf({ vault: false })).toMatchObject({ status: 'warning' });
  await site.flush();
  expect(await findingOf()).toMatchObject({
    status: 'failed',
    detail: expect.stringContaining('Run restore'),
  });
});

test('run does not start without a vault that it can write', async () => {
  const site = new VaultedSite(server);
  const { cli } = machine(site, { vault: join(site.file([]), 'vault') });

  expect(await cli('run')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/--vault.*StateDirectory/),
  });
});

test('a decision that nobody can keep is applied, and exits with 1', async () => {
  const site = new VaultedSite(server);
  await site.client().sync('beta', ['ann', 'bob']);
  const { cli } = machine(site, { vault: 'another' });

  expect(await cli('remove', 'beta', 'ann')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('applied, but not yet kept'),
  });
  expect(await site.members('beta')).toEqual(['bob']);
  await site.flush();
  expect(await cli('status', '--check', '--vault', site.vault)).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining('Run restore'),
  });
});

test('a copy of the folder is a backup, and restore fills another cluster or prefix from a vault', async () => {
  const site = new VaultedSite(server);
  await loadFleet(site.client());
  await decide(site.client());
  const backup = join(temporaryFolder(), 'backup');
  cpSync(site.vault, backup, { recursive: true });
  const stateOf = () => [...site.entries(), ...filesIn(backup)].map((path) => [path, statSync(path).mtimeMs]);
  const before = stateOf();

  await using cluster = await startCluster();
  for (const { target, from } of [
    { target: new VaultedSite(server), from: backup },
    { target: new VaultedSite(cluster, site.prefix), from: site.vault },
  ]) {
    const restored = await runCli(['restore', from, ...target.args, '--vault', target.vault]);
    expect(restored).toMatchObject({
      exitCode: 0,
      stdout: `Restored 5 cohorts and 1 erased id from ${from}.\n`,
    });
    expect(await indexOf(target)).toEqual(DECIDED);

    // It now has a vault of its own.
    await target.flush();
    await target.client().restore();
    await expectDecided(target, target.client());
  }
  expect(stateOf()).toEqual(before);
});
