import { afterAll, beforeAll, expect, test } from 'vitest';
import { removeMarkers } from '../../lib/store/markers.js';
import { type Server, startServer } from '../../scripts/servers/index.js';
import { crash } from '../support/execution.js';
import { ids, Site, sorted } from '../support/site.js';

let server: Server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

test('a delete that dies after removing its markers is finished, and not taken for a lost shard', async () => {
  const site = new Site(server);
  await site.sync('a', ids(0, 20));
  const deletion = site.execution({ cohort: 'a', action: 'delete', settings: { lease: 1 } });
  await expect(deletion.run(crash('before', 'Promote'))).rejects.toThrow('Crashed');
  // As far as Promote gets before it changes the record.
  await site.withStore((store) => removeMarkers(store, 'a'));

  const result = await site.sync('a', ids(10, 20));

  expect(result).toMatchObject({ outcome: 'promoted', earlier: { action: 'delete', removed: 20 } });
  expect(result.rebuilt).toBeUndefined();
  expect(await site.members('a')).toEqual(sorted(ids(10, 20)));
  await expect(site.run({ cohort: 'a', action: 'rollback' })).rejects.toThrow('no previous version');
});

test('a delete that dies after removing its markers is rolled back without a rebuild', async () => {
  const site = new Site(server);
  await site.sync('a', ids(0, 20));
  const deletion = site.execution({ cohort: 'a', action: 'delete', settings: { lease: 1 } });
  await expect(deletion.run(crash('before', 'Promote'))).rejects.toThrow('Crashed');
  await site.withStore((store) => removeMarkers(store, 'a'));

  const result = await site.run({ cohort: 'a', action: 'rollback' });

  expect(result).toMatchObject({ outcome: 'promoted', size: 20, added: 20 });
  expect(result.rebuilt).toBeUndefined();
  expect(await site.members('a')).toEqual(sorted(ids(0, 20)));
});
