// Erasure through the built command, and wherever ids are stored in another form or place.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, expect, test } from 'vitest';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { COHORT, expectAdopted, MEMBERS, NEXT, ProxySite } from '../amplitude/support.js';
import { Desk } from '../pushes/support.js';
import { clientOf, hashesOf, KEY, PEOPLE } from '../schemes/support.js';
import { runCli } from '../support/cli.js';
import { Site } from '../support/site.js';
import { keysHolding } from './support.js';

const ANN = 'ann@example.com';

const server = await startServer();
afterAll(() => server.stop());
afterEach(() => server.client.flushall());

test('erase asks first, and its receipt and its saved list have no id', async () => {
  const site = new Site(server);
  const cli = (...args) => runCli([...site.args, ...args]);
  await site.sync('a', [ANN, 'bob']);
  expect(await cli('erase', ANN)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('--yes') });
  expect(await site.members('a')).toContain(ANN);

  const list = site.file(['name,email', `Ann,${ANN}`, 'Cy,cy@example.com']);
  const erased = await cli(
    'erase',
    '--from',
    list,
    '--format',
    'csv',
    '--column',
    'email',
    '--yes',
    '--json',
  );
  expect(JSON.parse(erased.stdout)).toMatchObject({ ids: 2, changed: 2, cohorts: 1, memberships: 1 });
  expect(erased.stderr).toContain('from the column "email"');
  expect((await cli('explain', 'a', ANN)).stdout).toContain('has been erased');
  const saved = await cli('erasures');
  expect(JSON.stringify([erased, saved])).not.toContain('example.com');

  await server.client.flushall();
  const path = join(temporaryFolder(), 'erasures.json');
  writeFileSync(path, saved.stdout);
  expect((await cli('erasures', '--restore', path)).stdout).toContain('Added 2');
  expect((await cli('sync', 'a', site.file([ANN, 'bob']))).stdout).toContain('Left out: 1');
  expect((await cli('unerase', ANN)).stdout).toContain('Took 1 of 1 id');
  expect(await site.sync('a', [ANN, 'bob'])).toMatchObject({ added: 1 });
});

test('an id goes through its scheme once, and the scheme cannot change while any is erased', async () => {
  const site = new Site(server);
  const client = clientOf(site, KEY);
  await client.sync('a', PEOPLE, { lowercase: true });
  for (const key of [undefined, 'another key'])
    await expect(clientOf(site, key).erase([ANN])).rejects.toMatchObject({ name: 'WrongHashKey' });

  expect(await client.erase([' ANN@example.com'])).toMatchObject({ memberships: 1 });

  expect(await keysHolding(site, hashesOf([ANN])[0])).toEqual([]);
  expect(await client.sync('b', PEOPLE)).toMatchObject({ size: 2, erased: 1 });
  expect(await client.apply('b', { add: [PEOPLE[0]] })).toMatchObject({ size: 2, erased: 1 });
  for (const cohort of ['a', 'b']) await client.delete(cohort);
  const other = clientOf(site, 'another key');
  await expect(other.sync('a', PEOPLE)).rejects.toThrow('those people would come back');
  await expect(other.apply('c', { add: PEOPLE })).rejects.toThrow('those people would come back');
  await client.unerase([ANN]);
  expect(await other.sync('a', PEOPLE)).toMatchObject({ size: 3 });
});

test('people can be erased before their group type is first loaded', async () => {
  const site = new Site(server);
  const client = clientOf(site, KEY);
  await client.erase([ANN], { lowercase: true, force: true });
  expect(await client.sync('a', PEOPLE)).toMatchObject({ size: 2, erased: 1 });

  const saved = await client.saveErasures();
  await server.client.flushall();
  await clientOf(site).sync('a', PEOPLE);
  await expect(client.restoreErasures(saved)).rejects.toThrow('Delete those cohorts');
  await expect(clientOf(site).sync('a', PEOPLE)).rejects.toThrow('those people would come back');
});

test("the proxy's index and blobs lose the id too", async () => {
  const site = await new ProxySite(server).load([...MEMBERS, ANN]);
  const client = clientOf(site, undefined, { amplitude: { project: site.project } });
  await site.adopt();
  await site.sync(COHORT, [...NEXT, ANN]);
  expect((await keysHolding(site, ANN)).join()).toContain(':blob:');

  await client.erase([ANN]);

  expect(await keysHolding(site, ANN)).toEqual([]);
  await expectAdopted(site, NEXT);
});

test('restoring the list removes the pushes that an inbox has forgotten', async () => {
  using desk = new Desk(server);
  await desk.client.sync('a', ['bob']);
  await desk.plain({ add: [ANN] });
  await server.client.del(`${desk.site.prefix}:inbox:a`);
  await desk.client.erase([ANN]);

  await desk.client.restoreErasures(await desk.client.saveErasures());

  expect(await keysHolding(desk.site, ANN)).toEqual([]);
});

test('a lost registry hides no cohort from an erasure', async () => {
  const site = new Site(server);
  await site.sync('a', [ANN]);
  for (const members of [[ANN, 'bob'], ['bob']]) await site.sync('was in', members);
  await server.client.del(`${site.prefix}:cohorts`);

  expect(await clientOf(site).erase([ANN])).toMatchObject({ cohorts: 2 });

  expect(await keysHolding(site, ANN)).toEqual([]);
});

test('an erasure fails for a cohort that has lost both its record and the registry', async () => {
  const site = new Site(server);
  await site.sync('a', [ANN, 'bob']);
  await server.client.del(`${site.prefix}:cohorts`, `${site.prefix}:cohort:a`);
  await site.sync('b', ['bob']);

  await expect(clientOf(site).erase([ANN])).rejects.toThrow('Cohort "a" has lost its record');
});
