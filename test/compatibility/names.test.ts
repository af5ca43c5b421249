// A name may be added. None of the release's may go, so a failure here is mended in the product.
import { readFileSync, realpathSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { checkout } from '../../scripts/programs.js';
import { startServer } from '../../scripts/servers/index.js';
import { spawnCli } from '../support/cli.js';
import { loadData } from './frozen-data.js';
import { frozenList, LISTS } from './names/index.js';

/** They reported losses that the vault now mends. CHANGELOG.md has the step. */
const RETIRED = /CohortStatus\.(erasure = list lost|inbox\.mayHaveLost|pins\.lostAt)$/;

test.each(Object.keys(LISTS))('every released name in %s.txt remains', async (kind) => {
  const released = readFileSync(frozenList(kind), 'utf8').trimEnd().split('\n');

  const today = new Set(await LISTS[kind](realpathSync(checkout)));

  expect(released.filter((name) => !today.has(name) && !RETIRED.test(name))).toEqual([]);
});

// No option has these variables, so the help does not list them.
test('serve takes its keys from the same variables, and has the same routes', async () => {
  await using server = await startServer();
  await loadData(server, 1);
  // This cohort has lost members, so no list of its group type would be given.
  await server.client.srem('cs:cohorts', 'damaged');
  const env = { COHORT_SYNC_API_KEY: 'a', COHORT_SYNC_SECRET_KEY: 's', COHORT_SYNC_DEPLOYMENT_KEYS: 'd' };
  const serve = spawnCli(['serve', '--port', '0', '--redis', server.url], { env });
  onTestFinished(() => void serve.child.kill('SIGKILL'));
  const [url] = await serve.printed(/http:\/\/127\.0\.0\.1:\d+/);
  const get = async (path, authorization) => (await fetch(url + path, { headers: { authorization } })).json();

  expect(await get('/sdk/v2/memberships/User/user-20', 'Api-Key d')).toEqual(['live', 'paused']);
  expect(await get('/sdk/v1/cohort/live', `Basic ${btoa('a:s')}`)).toMatchObject({
    cohortId: 'live',
    groupType: 'User',
    size: 11,
    lastModified: expect.any(Number),
    memberIds: expect.arrayContaining(['Zoë']),
  });
});
