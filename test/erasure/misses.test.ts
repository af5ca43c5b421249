import { afterAll, expect, test } from 'vitest';
import { startServer } from '../../scripts/servers/index.js';
import { clientOf } from '../schemes/support.js';
import { runCli } from '../support/cli.js';
import { Site } from '../support/site.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());

test('erase fails where no cohort has the type, names what exists, and lists the ids when forced', async () => {
  const [site, empty] = [new Site(server), new Site(server)];
  await site.sync('a', ['ann'], { groupType: 'Device' });
  const named = `"${site.prefix}" has "Device"`;
  await expect(clientOf(site).erase(['ann'])).rejects.toThrow(named);
  const refused = await runCli(['erase', 'ann', '--yes', ...empty.args]);
  expect(refused).toMatchObject({ exitCode: 1, stdout: '', stderr: expect.stringContaining(named) });
  expect(await empty.keys()).toEqual([]);

  const forced = await runCli(['erase', 'ann', '--yes', '--force', ...empty.args]);
  expect(forced).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('Matched nobody: 1.') });
  await empty.sync('a', ['ann', 'bob']);
  expect(await empty.members('a')).toEqual(['bob']);
}, 120_000);

test('the receipt counts the ids that matched nobody', async () => {
  const site = new Site(server);
  await site.sync('a', ['ann', 'Bob', 'Cy@Example.com']);
  await site.sync('b', ['ann', 'CY@EXAMPLE.COM', 'cy@example.com']);
  const receipt = await clientOf(site).erase(['ann', 'bob', 'cY@example.com', 'di@example.com']);
  expect(receipt).toMatchObject({ ids: 4, unmatched: 2, memberships: 5, cohorts: 2 });
  expect(await site.members('a')).toEqual(['Bob']);
});

test.each([
  ['ann', false],
  ['ann', true],
  ['Ann@Example.com', false],
])(
  '%s comes back after an erasure, its undoing and an export without her (force: %s)',
  async (ann, force) => {
    const site = new Site(server);
    const client = clientOf(site);
    await client.sync('a', [ann, 'bob']);
    await client.erase([ann.toLowerCase()]);
    await client.unerase([ann.toLowerCase()]);
    await client.sync('a', ['bob']);
    expect(await client.sync('a', [ann, 'bob'], { force })).toMatchObject({ outcome: 'promoted', added: 1 });
    expect(await site.members('a')).toEqual([ann, 'bob']);
  },
);

test('she comes back from a file that was last read while she was erased', async () => {
  const site = new Site(server);
  const [client, source] = [clientOf(site), site.source(['ann', 'bob'])];
  await client.sync('a', ['bob']);
  await client.erase(['ann']);
  await client.sync('a', source);
  await client.unerase(['ann']);
  await client.add('a', ['cy']);
  await client.sync('a', source);
  expect(await site.members('a')).toEqual(['ann', 'bob', 'cy']);
});

test('she comes back after a rollback to a version that was rid of her', async () => {
  const site = new Site(server);
  const client = clientOf(site);
  await client.sync('a', ['ann', 'bob']);
  await client.sync('a', ['ann', 'bob', 'cy']);
  await client.erase(['ann']);
  await client.unerase(['ann']);
  await client.sync('a', ['bob', 'cy']);
  await client.rollback('a');
  await client.sync('a', ['ann', 'bob']);
  expect(await site.members('a')).toEqual(['ann', 'bob']);
});

test('a sync that failed under the wrong prefix does not make erase succeed there', async () => {
  const client = clientOf(new Site(server));
  await expect(client.sync('a', 'no-such-file.txt')).rejects.toThrow('does not exist');
  await expect(client.erase(['ann'])).rejects.toThrow('Nothing was erased');
});
