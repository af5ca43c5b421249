import { afterAll, expect, test } from 'vitest';
import { offerIds } from '../../lib/sources/places/ids.js';
import { CohortClient } from '../../lib/surfaces/client/index.js';
import { checkout } from '../../scripts/programs.js';
import { startServer } from '../../scripts/servers/index.js';
import { run } from '../support/process.js';
import { ids, Site, sorted } from '../support/site.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());

function setUp(options = {}) {
  const site = new Site(server);
  return { site, client: new CohortClient({ redis: server.url, prefix: site.prefix, ...options }) };
}

async function exported(client, cohort) {
  const all = [];
  for await (const batch of client.export(cohort)) all.push(...batch);
  return all.sort((a, b) => (a < b ? -1 : 1));
}

test("a cohort's whole life, from a list, a file and a generator", async () => {
  const { site, client } = setUp();
  const odd = ['user_id', ' a,"b" ', '007', 'é😀'];
  expect(await client.sync('beta', [...odd, '007', ''])).toMatchObject({
    outcome: 'promoted',
    size: 4,
    rows: { read: 6, empty: 1, repeated: 1 },
  });
  expect(await site.members('beta')).toEqual(sorted(odd));
  expect(await exported(client, 'beta')).toEqual(sorted(odd));

  const file = site.file(ids(0, 3));
  expect(await client.sync('beta', file, { dryRun: true })).toMatchObject({ outcome: 'planned', added: 3 });
  expect(await client.sync('beta', { location: file })).toMatchObject({ added: 3, removed: 4 });
  async function* generated() {
    yield* ids(1, 3);
  }
  expect(await client.sync('beta', generated())).toMatchObject({ added: 1, removed: 1 });
  expect(await client.memberships('user-3')).toEqual(['beta']);

  expect(await client.rollback('beta')).toMatchObject({ outcome: 'promoted', paused: true });
  expect(await client.resume('beta')).toMatchObject({ state: 'live' });
  await server.client.del(`${site.prefix}:m:User:user-0`);
  expect(await client.verify('beta')).toMatchObject({ outcome: 'drifted' });
  await client.verify('beta', { repair: true });
  expect(await site.members('beta')).toEqual(ids(0, 3));
  expect(await client.statuses()).toMatchObject([{ cohort: 'beta', size: 3 }]);
  await client.delete('beta');
  expect(await site.members('beta')).toEqual([]);
});

test("it reports progress, and a held version is a result under the call's own settings", async () => {
  const { client } = setUp({ settings: { brakeThreshold: 1 } });
  const seen = [];
  await client.sync('beta', new Set(ids(0, 20_000)), { onProgress: (progress) => seen.push(progress) });
  expect(seen).toContainEqual(expect.objectContaining({ cohort: 'beta', phase: 'reading' }));
  expect(seen).toContainEqual(expect.objectContaining({ phase: 'applying', percent: 100 }));

  const held = await client.sync('beta', ids(0, 10_000), { settings: { brakeThreshold: 0.1 } });
  expect(held).toMatchObject({ outcome: 'held', removed: 10_000 });
  for await (const batch of client.export('beta')) if (batch.length > 0) break;
});

test('ids that fail, stall or are no strings change nothing, and leave the cohort free', async () => {
  const { site, client } = setUp();
  await client.sync('beta', ['ann']);

  const cause = new Error('lost the database at bob');
  function* failing() {
    yield 'bob';
    throw cause;
  }
  await expect(client.sync('beta', failing())).rejects.toMatchObject({ name: 'SourceUnreadable', cause });
  expect((await client.status('beta')).lastError.message).not.toContain('bob');
  await expect(client.sync('beta', ['bob', 7])).rejects.toThrow(/row 2: an id must be a string/);

  const stop = new AbortController();
  async function* stalling() {
    yield 'bob';
    stop.abort(new Error('enough'));
    await new Promise(() => {});
  }
  await expect(client.sync('beta', stalling(), { signal: stop.signal })).rejects.toThrow('enough');
  expect(await site.members('beta')).toEqual(['ann']);
  expect((await client.status('beta')).running).toBeUndefined();
});

test('an iterator is never read a second time', async () => {
  const { site } = setUp();
  const { location } = offerIds(['ann', 'bob'].values());
  await site.run({ cohort: 'beta', source: { location } });
  await expect(site.run({ cohort: 'beta', source: { location }, force: true })).rejects.toThrow(/only once/);
  expect(await site.members('beta')).toEqual(['ann', 'bob']);
});

test('wrong use is refused by name', async () => {
  const { client } = setUp();
  expect(() => new CohortClient({ environment: {} })).toThrow(/either `redis` or `stack`/);
  expect(() => new CohortClient({ redis: server.url, stack: 'A' })).toThrow(/either/);
  expect(() => new CohortClient({ stack: 'A', prefix: 'b' })).toThrow(/knows where its keys are/);
  await expect(new CohortClient({ stack: 'A' }).sync('beta', ['ann'])).rejects.toThrow(/Copy it to S3/);
  await expect(client.sync('', ['ann'])).rejects.toThrow(/cohort: must not be empty/);
  await expect(client.sync('beta', ['ann'], { settings: { leese: 1 } })).rejects.toThrow(/leese/);
  await expect(client.status(undefined)).rejects.toMatchObject({ name: 'InvalidRequest' });
  await expect(exported(client, 'unknown')).rejects.toThrow(/unknown/);
});

test("the built entry point runs a refresh, and throws the main entry point's errors", async () => {
  const script = `
    import { CohortSyncError } from 'cohort-sync';
    import { CohortClient } from 'cohort-sync/client';
    const client = new CohortClient();
    const { size } = await client.sync('beta', ['ann']);
    console.log(size, await client.sync('beta', 'missing.csv').catch((error) => error instanceof CohortSyncError));`;
  const { site } = setUp();
  const env = { COHORT_SYNC_REDIS: server.url, COHORT_SYNC_PREFIX: site.prefix };
  const result = await run(process.execPath, ['--input-type=module', '-e', script], { cwd: checkout, env });
  expect(result).toMatchObject({ stdout: '1 true\n', stderr: '' });
  expect(await site.members('beta')).toEqual(['ann']);
});
