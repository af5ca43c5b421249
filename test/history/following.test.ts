// A cohort's changes as services get them: from the route, and with the pattern that docs/history.md prints.
import { readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { accessString } from '../../lib/contract/access.js';
import { CohortReader } from '../../lib/index.js';
import { parseRedisUrl } from '../../lib/redis/endpoint.js';
import { routesHandler } from '../../lib/surfaces/lambda/api.js';
import { localHost } from '../../lib/surfaces/local/host.js';
import { startServer, until } from '../../scripts/servers/index.js';
import { BASIC, DEPLOYMENT, httpApiEvent, startServe } from '../reader/support.js';
import { ids, Site, sorted } from '../support/site.js';
import { difference, versionsOf } from './support.js';

const STAGES = [ids(0, 30), ids(10, 30), ids(5, 40), ids(20, 20)];
const ODD_NAMES = ['a/b', '100%41', 'Zoë #1', 'why?', 'x/changes'];

let server;
let site;
let serve;
/** Everything here reads as the user that the docs give to readers. */
let readerUrl;
beforeAll(async () => {
  server = await startServer();
  site = new Site(server);
  await server.client.acl('SETUSER', 'reader', '>secret', ...accessString('read', site.prefix).split(' '));
  readerUrl = server.url.replace('//', '//reader:secret@');
  for (const cohort of ['beta', ...ODD_NAMES])
    for (const members of STAGES.slice(0, cohort === 'beta' ? 3 : 1)) await site.sync(cohort, members);
  serve = await startServe(['--redis', readerUrl, '--prefix', site.prefix]);
});
afterAll(async () => {
  await serve.stop();
  await server.stop();
});

let lambda;
const HOSTS = {
  serve: (cohort, query, headers) =>
    serve.request(`/v1/cohorts/${encodeURIComponent(cohort)}/changes?${query}`, headers),
  Lambda: async (cohort, query, headers) => {
    vi.stubEnv('TEST_API_KEYS', '{"apiKey":"api","secretKey":"secret","deploymentKeys":"second"}');
    const location = { endpoint: parseRedisUrl(readerUrl), prefix: site.prefix };
    lambda ??= routesHandler(localHost({ location }), { unnamed: 'env:TEST_API_KEYS' });
    const response = await lambda(httpApiEvent(`/v1/cohorts/${cohort}/changes`, headers, query));
    expect(JSON.stringify(response).length).toBeLessThan(6 * 1024 * 1024);
    return { status: response.statusCode, text: String(Buffer.from(response.body, 'base64')) };
  },
};

describe.each(Object.entries(HOSTS))('the route on %s', (host, request) => {
  const get = async (cohort, query = '') => {
    const { status, text } = await request(cohort, query, BASIC);
    const body = JSON.parse(text);
    return { status, ...body, joined: body.joined?.sort(), left: body.left?.sort() };
  };

  test('gives the net change since a version or a time', async () => {
    const [first, second, version] = await versionsOf(site, 'beta');
    const nothing = { since: version, version, joined: [], left: [] };

    expect(await get('beta', `since=${first}`)).toEqual({
      status: 200,
      since: first,
      version,
      ...difference(STAGES[0], STAGES[2]),
    });
    expect(await get('beta')).toMatchObject({ since: second, ...difference(STAGES[1], STAGES[2]) });
    expect(await get('beta', `since=${version}`)).toMatchObject(nothing);
    expect(await get('beta', 'since=2999-01-01T00:00:00%2B02:00')).toMatchObject(nothing);
  });

  test.each(ODD_NAMES)('finds the cohort %s, and its query', async (cohort) => {
    const [version] = await versionsOf(site, cohort);
    expect(await get(cohort)).toMatchObject({ since: 0, version, joined: sorted(STAGES[0]) });
    expect(await get(cohort, `since=${version}`)).toMatchObject({ since: version, joined: [] });
  });

  test('says what is wrong with a request', async () => {
    const [oldestVersion] = await versionsOf(site, 'beta');
    for (const query of ['since=yesterday', 'since=', 'since=-1', 'page=2'])
      expect(await get('beta', query)).toMatchObject({ status: 400, error: expect.any(String) });
    expect(await get('nobody')).toMatchObject({ status: 404 });
    for (const query of ['since=1', 'since=2001-01-01', `since=${oldestVersion + 1}`])
      expect(await get('beta', query)).toMatchObject({ status: 410, oldestVersion });
    for (const headers of [{}, DEPLOYMENT, { authorization: `Basic ${btoa('api:wrong')}` }])
      expect(await request('beta', '', headers)).toMatchObject({ status: 401 });
  });

  test('keeps its pages to their two versions while another is promoted', async () => {
    // JSON doubles these.
    const wide = (first) => ids(first, 3000).map((id) => id.padEnd(1000, '"'));
    const load = (first) => site.sync(host, wide(first), { force: true, settings: { keepPrevious: 0 } });
    await load(0);
    await load(1500);
    const [since] = await versionsOf(site, host);
    const [change, everyone] = [await get(host, `since=${since}`), await get(host, 'since=0')];
    await load(1400);

    for (const [first, from] of [
      [change, wide(0)],
      [everyone, []],
    ]) {
      const last = await get(host, `page=${first.next}`);
      expect([last.version, last.next]).toEqual([first.version, undefined]);
      const [joined, left] = ['joined', 'left'].map((kind) =>
        [...first[kind], ...last[kind]].map(String).sort(),
      );
      expect({ joined, left }).toEqual(difference(from, wide(1500)));
    }
  });
});

test('the documented follower sees every change, across restarts and after falling behind', async () => {
  const [, code] = /```js\n(.*?)```/s.exec(readFileSync('docs/history.md', 'utf8'));
  const { follow } = await import(`data:text/javascript,${encodeURIComponent(code)}`);
  const client = new Redis(readerUrl);
  onTestFinished(() => client.disconnect());
  const reader = new CohortReader(client, { prefix: site.prefix });

  let stored = { cursor: 0, members: new Set(), replaced: 0 };
  const write = async (changes, members, replaced) => {
    for await (const { change, id } of changes) {
      expect(members.has(id)).toBe(change === 'left');
      members[change === 'joined' ? 'add' : 'delete'](id);
    }
    stored = { cursor: changes.version, members, replaced };
  };
  const copy = {
    cursor: () => stored.cursor,
    apply: (changes) => write(changes, new Set(stored.members), stored.replaced),
    replace: (changes) => write(changes, new Set(), stored.replaced + 1),
  };
  const errors = [];
  const start = () => follow(reader, 'followed', copy, (error) => errors.push(error));
  const holds = (members) => String(sorted(stored.members)) === String(sorted(members));

  await site.sync('followed', STAGES[0]);
  let stop = await start();
  expect(holds(STAGES[0])).toBe(true);
  await site.sync('followed', STAGES[1]);
  await until('the promotion is followed', async () => holds(STAGES[1]));
  await stop();

  await site.sync('followed', STAGES[2]);
  await site.sync('followed', STAGES[3]);
  stop = await start();
  expect([holds(STAGES[3]), stored.replaced]).toEqual([true, 0]);

  await site.sync('followed', STAGES[0], { settings: { keepChanges: 0 } });
  await until('the copy is replaced', async () => holds(STAGES[0]));
  await stop();
  expect([stored.replaced, errors]).toEqual([1, []]);
});
