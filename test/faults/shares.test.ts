// An export that is read by several workers, with two parts to a share.

import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { keyCheckOf } from '../../lib/blocks/id-converter.js';
import { runAdmin } from '../../lib/surfaces/local/run-admin.js';
import { startServer } from '../../scripts/servers/index.js';
import { type S3Object, type S3StandIn, startS3 } from '../../scripts/servers/s3.js';
import { keysHolding } from '../erasure/support.js';
import { clientOf, hashOf, KEY } from '../schemes/support.js';
import { runCli } from '../support/cli.js';
import { sorted } from '../support/site.js';
import { expectPromisesKept } from './support/promises.js';
import { A, B, COHORT, D, Scene } from './support/scene.js';
import { shared } from './support/servers.js';
import { at, atFirst, crashed, invokeLate, stepsOf } from './support/steps.js';

vi.mock('../../lib/sources/limits.js', async (original) => ({
  ...(await original()),
  SHARE_PARTS: 2,
  MAX_ROWS: 100,
}));

const server = shared(startServer);
const objects = new Map<string, S3Object>();
const source = { location: 's3://exports/p/' };
const PARTS = ['p/0', 'p/1', 'p/2', 'p/3'];
let s3: S3StandIn;
let writes = 0;

function put(key: string, lines: string[]) {
  const text = lines.join('\n');
  objects.set(key, { size: text.length, etag: `v${writes++}`, content: () => text });
}
function exportOf(members: string[]) {
  for (const [part, key] of PARTS.entries())
    put(key, ['user_id', ...members.filter((_, row) => row % 4 === part)]);
}

beforeEach(async () => {
  objects.clear();
  exportOf(B);
  s3 = await startS3(objects);
  onTestFinished(() => s3[Symbol.dispose]());
  vi.stubEnv('AWS_ENDPOINT_URL', s3.url);
});
afterEach(() => vi.unstubAllEnvs());

test('gives the version that one file gives, which the released command reads', async () => {
  await using scene = await Scene.on(server(), A);
  const refresh = scene.request({ source });
  const { digest, rows } = await refresh.run();
  expect(stepsOf(refresh).slice(0, 6)).toEqual([
    'Plan',
    'Ingest',
    'ReadShare',
    'ReadShare',
    'Merge',
    'Commit',
  ]);
  expect(rows).toEqual({ read: B.length, empty: 0, repeated: 0 });
  await expectPromisesKept(scene, [A, B]);
  expect(await scene.sync(COHORT, B)).toMatchObject({ outcome: 'unchanged', digest });
  const { stdout } = await runCli(['export', COHORT, ...scene.args]);
  expect(sorted(stdout.trim().split('\n'))).toEqual(sorted(B));
});

test.each([
  ['before', 'ReadShare'],
  ['after', 'ReadShare'],
  ['before', 'Merge'],
] as const)('a redrive after a failure %s %s reads no part twice', async (when, step) => {
  await using scene = await Scene.on(server(), A);
  await (await crashed(scene.request({ source }), when, step)).run();
  expect(sorted(s3.downloads)).toEqual(PARTS);
  expect(s3.downloads).toHaveLength(4);
  await expectPromisesKept(scene, [A, B]);
});

test.each(['Ingest', 'ReadShare', 'Merge'] as const)(
  '%s may run twice at once, and again late',
  async (step) => {
    await using scene = await Scene.on(server(), A);
    const refresh = scene.request({ source });
    await refresh.run(
      atFirst(step, async (call) => (await Promise.all([call.invoke(), invokeLate(call)]))[0]),
    );
    await scene.sync(COHORT, D);
    for (const call of refresh.calls) await invokeLate(call);
    await expectPromisesKept(scene, [A, B, D]);
  },
);

test('the shares of a dead refresh are reclaimed', async () => {
  await using scene = await Scene.on(server(), A);
  await crashed(scene.request({ source }), 'before', 'Merge');
  await scene.lapse();
  await scene.gc();
  await expectPromisesKept(scene, [A]);
});

