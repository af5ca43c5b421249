import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ProxyKeys } from '../../lib/amplitude/proxy-keys.js';
import { CohortReader } from '../../lib/index.js';
import { startCluster, startServer } from '../../scripts/servers/index.js';
import { runCli } from '../support/cli.js';
import { crash } from '../support/execution.js';
import { Site, sorted } from '../support/site.js';
import { COHORT, expectAdopted, expectReleased, LOADED_AT, MEMBERS, NEXT, ProxySite } from './support.js';

const cohort = COHORT;
let server;
let cluster;
beforeAll(async () => {
  [server, cluster] = await Promise.all([
    startServer({ args: ['--proto-max-bulk-len', '1mb'] }),
    startCluster(),
  ]);
});
afterAll(() => Promise.all([server.stop(), cluster.stop()]));

const loaded = (redis = server) => new ProxySite(redis).load(MEMBERS);
async function adopted(redis = server) {
  const site = await loaded(redis);
  await site.adopt();
  return site;
}

/** Runs `act` once, before the first invocation of a step. */
function before(step, act) {
  let acted;
  return {
    around: async (call) => {
      if (call.step === step) await (acted ??= act());
      return call.invoke();
    },
  };
}

describe.each([
  ['a server', () => server],
  ['a cluster', () => cluster],
])('on %s', (_name, redis) => {
  test('a cohort is adopted, refreshed, rolled back, collected and released', async () => {
    const site = await loaded(redis());
    await site.load(['user-0', 'stray'], 5, 'other');
    const leaked = await site.dieHalfWay();
    const stamps = [LOADED_AT];
    const expectNewer = async () => {
      const { lastModified } = await site.description();
      expect(lastModified).toBeGreaterThan(stamps.at(-1));
      stamps.push(lastModified);
    };

    expect(await site.adopt()).toMatchObject({ outcome: 'promoted', size: 10, added: 1, removed: 1 });
    await expectAdopted(site, MEMBERS, leaked);
    await expectNewer();
    expect(await site.adopt()).toMatchObject({ outcome: 'unchanged' });

    expect(await site.sync(cohort, [...NEXT, NEXT[0]])).toMatchObject({ added: 3, removed: 2 });
    await site.gc({ deep: true });
    await expectAdopted(site, NEXT);
    await expectNewer();
    expect(await site.client.ttl(site.key(`blob:${stamps[1]}`))).toBeGreaterThan(0);

    await site.run({ cohort, action: 'rollback' });
    await expectAdopted(site, MEMBERS);
    await expectNewer();
    const reader = new CohortReader(site.client, {
      prefix: site.prefix,
      amplitude: { project: site.project },
    });
    expect(await reader.cohortsOf('user-0')).toEqual([cohort, 'other']);

    expect(await site.run({ cohort, action: 'release' })).toMatchObject({ outcome: 'released', size: 10 });
    await expectReleased(site, MEMBERS);
    expect(await site.index('other')).toEqual(['stray', 'user-0']);
    expect(await site.sync(cohort, NEXT, { automatic: true })).toMatchObject({ outcome: 'superseded' });
    for (const action of ['repair', 'delete', 'rollback'])
      await expect(site.run({ cohort, action })).rejects.toThrow('not adopted');
    await expectReleased(site, MEMBERS);

    await site.adopt();
    await expectAdopted(site, MEMBERS);
  });

  test('deep GC takes only what is neither described nor being loaded', async () => {
    const site = await loaded(redis());
    const { client } = site;
    const leaked = [...(await site.dieHalfWay()), site.key('blob:3'), site.key('User:4', 'gone:{x}')];
    await client.set(leaked[3], 'old');
    await client.sadd(leaked[4], 'a');
    await client.expire(leaked[0], 86_400);
    for (const key of [site.key('User:9', 'busy'), site.key('temp:added_9', 'busy')])
      await client.sadd(key, 'a');
    await client.set(`${site.root}:locks:cohort_loading:busy`, 'proxy', 'EX', 900);
    await client.set(site.key('blob:2'), 'just retired', 'EX', 120);
    await client.sadd(site.key('something-new'), 'a');
    await client.sadd(site.key('User:1', 'garbled'), 'a');
    await client.hset(`${site.root}:cohorts`, 'garbled', '{');
    const everything = await site.matching(`*${site.project}*`);

    expect(await site.gc({ deep: true, spareProxy: true })).toMatchObject({ keys: 0 });
    const listed = await site.gc({ deep: true, dryRun: true });
    expect(sorted(listed.proxyKeys.map(({ key }) => key))).toEqual(sorted(leaked));
    expect(listed.proxyKeys.every(({ bytes }) => bytes > 0)).toBe(true);
    expect(listed).toMatchObject({ keys: 5, problems: [expect.stringContaining('"garbled"')] });
    expect(await site.matching(`*${site.project}*`)).toEqual(everything);

    expect(await site.gc({ deep: true }).then(({ keys }) => keys)).toBe(5);
    expect(await site.matching(`*${site.project}*`)).toEqual(
      everything.filter((key) => !leaked.includes(key)),
    );
  });
});

