import { afterAll, expect, test } from 'vitest';
import { startServer } from '../../scripts/servers/index.js';
import { Checkout, HASHED, provideKey } from '../definitions/support.js';
import { keysHolding } from '../erasure/support.js';
import { hashesOf } from '../schemes/support.js';
import { Desk } from './support.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());
provideKey();

const WAITING = {
  'a push': (desk) => desk.plain({ add: ['ann@private.org'] }),
  'half a list': (desk) => desk.mixpanel('members', 'session', 1, 2, ['ann@private.org']),
};

test.each(Object.keys(WAITING))(
  '%s that waits fixes the group type, until a delete removes it',
  async (kind) => {
    using desk = new Desk(server);
    const { site, client } = desk;
    const here = new Checkout(
      site,
      [{ id: 'a', source: site.file(['bob@private.org']), groupType: 'Email' }],
      HASHED,
    );
    await WAITING[kind](desk);
    await expect(here.client.sync('a')).rejects.toThrow('group type');
    await expect(client.apply('a', { add: ['x'] }, { groupType: 'Device' })).rejects.toThrow('group type');
    expect(await site.status('a')).toMatchObject({ groupType: 'User' });

    await here.client.delete('a');
    await here.client.sync('a');
    await here.client.resume('a');
    expect(await site.members('a', 'Email')).toEqual(hashesOf(['bob@private.org']));
    expect(await keysHolding(site, 'private.org')).toEqual([]);
  },
);

test('a push that waits in a deleted cohort goes when a sync changes the group type', async () => {
  using desk = new Desk(server);
  const { site, client } = desk;
  await client.sync('a', ['ann']);
  await client.delete('a');
  await desk.plain({ add: ['cy@hidden.org'] });
  expect(await keysHolding(site, 'hidden.org')).toHaveLength(1);
  await client.sync('a', ['phone'], { groupType: 'Device' });
  await client.resume('a');
  expect(await site.members('a', 'Device')).toEqual(['phone']);
  expect(await keysHolding(site, 'hidden.org')).toEqual([]);
});

test('after a delete, a push may give the cohort another group type', async () => {
  using desk = new Desk(server);
  const { site, client } = desk;
  await client.apply('a', { add: ['ann'] });
  await client.add('a', ['bob']);
  await client.delete('a');
  await client.apply('a', { add: ['phone'] }, { groupType: 'Device' });
  await client.resume('a');
  expect(await site.members('a', 'Device')).toEqual(['phone']);
  expect(await site.members('a')).toEqual([]);
});
