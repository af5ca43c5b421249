import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ProxyKeys } from '../../lib/amplitude/proxy-keys.js';
import { Keys } from '../../lib/store/keys.js';
import { execute } from '../../lib/surfaces/local/execution.js';
import { checkout } from '../../scripts/programs.js';
import { type Server, startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { run } from '../support/process.js';
import { ids, Site, sorted } from '../support/site.js';

const RUNTIME = `
  const { handler } = await import('./' + process.argv[2] + '/index.mjs');
  const context = { awsRequestId: 'request-1', getRemainingTimeInMillis: () => 900000 };
  const reply = await handler(JSON.parse(process.argv[3]), context).then(
    (output) => ({ output }),
    ({ name, message }) => ({ error: { name, message } }),
  );
  console.log(JSON.stringify(reply));
`;

let server: Server;
// Far from any node_modules, as on Lambda.
const folder = temporaryFolder();
beforeAll(async () => {
  server = await startServer({ password: 'hunter2' });
  cpSync(join(checkout, 'dist/lambda'), folder, { recursive: true });
  writeFileSync(join(folder, 'runtime.mjs'), RUNTIME);
});
afterAll(() => server.stop());

function lambdasOn(site: Site, more = {}) {
  const logs: Record<string, unknown>[] = [];
  const invoke = async (name: string, event: unknown) => {
    const env = {
      COHORT_SYNC_REDIS: server.url,
      COHORT_SYNC_PREFIX: site.prefix,
      COHORT_SYNC_PARTITIONS: '2',
      ...more,
    };
    const { stdout, stderr } = await run(
      process.execPath,
      ['runtime.mjs', name.toLowerCase(), JSON.stringify(event)],
      { cwd: folder, env },
    );
    const lines = `${stderr}${stdout}`
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    const { output, error } = lines.pop();
    logs.push(...lines);
    if (error) throw Object.assign(new Error(), error);
    return output;
  };
  return { invoke, logs };
}

test('the built bundles run a refresh, a verify and GC, with JSON logs and metrics', async () => {
  const site = new Site(server);
  const { invoke, logs } = lambdasOn(site);
  await site.sync('a', ids(0, 100));

  const request = { cohort: 'a', source: site.source(ids(10, 100)), settings: { keepChanges: 0 } };
  expect(await execute({ id: 'one', request, startedAt: Date.now() }, invoke)).toMatchObject({
    added: 10,
    removed: 10,
  });
  expect(await site.members('a')).toEqual(sorted(ids(10, 100)));
  const verify = { cohort: 'a', action: 'verify' } as const;
  expect(await execute({ id: 'two', request: verify, startedAt: Date.now() }, invoke)).toMatchObject({
    outcome: 'unchanged',
  });
  expect((await invoke('gc', { deep: true, settings: { keepPrevious: 0 } })).report.keys).toBeGreaterThan(0);

  expect(logs).toContainEqual(
    expect.objectContaining({ level: 'INFO', step: 'Promote', cohort: 'a', execution: 'one' }),
  );
  expect(logs).toContainEqual(expect.objectContaining({ _aws: expect.anything(), Cohort: 'a', Size: 100 }));
  expect(logs.filter((entry) => 'IndexWrites' in entry && entry.Cohort === 'a')).toHaveLength(2);
  expect(JSON.stringify(logs)).not.toContain('hunter2');
});

test("a verify leaves no id in an execution's history", async () => {
  const site = new Site(server);
  const { invoke, logs } = lambdasOn(site);
  await site.sync('a', ['user-1']);
  await server.client.sadd(`${site.prefix}:m:User:user-2`, 'a');
  const history: unknown[] = [];
  const recording = async (name, event) => history[history.push(await invoke(name, event)) - 1];

  const request = { cohort: 'a', action: 'verify' } as const;
  expect(await execute({ id: 'one', request, startedAt: Date.now() }, recording)).toMatchObject({
    removed: 1,
  });

  expect(JSON.stringify([history, logs])).not.toMatch(/user-\d/);
});

test("a function uses the evaluation-proxy's index when its environment says so", async () => {
  const { invoke } = lambdasOn(new Site(server), { COHORT_SYNC_AMPLITUDE_PROJECT: '123' });
  await server.client.hset(ProxyKeys.of({ project: '123' }).descriptions, 'a', '{}');
  await server.client.sadd(
    `${new Keys('cs', ProxyKeys.of({ project: '123' })).memberPrefix('User')}ann`,
    'a',
  );
  expect(await invoke('admin', { operation: 'memberships', groupType: 'User', id: 'ann' })).toEqual(['a']);
});

test('a payload is validated', async () => {
  const { invoke } = lambdasOn(new Site(server));
  const request = { cohort: 'a', action: 'verify', settings: { concurrency: 0 } } as const;

  await expect(invoke('diff', { partition: 1 })).rejects.toMatchObject({ name: 'InvalidRequest' });
  await expect(execute({ id: 'one', request, startedAt: 0 }, invoke)).rejects.toThrow(
    'settings.concurrency: must be',
  );
});