describe('adoption', () => {
  test('waits for a load in progress, and adopts what that loads', async () => {
    const site = await loaded();
    await site.client.set(site.lock, 'proxy', 'EX', 900);
    let plans = 0;
    let holder;
    await site.execution({ cohort, action: 'adopt' }).run({
      around: async (call) => {
        if (call.step === 'Plan' && ++plans === 3) {
          holder = await site.client.get(site.lock);
          await site.load(NEXT, LOADED_AT + 1);
          await site.client.del(site.lock);
        }
        return call.invoke();
      },
    });
    expect(holder).toBe('proxy');
    await site.gc({ deep: true });
    await expectAdopted(site, NEXT);
  });

  test('keeps the group type, and empties an index that an empty version left full', async () => {
    const site = new ProxySite(server);
    site.groupType = 'org name';
    await site.load(MEMBERS, 1);
    await site.load([], 2);

    expect(await site.adopt()).toMatchObject({ size: 0, removed: 10 });
    await site.gc({ deep: true });
    await expectAdopted(site, []);
    expect(await site.description()).toMatchObject({ groupType: 'org name' });
  });

  test('refuses an unknown cohort or a short members set, and leaves nothing', async () => {
    const site = await loaded();
    await site.client.srem(site.key(`User:${LOADED_AT}`), '007');

    await expect(site.run({ cohort: 'typo', action: 'adopt' })).rejects.toThrow('describes no cohort');
    await expect(site.adopt()).rejects.toThrow('has 9 members, and its description says 10');
    await expect(site.sync(cohort, NEXT)).rejects.toThrow('Run adopt first');
    expect([...(await site.keys()), ...(await site.matching(`${site.root}:locks:*`))]).toEqual([]);

    await site.sync(cohort, NEXT, { force: true });
    await expectAdopted(site, NEXT);
  });

  test("from a source keeps the group type that is asked for, unless it is not the proxy's", async () => {
    const site = await loaded();
    await expect(site.sync(cohort, NEXT, { force: true, groupType: 'org' })).rejects.toThrow('group type');
    expect(await site.client.exists(site.lock)).toBe(0);

    await site.run({ cohort: 'firms', source: site.source(['acme']), action: 'dry-run', groupType: 'org' });
    await site.sync('firms', ['acme'], { groupType: 'org' });
    expect(await site.client.smembers(`${site.root}:memberships:org:acme`)).toEqual(['firms']);
  });

  test('is not rolled back to nobody, and is called off by a release', async () => {
    const site = await loaded();
    await expect(site.execution({ cohort, action: 'adopt' }).run(crash('after', 'Snapshot'))).rejects.toThrow(
      'Crashed',
    );
    await site.lapseLeases();

    for (const action of ['rollback', 'repair'])
      await expect(site.run({ cohort, action })).rejects.toThrow(/no previous version|lost or incomplete/);
    await site.run({ cohort, action: 'release' });
    await expectReleased(site, MEMBERS);
  });

  test('fails, and asks for a sync, if the proxy empties the index under it', async () => {
    const site = await loaded();
    const adoption = site.execution({ cohort, action: 'adopt' });
    await expect(adoption.run(before('Commit', () => site.dropUntargeted()))).rejects.toThrow('describes no');
    await expect(site.run({ cohort, action: 'release' })).rejects.toThrow('no flag targets it');

    await site.sync(cohort, MEMBERS);
    await expectAdopted(site, MEMBERS);
  });
});

