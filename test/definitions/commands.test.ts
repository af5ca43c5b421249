import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { startServer } from '../../scripts/servers/index.js';
import { keysHolding } from '../erasure/support.js';
import { clientOf, hashesOf, KEY } from '../schemes/support.js';
import { spawnCli } from '../support/cli.js';
import { ids, Site } from '../support/site.js';
import { Checkout, HASHED, provideKey } from './support.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());
provideKey();

const PATIENCE = { timeout: 60_000 };

test("commands take the folder's prefix, and an option or a variable wins", async () => {
  const [site, plain] = [new Site(server), new Site(server, 'cs')];
  const here = new Checkout(site, [{ id: 'beta', source: 'beta.txt' }]);
  await site.sync('beta', ['ann', 'bob']);
  await plain.sync('beta', ['ann', 'zed']);

  expect(await here.cli('erase', 'ann', '--yes')).toMatchObject({ exitCode: 0 });
  expect(await site.members('beta')).toEqual(['bob']);
  const elsewhere = new Checkout(site);
  expect((await elsewhere.cli('export', 'beta', '--config', here.path)).stdout).toBe('bob\n');
  elsewhere.env.COHORT_SYNC_CONFIG = here.path;
  expect((await elsewhere.cli('memberships', 'bob')).stdout).toBe('beta\n');
  expect((await here.cli('memberships', 'zed', '--prefix', 'cs')).stdout).toBe('beta\n');
  elsewhere.env.COHORT_SYNC_PREFIX = 'cs';
  expect((await elsewhere.cli('memberships', 'zed')).stdout).toBe('beta\n');

  expect(await here.cli('delete', 'beta', '--yes')).toMatchObject({ exitCode: 0 });
  expect(await site.members('beta')).toEqual([]);
  expect(await plain.members('beta')).toEqual(['ann', 'zed']);
}, 120_000);

test("another source of a configured cohort is read under the cohort's rules", async () => {
  const site = new Site(server);
  const beta = { id: 'beta', source: 'beta.txt', groupType: 'Email', settings: { maxSize: 2 } };
  const here = new Checkout(site, [beta], HASHED);
  here.write('big.txt', ['a@example.com', 'b@example.com', 'c@example.com']);
  here.write('small.txt', ['Di@example.com']);

  expect(await here.cli('sync', 'beta', 'big.txt')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/max-?size/i),
  });
  expect(await here.cli('sync', 'beta', 'small.txt')).toMatchObject({ exitCode: 0 });
  expect(await site.members('beta', 'Email')).toEqual(hashesOf(['di@example.com']));
  expect(await keysHolding(site, '@example.com')).toEqual([]);
  expect((await site.status('beta')).definition.source).toBe(join(here.cwd, 'beta.txt'));
}, 120_000);

test('a command is only named in Redis, and never run from there', async () => {
  const site = new Site(server);
  const exec = 'PASSWORD=hunter2 /bin/echo ann; echo x >> runs # swordfish';
  const here = new Checkout(site, [{ id: 'beta', source: { exec } }]);
  await here.client.sync('beta');
  await here.cli('sync', 'typed', '--exec', exec);

  for (const cohort of ['beta', 'typed']) {
    expect((await site.status(cohort)).definition.source).toBe('the output of echo');
    await expect(clientOf(site).sync(cohort)).rejects.toThrow('Only its config can give its source');
  }
  for (const secret of ['hunter2', 'swordfish']) expect(await keysHolding(site, secret)).toEqual([]);
  expect(readFileSync(join(here.cwd, 'runs'), 'utf8')).toBe('x\nx\n');
}, 120_000);

test('a relative source means the same file from another folder', async () => {
  const site = new Site(server);
  const [here, there] = [new Checkout(site), new Checkout(site)];
  here.write('ids.txt', ['ann']);
  there.write('ids.txt', ['zed']);
  await here.cli('sync', 'beta', 'ids.txt', ...site.args);
  here.write('ids.txt', ['ann', 'bob']);
  expect(await there.cli('sync', 'beta', ...site.args)).toMatchObject({ exitCode: 0 });
  expect(await site.members('beta')).toEqual(['ann', 'bob']);
}, 120_000);

test('run defines cohorts before their first sync, and again when its config changes', async () => {
  const site = new Site(server);
  const beta = { id: 'beta', source: 'missing.txt', groupType: 'Email', settings: { maxSize: 3 } };
  const here = new Checkout(site, [beta], HASHED);
  const env = { ...here.env, COHORT_SYNC_PUSH_KEYS: 'a-long-enough-push-key' };
  const run = spawnCli(['run', '--port', '0'], { cwd: here.cwd, env });
  onTestFinished(() => void run.child.kill('SIGKILL'));
  const [, url] = await run.printed(/Listening on (\S+)/);

  const response = await fetch(`${url}/v1/cohorts/beta/changes`, {
    method: 'POST',
    headers: { authorization: `Bearer ${env.COHORT_SYNC_PUSH_KEYS}` },
    body: JSON.stringify({ add: ['Ann@Example.com'] }),
  });
  expect(response.ok).toBe(true);
  await expect.poll(() => site.members('beta', 'Email'), PATIENCE).toEqual(hashesOf(['ann@example.com']));
  await expect(clientOf(site, KEY).sync('beta', ids(0, 4))).rejects.toMatchObject({ name: 'SourceTooLarge' });

  here.configure([{ ...beta, settings: { maxSize: 5 }, staleAfter: '2 hours' }], HASHED);
  const redefined = { staleAfter: 7200, definition: { settings: { maxSize: 5 } } };
  await expect.poll(() => site.status('beta'), PATIENCE).toMatchObject(redefined);
  expect(await clientOf(site, KEY).sync('beta', ids(0, 4))).toMatchObject({ outcome: 'promoted' });
}, 120_000);