test('a share that Redis lost is the only one to be read again', async () => {
  await using scene = await Scene.on(server(), A);
  const lose = async () =>
    scene.redis.client.del((await scene.bucketsOf((await scene.state()).split!.shares[1]!.version))[0]!);
  await scene.request({ source }).run(at('before', 'Merge', lose));
  expect(s3.downloads.slice(4).sort()).toEqual(['p/2', 'p/3']);
  await expectPromisesKept(scene, [A, B]);
});

test.each(['ReadShare', 'Merge'] as const)(
  'an export that is replaced before %s is read anew',
  async (step) => {
    await using scene = await Scene.on(server(), A);
    await scene.request({ source }).run(at('before', step, async () => exportOf(D)));
    await expectPromisesKept(scene, [A, D]);
  },
);

test.each([
  ['unlike headings', ['device_id', 'd1'], /only one export/],
  ['too many rows', ['user_id', ...A, ...A.slice(0, 12)], /limit of 100 rows/],
])('shares with %s are refused', async (_, lines, message) => {
  await using scene = await Scene.on(server(), A);
  for (const key of PARTS.slice(2)) put(key, lines);
  await expect(scene.request({ source }).run()).rejects.toThrow(message);
  await scene.gc();
  await expectPromisesKept(scene, [A]);
});

test('a dry run of an unknown cohort leaves nothing, and its record would expire', async () => {
  await using scene = await Scene.on(server(), A);
  const before = await scene.redis.client.dbsize();
  const expires = async () =>
    expect(await scene.redis.client.ttl(`${scene.prefix}:cohort:other`)).toBeGreaterThan(0);
  const dryRun = scene.request({ cohort: 'other', action: 'dry-run', source });
  expect(await dryRun.run(at('before', 'Merge', expires))).toMatchObject({ size: B.length });
  expect(await scene.redis.client.dbsize()).toBe(before);
});

test('a source that cannot be read in time fails once', async () => {
  await using scene = await Scene.on(server(), A);
  const { serve, halfOf } = await import('../sources/support.js');
  const { url } = await serve(halfOf('u1\nu2\nu3\nu4\n', 'stall'));
  const refresh = scene.request({ source: { location: url } });
  const short = atFirst('Ingest', ({ invoke }) => invoke({ invocationMs: 7000 }));
  await expect(refresh.run(short)).rejects.toThrow(/parts of at most/);
  expect(stepsOf(refresh)).toEqual(['Plan', 'Ingest']);
});

test('each share goes through the id scheme, and hashes under their heading do not', async () => {
  await using scene = await Scene.on(server(), A);
  vi.stubEnv('MY_KEY', KEY);
  const request = { cohort: 'hashed', groupType: 'Email', source, hashKey: 'env:MY_KEY' };
  const refresh = scene.execution(request);
  await refresh.run();
  const hashes = sorted(B.map((id) => hashOf(id)));
  expect(stepsOf(refresh)).toContain('Merge');
  expect(await scene.members('hashed', 'Email')).toEqual(hashes);

  const partOf = (part: number) => hashes.filter((_, row) => row % 4 === part);
  for (const [part, key] of PARTS.entries()) put(key, [`hashed_id_${keyCheckOf(KEY)}`, ...partOf(part)]);
  expect(await scene.run(request)).toMatchObject({ outcome: 'unchanged', rows: { read: hashes.length } });
  for (const part of [2, 3]) put(PARTS[part], partOf(part));
  await expect(scene.run(request)).rejects.toThrow('no heading of hashed ids');
});

test('an id that is erased between two shares is in none of them afterwards', async () => {
  await using scene = await Scene.on(server(), A);
  const erased = ['ann@example.com', 'bob@example.com'];
  exportOf([erased[0], 'user-100', erased[1], ...B]);
  const refresh = await crashed(scene.request({ source }), 'after', 'ReadShare');
  await runAdmin({ operation: 'erase', groupType: 'User', ids: erased }, { location: scene.location });

  expect(await refresh.run()).toMatchObject({ size: B.length + 1 });

  await clientOf(scene).erase(erased);
  expect(await keysHolding(scene, '@example.com')).toEqual([]);
});
