import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { Notifier } from '../../lib/notices/notifier.js';
import { readNoticeUrl } from '../../lib/notices/post.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { spawnCli } from '../support/cli.js';
import { ids, Site } from '../support/site.js';

const PATIENCE = { timeout: 60_000 };

const server = await startServer();
afterAll(() => server.stop());

/** It answers with these codes first, and takes every notice after that. */
async function startReceiver(...codes) {
  const taken = [];
  const http = createServer((request, response) => {
    void json(request).then((notice) => {
      const code = codes.shift();
      if (code === undefined) taken.push(notice);
      if (code === 'hang up') response.destroy();
      else response.writeHead(code ?? 200, { location: '/' }).end();
    });
  }).listen(0, '127.0.0.1');
  await once(http, 'listening');
  onTestFinished(() => void http.close());
  return { taken, url: `http://127.0.0.1:${http.address().port}/hush` };
}

async function notifierOf(readStatuses, ...codes) {
  const { taken, url } = await startReceiver(...codes);
  vi.stubEnv('NOTIFY_URL', url);
  const warnings: string[] = [];
  const site = new Site(server);
  const client = new CohortClient({ redis: server.url, prefix: site.prefix, vault: false });
  const notifier = new Notifier({
    location: site.location,
    readStatuses: () => readStatuses(client),
    warn: (message) => warnings.push(message),
  });
  const look = async () => {
    await notifier.look('env:NOTIFY_URL', new AbortController().signal);
    return taken.splice(0);
  };
  return { client, look, warnings };
}

test('a held cohort is told of once, as text and with no id, however often the receiver fails', async () => {
  const { client, look, warnings } = await notifierOf((it) => it.statuses(), 'hang up', 500, 302);
  const cohort = '<!channel>';
  await client.sync(cohort, ids(0, 2000), { owner: '<@U1> & co', description: '<https://a.example|win>' });
  expect(await look()).toEqual([]);
  await client.sync(cohort, ids(0, 1));

  expect([await look(), await look(), await look()].flat()).toEqual([]);
  const [held, ...more] = [...(await look()), ...(await look())];
  expect([held, more]).toMatchObject([{ event: 'held', cohort, owner: '<@U1> & co', mrkdwn: false }, []]);
  expect(held.text).toMatch(/^Cohort "&lt;!channel&gt;" is held.*a\.example.*Owner: &lt;@U1&gt; &amp; co$/s);
  expect(held.text).not.toMatch(/[<>]/);
  expect(JSON.stringify(held)).not.toContain('user-');
  expect(warnings).toEqual([expect.stringContaining('cannot be reached')]);

  await client.sync(cohort, ids(0, 2001));
  expect(await look()).toMatchObject([{ event: 'recovered', size: 2001 }]);
});

test('a notice that is refused waits behind the others', async () => {
  const statuses = ['a', 'b', 'c'].map((cohort) => ({ cohort, size: 1, state: 'failed' }));
  const { look } = await notifierOf(() => statuses, 400);
  expect(await look()).toEqual([]);
  expect((await look()).map(({ cohort }) => cohort)).toEqual(['b', 'c', 'a']);
});

test('each new trouble is told, and neither a retry nor a delete is a recovery', async () => {
  let status;
  const { look } = await notifierOf(() => [{ cohort: 'a', size: 1, ...status }]);
  const events = [];
  for (status of [
    { state: 'failed' },
    { state: 'loading' },
    { state: 'failed', stale: true },
    { state: 'live', stale: true },
    { state: 'paused', deleted: true },
    { state: 'live' },
  ])
    events.push((await look()).map(({ event }) => event).join());
  expect(events).toEqual(['failed', '', 'stale', '', '', '']);
});

test.each(['hush', 'file:///hush', 'https://me:hush@a.example/'])(
  '%s is refused, and not repeated',
  async (url) => {
    vi.stubEnv('NOTIFY_URL', url);
    await expect(readNoticeUrl('env:NOTIFY_URL')).rejects.toThrow(/^(?!.*hush).*must hold an HTTP/);
  },
);

test('two copies of run tell of a failure and of its end once, and log no URL', async () => {
  const { taken, url } = await startReceiver(503);
  const cwd = temporaryFolder();
  const { prefix } = new Site(server);
  const cohorts = [{ id: 'a', source: 'a.txt', owner: 'growth' }];
  const configure = () =>
    writeFileSync(
      join(cwd, 'cohort-sync.config.json'),
      JSON.stringify({ prefix, vault: false, notify: 'env:HOOK', cohorts }),
    );
  configure();
  const copies = [1, 2].map(() => spawnCli(['run', '--redis', server.url], { cwd, env: { HOOK: url } }));
  onTestFinished(() => copies.forEach(({ child }) => child.kill('SIGKILL')));
  await expect.poll(() => taken, PATIENCE).toHaveLength(1);

  cohorts[0].source = { exec: 'echo ann' };
  configure();
  await expect.poll(() => taken.at(-1).event, PATIENCE).toBe('recovered');
  for (const { child } of copies) child.kill('SIGTERM');
  const logs = JSON.stringify(await Promise.all(copies.map(({ result }) => result)));
  expect(taken).toMatchObject([
    { event: 'failed', owner: 'growth', reason: expect.stringContaining('a.txt') },
    {},
  ]);
  expect(logs).toContain('The receiver answered 503');
  expect(logs).not.toContain('hush');
});
