import { afterAll, expect, test } from 'vitest';
import { startServer } from '../../scripts/servers/index.js';
import { KEY_REFERENCE, provideKey } from '../definitions/support.js';
import { runCli } from '../support/cli.js';
import { Site } from '../support/site.js';
import { clientOf, hashesOf, KEY } from './support.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());
provideKey();

test('the variable alone hashes no new group type, and the command says so', async () => {
  const site = new Site(server);
  const env = { COHORT_SYNC_HASH_KEY: KEY };
  const { stderr } = await runCli(['sync', 'a', site.file(['ann']), ...site.args], { env });
  expect(stderr).toContain('are not hashed');
  expect(await site.members('a')).toEqual(['ann']);

  const client = clientOf(site, undefined, { environment: { COHORT_SYNC_HASH_KEY: KEY } });
  await client.apply('b', { add: ['phone'] }, { groupType: 'Device' });
  expect(await site.members('b', 'Device')).toEqual(['phone']);
  await client.erase(['gone'], { groupType: 'Account', force: true });
  await client.sync('c', ['acme', 'gone'], { groupType: 'Account' });
  expect(await site.members('c', 'Account')).toEqual(['acme']);
}, 120_000);

test('it gives the key of a type that an option has hashed', async () => {
  const site = new Site(server);
  const client = clientOf(site, undefined, { environment: { COHORT_SYNC_HASH_KEY: KEY } });
  await client.sync('a', ['ann'], { hashKey: KEY_REFERENCE });
  await client.sync('b', ['ann', 'bob']);
  await client.apply('b', { add: ['cy'] });
  await client.erase(['bob']);
  expect(await site.members('b')).toEqual(hashesOf(['ann', 'cy']));
  expect(await client.memberships('ann')).toEqual(['a', 'b']);
  await expect(clientOf(site).sync('c', ['ann'])).rejects.toMatchObject({ name: 'WrongHashKey' });
});
