import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { keyCheckOf } from '../../lib/blocks/id-converter.js';
import { schemesFrom } from '../../lib/login/hash-keys.js';
import { storedIds } from '../../lib/schemes/stored-ids.js';
import { withStore } from '../../lib/store/store.js';
import { CohortReader } from '../../lib/surfaces/reader/client.js';
import { CohortHook } from '../../lib/surfaces/reader/openfeature.js';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { Desk } from '../pushes/support.js';
import { Site } from '../support/site.js';
import { clientOf, everythingIn, hashesOf, hashOf, KEY, PEOPLE, referenceTo } from './support.js';

const HEADING = `hashed_lowercase_id_${keyCheckOf(KEY)}`;
const WRONG_KEY = { name: 'WrongHashKey' };

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

async function hashedSite() {
  const site = new Site(server);
  const client = clientOf(site, KEY);
  await client.sync('a', PEOPLE, { lowercase: true });
  return { site, client };
}

function readerOf(site, hashKey?) {
  return new CohortReader(server.client, { prefix: site.prefix, hashKey });
}

describe.concurrent('id schemes', () => {
  test('--lowercase trims, composes and lowers, and later loads need no option', async () => {
    const site = new Site(server);
    const client = clientOf(site);
    const result = await client.sync('a', [' Ann ', 'ANN', 'ZOE\u0308', '\u00a0'], { lowercase: true });
    expect(result).toMatchObject({ size: 2, rows: { read: 4, empty: 1, repeated: 1 } });
    expect(await site.members('a')).toEqual(['ann', 'zoë']);

    await client.sync('b', ['aNN']);
    expect(await client.memberships('Ann ')).toEqual(['a', 'b']);
    expect(await readerOf(site).cohortsOf('ZOË')).toEqual(['a']);
    await expect(client.sync('c', ['İ'.repeat(500)])).rejects.toThrow('longer than the limit');
    await expect(client.add('a', [' '])).rejects.toThrow('An id is empty');
  });

  test('everything that takes an id hashes it once, and neither ids nor the key reach Redis or the log', async () => {
    const { site } = await hashedSite();
    const log = [];
    const client = clientOf(site, KEY, { onLog: (entry) => log.push(entry) });
    expect(await site.members('a')).toEqual(hashesOf(PEOPLE));

    await client.add('a', ['Tess@Example.com']);
    await client.remove('a', ['BOB@example.com']);
    await client.sync('a', [...PEOPLE, 'Dan@example.com']);
    await client.sync('a', [...PEOPLE, 'Eve@example.com']);
    // These start from stored ids, and so need no key.
    const keyless = clientOf(site);
    await keyless.rollback('a');
    await server.client.del(`${site.prefix}:m:User:${hashOf('ann@example.com')}`);
    expect(await keyless.verify('a', { repair: true })).toMatchObject({ added: 1, removed: 0 });
    const members = [PEOPLE[0], PEOPLE[2], 'tess@example.com', 'dan@example.com'];
    expect(await site.members('a')).toEqual(hashesOf(members));

    expect(await client.memberships('ANN@example.com')).toEqual(['a']);
    expect(await client.explain('a', 'Bob@example.com')).toMatchObject({
      member: false,
      reason: expect.stringContaining('pinned out'),
    });
    const reader = readerOf(site, KEY);
    expect(await reader.isMember('a', 'TESS@example.com')).toBe(true);
    expect(await reader.cohortsOf(hashOf('ann@example.com'))).toEqual([]);
    expect(await client.unpin('a', ['bob@EXAMPLE.com'])).toMatchObject({ added: 1 });
    expect((await everythingIn(site)) + JSON.stringify(log)).not.toMatch(/example\.com|horse/i);
  });

  test.for([undefined, 'another key', ''])('the key %j is an error, never an empty answer', async (key) => {
    const { site } = await hashedSite();
    const [client, reader, [id]] = [clientOf(site, key), readerOf(site, key), PEOPLE];
    const hook = new CohortHook(reader, { whenUnavailable: 'empty', cacheMs: 0, timeoutMs: 5000 });
    const calls = [
      () => client.sync('a', PEOPLE),
      () => client.sync('b', PEOPLE),
      () => client.sync('b', PEOPLE, { dryRun: true }),
      () => client.memberships(id),
      () => client.explain('a', id),
      () => client.remove('a', [id]),
      () => reader.cohortsOf(id),
      () => reader.isMember('a', id),
      () => hook.before({ context: { targetingKey: id }, logger: console }),
    ];
    for (const call of calls) await expect(call()).rejects.toMatchObject(WRONG_KEY);
    expect(await site.members('a')).toEqual(hashesOf(PEOPLE));
  });

  test('a key that cannot be read fails a first load', async () => {
    const site = new Site(server);
    await expect(clientOf(site).sync('a', PEOPLE, { hashKey: 'env:NOT_SET' })).rejects.toThrow('NOT_SET');
    await expect(clientOf(site, ' ').sync('a', PEOPLE)).rejects.toMatchObject(WRONG_KEY);
    const refusal = await clientOf(site).sync('a', PEOPLE, { hashKey: KEY }).catch(String);
    expect(refusal).toMatch(/env:<variable>/);
    expect(refusal).not.toContain(KEY);
    expect(await site.keys('m:')).toEqual([]);
  });

  test('a second scheme is refused until every cohort of the type is deleted (rule 17)', async () => {
    const { site, client } = await hashedSite();
    for (const cohort of ['a', 'b'])
      for (const options of [{ lowercase: false }, { hashKey: false as const }])
        await expect(client.sync(cohort, PEOPLE, options)).rejects.toThrow('has one id scheme');
    await client.sync('devices', ['D1'], { groupType: 'Device', hashKey: false });
    await expect(client.sync('devices', ['D1'])).rejects.toThrow('has one id scheme');
    expect(await client.memberships('D1', { groupType: 'Device' })).toEqual(['devices']);

    const reader = readerOf(site, KEY);
    expect(await reader.cohortsOf(PEOPLE[0])).toEqual(['a']);
    await client.delete('a');
    await clientOf(site, 'new key').sync('a', PEOPLE);
    expect(await site.members('a')).toContain(hashOf('ann@example.com', 'new key'));
    await expect(reader.cohortsOf(PEOPLE[0])).rejects.toMatchObject(WRONG_KEY);
  });

  test('of first loads that race, all that succeed have one scheme (rule 17)', async () => {
    const site = new Site(server);
    const keys = [KEY, 'other', KEY, 'other'];
    const loads = await Promise.allSettled(
      keys.map((key, at) => clientOf(site, key).sync(`c${at}`, ['ann'])),
    );
    const winners = keys.filter((_, at) => loads[at].status === 'fulfilled');
    expect(winners).toEqual([winners[0], winners[0]]);
    expect(await site.keys('m:')).toEqual([`${site.prefix}:m:User:${hashOf('ann', winners[0])}`]);
  });

  test('a dry run and a failed load fix no scheme, and a reader from before the first load follows it', async () => {
    const site = new Site(server);
    await clientOf(site, 'other').sync('a', PEOPLE, { dryRun: true });
    await expect(clientOf(site, 'other').sync('a', ['a\tb'])).rejects.toThrow('control character');
    const [reader, keyless] = [readerOf(site, KEY), readerOf(site)];
    for (const early of [reader, keyless])
      await expect(early.cohortsOf(PEOPLE[0])).rejects.toThrow('not yet loaded');
    await clientOf(site, KEY).sync('a', PEOPLE);
    expect(await reader.cohortsOf(PEOPLE[0])).toEqual(['a']);
    await expect(keyless.cohortsOf(PEOPLE[0])).rejects.toMatchObject(WRONG_KEY);
  });

  test('the scheme outlasts the loss of its copies, and the next sync restores them', async () => {
    const { site, client } = await hashedSite();
    await server.client.del(await site.keys('scheme:'));
    expect(await readerOf(site, KEY).cohortsOf(PEOPLE[0])).toEqual(['a']);
    await expect(clientOf(site).sync('b', PEOPLE)).rejects.toMatchObject(WRONG_KEY);
    expect(await client.sync('a', PEOPLE)).toMatchObject({ outcome: 'unchanged' });
    expect(await site.keys('scheme:')).toHaveLength(3);
  });

  test('ids that come before any load fix the configured scheme', async () => {
    const site = new Site(server);
    const schemeOptions = schemesFrom({}, { User: { lowercase: true, hashKey: referenceTo(KEY) } });
    const stored = await withStore({ ...site.location, schemeOptions }, (store) =>
      storedIds(store, 'User', { ids: PEOPLE }),
    );
    expect(stored.sort()).toEqual(hashesOf(PEOPLE));
    await expect(clientOf(site).sync('a', PEOPLE)).rejects.toMatchObject(WRONG_KEY);
  });

  test('a push is hashed once, and may be the first load', async () => {
    const site = new Site(server);
    const client = clientOf(site, KEY);
    await client.apply('a', { add: PEOPLE }, { lowercase: true });
    expect(await site.members('a')).toEqual(hashesOf(PEOPLE));

    const remove = { location: site.file([HEADING, hashOf('bob@example.com')]) };
    await client.apply('a', { add: ['Dan@example.com'], remove });
    expect(await site.members('a')).toEqual(hashesOf([PEOPLE[0], PEOPLE[2], 'dan@example.com']));
    await expect(client.apply('a', { add: ['Eve'], remove: ['EVE'] })).rejects.toThrow('two spellings');
    await expect(client.apply('a', { add: ['Eve'] }, { hashKey: false })).rejects.toThrow('one id scheme');
    await expect(clientOf(site).apply('b', { add: ['Eve'] })).rejects.toMatchObject(WRONG_KEY);
    expect(await site.record('b')).toBeUndefined();
    expect(await everythingIn(site)).not.toMatch(/example\.com/i);
  });

  test('the push routes hash, and what waits in an inbox holds the scheme until it is deleted', async () => {
    using desk = new Desk(server);
    const { site } = desk;
    Object.assign(site.location, {
      schemeOptions: schemesFrom({}, { User: { lowercase: true, hashKey: referenceTo(KEY) } }),
    });
    expect(await desk.mixpanel('members', 'session', 1, 1, [...PEOPLE, ' '])).toMatchObject({ status: 200 });
    await expect(clientOf(site, 'other').sync('b', PEOPLE)).rejects.toMatchObject(WRONG_KEY);
    expect(await desk.settled()).toEqual(hashesOf(PEOPLE));

    await desk.plain({ remove: ['ANN@example.com'] });
    await desk.amplitude(true, 1, 'message', ['Dan@example.com']);
    expect(await desk.settled()).toEqual(hashesOf([PEOPLE[1], PEOPLE[2], 'dan@example.com']));
    expect(await everythingIn(site)).not.toMatch(/example\.com/i);

    await desk.client.delete('a');
    expect(await clientOf(site, 'other').apply('b', { add: PEOPLE })).toMatchObject({ size: 3 });
  });

  test('hashes under their heading are not hashed again, in any format', async () => {
    const { site, client } = await hashedSite();
    const hashes = hashesOf(PEOPLE);
    const list = site.file([HEADING, ...hashes]);
    const sources = [
      list,
      { location: list, header: false },
      { location: list, format: 'lines' as const },
      [HEADING, ...hashes],
      site.file([HEADING, hashes[0], HEADING, hashes[1], hashes[2]]),
      site.file([`note,${HEADING}`, ...hashes.map((hash) => `x,${hash}`)]),
      site.file(hashes.map((hash) => JSON.stringify({ [HEADING]: hash }))),
    ];
    for (const source of sources)
      expect(await client.sync('a', source)).toMatchObject({ outcome: 'unchanged', rows: { read: 3 } });
    const { notes } = await client.sync('a', hashes, { dryRun: true });
    expect(notes.odd, 'without the heading').toMatchObject([{ cause: 'hashed', count: 3 }]);
    expect(await client.remove('a', { location: list })).toMatchObject({ size: 0 });
  });

  test('hashes of another scheme, or mixed with other ids, are refused', async () => {
    const { site, client } = await hashedSite();
    const [hash] = hashesOf(PEOPLE);
    const other = { location: site.file([`hashed_id_${keyCheckOf('other')}`, hash]) };
    await expect(client.sync('b', other)).rejects.toThrow('its heading says');
    await expect(client.add('a', other)).rejects.toThrow('its heading says');
    await expect(clientOf(new Site(server)).sync('b', other)).rejects.toThrow('stored as they come');
    await expect(client.sync('b', site.file([HEADING, hash, 'ann@x.com']))).rejects.toThrow('is not a hash');
    await expect(client.sync('b', site.file(['u1', 'u2', HEADING, hash]))).rejects.toThrow('below other ids');

    const folder = join(temporaryFolder(), 'split');
    mkdirSync(folder);
    writeFileSync(join(folder, 'part-0'), `${HEADING}\n${hash}\n`);
    writeFileSync(join(folder, 'part-1'), `${hashOf('bob')}\n`);
    await expect(client.sync('b', { location: folder, settle: 0 })).rejects.toThrow('no heading of hashed');
  });

  test('emails with capitals get a warning, unless they are lowercased', async () => {
    const site = new Site(server);
    const client = clientOf(site);
    const oddOf = async (...args) =>
      (await client.sync('a', args[0], { dryRun: true, ...args[1] })).notes.odd;
    expect(await oddOf(PEOPLE)).toMatchObject([{ cause: 'mixed-case', count: 2, lines: [1, 3] }]);
    expect(await oddOf(PEOPLE, { lowercase: true })).toEqual([]);
    expect(await oddOf(['ann@example.com', 'zoë@example.com'])).toEqual([]);
    expect(await oddOf(['Ann', 'Bob'])).toEqual([]);
    expect(await oddOf(['U1@T1', 'U2@T1'])).toEqual([]);
  });

  test("Amplitude's layout refuses a scheme", async () => {
    const site = new Site(server);
    const amplitude = { project: '1', prefix: `${site.prefix}:amplitude` };
    const refusal = {
      name: 'InvalidRequest',
      message: expect.stringContaining('evaluation-proxy looks ids up'),
    };
    await expect(clientOf(site, KEY, { amplitude }).sync('a', PEOPLE)).rejects.toMatchObject(refusal);
    await expect(
      clientOf(site, undefined, { amplitude }).sync('a', PEOPLE, { lowercase: true }),
    ).rejects.toMatchObject(refusal);
    expect(await everythingIn(site)).not.toMatch(/example\.com/i);
  });
});