describe('an adopted cohort', () => {
  test('keeps its members when no flag targets it, and an unchanged sync puts the rest back', async () => {
    const site = await adopted();
    const description = await site.description();
    await site.dropUntargeted();
    expect(await site.index()).toEqual(sorted(MEMBERS));

    expect(await site.sync(cohort, MEMBERS)).toMatchObject({ outcome: 'unchanged' });
    await expectAdopted(site, MEMBERS);
    expect(await site.description()).toEqual(description);
  });

  test.each([
    ['lost its lock', (site) => site.client.del(site.lock)],
    ['been loaded by a proxy whose lock had lapsed', () => {}],
  ])('is rebuilt once it has %s', async (_name, harm) => {
    const site = await adopted();
    await harm(site);
    await site.load(['stray'], LOADED_AT + 100);

    expect(await site.sync(cohort, MEMBERS)).toMatchObject({ rebuilt: true, removed: 1 });
    await expectAdopted(site, MEMBERS);
    expect((await site.description()).lastModified).toBeGreaterThan(LOADED_AT + 100);
  });

  test('is never written to another index, even when its record is lost', async () => {
    const site = await adopted();
    const plain = new Site(server, site.prefix);
    const elsewhere = new Site(server, site.prefix);
    elsewhere.location.hostedIndex = new ProxyKeys({ project: 'other' });
    const rival = new Site(server);
    rival.location.hostedIndex = site.location.hostedIndex;
    await plain.sync('own', ['ann'], { groupType: 'org' });

    await expect(site.sync('own', ['bob'])).rejects.toThrow('Leave out --amplitude-project');
    await expect(rival.sync(cohort, NEXT, { force: true })).rejects.toThrow('another --prefix');
    await expect(elsewhere.run({ cohort, action: 'delete' })).rejects.toThrow(`-project ${site.project}`);
    const redriven = site.execution({ cohort, source: site.source(NEXT) });
    await expect(redriven.run(crash('before', 'Diff'))).rejects.toThrow('Crashed');
    await expect(redriven.run({ location: plain.location })).rejects.toThrow("is in the proxy's index");
    await site.client.del(`${site.prefix}:cohort:${cohort}`);
    await expect(plain.sync(cohort, NEXT)).rejects.toThrow("is in the proxy's index");

    expect(await plain.members(cohort)).toEqual([]);
    expect(await site.index()).toEqual(sorted(MEMBERS));
  });

  test('takes a blob of many pieces, and is unchanged by a version whose blob is too large', async () => {
    const site = await adopted();
    const noise = (count) => Array.from({ length: count }, () => randomBytes(750).toString('base64url'));
    const large = noise(400);
    await site.sync(cohort, large, { force: true });
    await expectAdopted(site, large);

    await expect(site.sync(cohort, [...large, ...noise(900)])).rejects.toMatchObject({
      name: 'SourceTooLarge',
    });
    await expectAdopted(site, large);
    expect(await site.matching(site.key('cohort-sync:*'))).toEqual([]);
  });

  test('has the blob of a rollback before the index moves, also when a refresh is undone', async () => {
    const site = await adopted();
    const refresh = site.execution({ cohort, source: site.source(NEXT) });
    await expect(refresh.run(crash('before', 'Promote'))).rejects.toThrow('Crashed');
    await site.lapseLeases();

    let blobsBefore;
    await site.execution({ cohort, action: 'rollback' }).run(
      before('Diff', async () => {
        blobsBefore = await site.lasting();
      }),
    );
    await expectAdopted(site, MEMBERS);
    expect(blobsBefore).toContain(`blob:${(await site.description()).lastModified}`);
  });

  test('is not taken for released under a prefix that once had it', async () => {
    const site = await adopted();
    await site.run({ cohort, action: 'release' });
    const rival = new Site(server);
    rival.location.hostedIndex = site.location.hostedIndex;
    await rival.run({ cohort, action: 'adopt' });

    await expect(site.run({ cohort, action: 'release' })).rejects.toThrow('another --prefix');
  });

  test('stays locked after a delete, until it is released', async () => {
    const site = await adopted();
    await site.run({ cohort, action: 'delete' });
    expect([await site.index(), await site.description(), await site.lasting()]).toEqual([[], null, []]);
    expect(await site.client.exists(site.lock)).toBe(1);

    await site.run({ cohort, action: 'release' });
    expect(await site.client.exists(site.lock)).toBe(0);
  });
});

test('the commands list, adopt and release', async () => {
  const site = await loaded();
  const [orphan] = await site.dieHalfWay();
  const printed = async (...args) => (await runCli([...args, ...site.args])).stdout;

  expect(await printed('gc', '--deep', '--dry-run')).toContain(` B  "${orphan}"`);
  expect(await printed('adopt', cohort)).toContain('10 members, 1 added, 1 removed');
  expect(await printed('memberships', '007')).toBe('c1\n');
  expect(await printed('release', cohort)).toContain('handed back to the proxy, 10 members');
  expect(await runCli(['adopt', cohort, '--redis', server.url])).toMatchObject({ exitCode: 2 });
});
