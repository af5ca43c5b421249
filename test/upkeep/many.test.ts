import { expect, test } from 'vitest';
import { verifyPassSchema } from '../../lib/contract/verify.js';
import { runAdmin } from '../../lib/surfaces/local/run-admin.js';
import { startServer } from '../../scripts/servers/index.js';
import { ids, Site } from '../support/site.js';

test('one pass reads each index key once, and doubts only a cohort whose entries differ', async () => {
  await using server = await startServer();
  const site = new Site(server);
  await site.sync('repeats', [...ids(0, 1200), ...ids(0, 5)]);
  await site.sync('devices', ids(0, 10), { groupType: 'Device' });
  await site.sync('swapped', ids(0, 10));
  await server.client.srem(`${site.prefix}:m:User:user-1`, 'swapped');
  await server.client.sadd(`${site.prefix}:m:User:user-11`, 'swapped');
  await server.client.config('RESETSTAT');

  // Time is short from the start, so each invocation hands over after one page.
  const options = { location: site.location, invocationMs: 60_000 };
  let pass = verifyPassSchema.parse({});
  do pass = await runAdmin({ operation: 'verify', pass }, options);
  while (pass.more);

  expect(pass.doubtful).toEqual(['swapped']);
  expect(Object.fromEntries(pass.exact)).toEqual({ devices: 10, repeats: 1200 });
  expect(await server.client.info('commandstats')).toContain('cmdstat_smembers:calls=1210,');

  await server.client.config('RESETSTAT');
  expect((await runAdmin({ operation: 'status' }, options)).map(({ state }) => state)).toEqual([
    'live',
    'live',
    'live',
  ]);
  expect(await server.client.info('commandstats')).toContain('cmdstat_mget:calls=2,');
});

test('cohorts that were refreshed during the pass share a second one', async () => {
  await using server = await startServer();
  const site = new Site(server);
  const cohorts = ['a', 'b', 'c'];
  await Promise.all(cohorts.map((cohort) => site.sync(cohort, ids(0, 600))));
  const options = { location: site.location, invocationMs: 60_000 };

  let pass = await runAdmin({ operation: 'verify', pass: verifyPassSchema.parse({}) }, options);
  await Promise.all(cohorts.map((cohort) => site.sync(cohort, ids(100, 600))));
  do pass = await runAdmin({ operation: 'verify', pass }, options);
  while (pass.more);

  expect(pass).toMatchObject({ second: true, doubtful: [], exact: cohorts.map((cohort) => [cohort, 600]) });
});
