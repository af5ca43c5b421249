import { afterAll, expect, test } from 'vitest';
import { startServer } from '../../scripts/servers/index.js';
import { Desk } from '../pushes/support.js';
import { clientOf } from '../schemes/support.js';
import { ids, Site, sorted } from '../support/site.js';
import { versionsOf } from './support.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());

const [GOOD, BAD, WORSE] = [ids(0, 10), ids(1, 10), ids(2, 10)];

/** Loads the good export, lets things happen, and rolls back to it. */
async function afterUndoing(happen) {
  const site = new Site(server);
  const client = clientOf(site);
  await client.sync('a', GOOD);
  const [to] = await versionsOf(site, 'a');
  await happen(client);
  await client.rollback('a', { to });
  await client.resume('a');
  return { site, client, outcomeOf: async (members) => (await client.sync('a', members)).outcome };
}

test.each([
  ['a push', (client) => client.apply('a', { add: ['ann'] })],
  ['a pin', (client) => client.add('a', ['ann'])],
  ['an erasure', (client) => client.erase(['user-10'])],
])('an undone export is held although %s came after it', async (_, edit) => {
  const { outcomeOf } = await afterUndoing(async (client) => {
    await client.sync('a', BAD);
    await edit(client);
  });
  expect(await outcomeOf(BAD)).toBe('held');
});

test('every undone export is held, in any order of rows and with repeats, until it is forced', async () => {
  const { site, client, outcomeOf } = await afterUndoing(async (client) => {
    await client.sync('a', BAD);
    await client.apply('a', { add: ['ann'] });
    await client.sync('a', WORSE);
    await client.apply('a', { add: ['bob'] });
  });
  for (const members of [BAD, WORSE.toReversed(), [...BAD, BAD[0]]])
    expect(await outcomeOf(members)).toBe('held');
  expect(await site.members('a')).toEqual(sorted(GOOD));
  expect(await client.sync('a', BAD, { force: true })).toMatchObject({ outcome: 'promoted' });
  expect(await outcomeOf(WORSE)).toBe('held');
});

test('the export that it returns to is not held, although a later load of it was undone', async () => {
  const { client, outcomeOf } = await afterUndoing(async (client) => {
    for (const members of [BAD, GOOD, WORSE]) await client.sync('a', members);
  });
  await client.apply('a', { add: ['ann'] });
  expect(await outcomeOf(GOOD)).toBe('promoted');
  expect(await outcomeOf(BAD)).toBe('held');
});

test('undoing only pushes holds no export', async () => {
  const { client, outcomeOf } = await afterUndoing(async (client) => {
    await client.apply('a', { add: ['ann'] });
    await client.apply('a', { add: ['bob'] });
  });
  await client.apply('a', { add: ['cy'] });
  expect(await outcomeOf(GOOD)).toBe('promoted');
});

test('an export is held that was loaded while a push waited', async () => {
  const { outcomeOf } = await afterUndoing(async (client) => {
    await client.add('a', ['pinned']);
    await client.pause('a');
    await client.apply('a', { add: ['ann'] });
    await client.sync('a', BAD);
    await client.resume('a');
    await client.apply('a', { add: ['bob'] });
  });
  expect(await outcomeOf(BAD)).toBe('held');
});

test('a whole list that was pushed is held as an export is', async () => {
  using desk = new Desk(server);
  const { site, client } = desk;
  await client.sync('a', GOOD);
  const [to] = await versionsOf(site, 'a');
  await desk.mixpanel('members', 'first', 1, 1, BAD);
  await desk.apply();
  await client.apply('a', { add: ['ann'] });
  await client.rollback('a', { to });
  await client.resume('a');
  await desk.mixpanel('members', 'second', 1, 1, BAD);
  expect(await desk.apply()).toMatchObject({ outcome: 'held' });
});
