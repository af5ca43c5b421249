// Pushes from senders that misbehave, and into a Redis that is full.
import { gzipSync } from 'node:zlib';
import { afterAll, describe, expect, test } from 'vitest';
import { describeStatus } from '../../lib/surfaces/cli/describe-status.js';
import { startServer } from '../../scripts/servers/index.js';
import { skipAhead } from '../support/clock.js';
import { amplitudeBatch, BEARER, Desk, MIXPANEL } from './support.js';

const server = await startServer();
afterAll(() => server.stop());

const PLAIN = '/v1/cohorts/a/changes';
const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000).toISOString();

async function notesOf({ site }) {
  const fields = await server.client.hkeys(`${site.prefix}:inbox:a`);
  return fields.filter((field) => field.startsWith('delivery:'));
}

describe('pushes that were never stored', () => {
  test('leave nothing behind when Redis is full, so that the first one afterwards is taken', async () => {
    using desk = new Desk(server);
    await desk.plain({ add: ['ann'] });
    await desk.mixpanel('add_members', 'begun', 1, 2, ['bob']);

    await server.client.config('SET', 'maxmemory', 1);
    const answers = [
      await desk.plain({ add: ['lost'] }),
      ...(await Promise.all([1, 2, 3].map(() => desk.amplitude(true, 0, 'twins', ['cy'])))),
      await desk.mixpanel('members', 'never begun', 1, 2, ['lost']),
      await desk.mixpanel('add_members', 'begun', 2, 2, ['dee']),
    ];
    await server.client.config('SET', 'maxmemory', 0);

    expect(answers.map(({ status }) => status)).toEqual(Array(6).fill(503));
    expect(await notesOf(desk)).toHaveLength(1);
    expect((await desk.amplitude(true, 0, 'twins', ['cy'])).body).toMatchObject({ repeated: false });
    await desk.mixpanel('add_members', 'begun', 2, 2, ['dee']);
    expect(await desk.settled()).toEqual(['ann', 'bob', 'cy', 'dee']);
  });

  test.each([
    ['make way if their writers died', {}, 10, 202],
    ['keep their places while their writers may still be at work', {}, -60, 503],
    ['keep their places if they have a page', { isPaged: true, total: 2, pages: 'of the note' }, 10, 503],
  ])('%s', async (_what, { pages, ...kind }, seconds, status) => {
    using desk = new Desk(server);
    await desk.mixpanel('add_members', 's', 1, 2, ['ann']);
    const [key, [field]] = [`${desk.site.prefix}:inbox:a`, await notesOf(desk)];
    const real = JSON.parse(await server.client.hget(key, field));
    const openedAt = real.openedAt - seconds * 1e6;
    const note = { ...real, isPaged: false, total: 1, ...kind, openedAt, pages: pages ? real.pages : '' };
    const names = Array.from({ length: 999 }, (_, at) => String(at).padStart(32, '0'));
    await server.client.hset(key, {
      noted: ` ${field.slice('delivery:'.length)} ${names.join(' ')}`,
      ...Object.fromEntries(names.map((name) => [`delivery:${name}`, JSON.stringify(note)])),
    });

    expect(await desk.plain({ add: ['bob'] })).toMatchObject({ status });
  });
});

describe.each([false, true])('the order of pushes (applied one by one: %s)', (oneByOne) => {
  // Each is a change of one id, and the seconds from now at which its sender dates it.
  test.each([
    ['one with no time follows one from the near future', ['+60', '-'], false],
    ['one with the right time follows one from tomorrow', ['+86400', '-0'], false],
    ['an old one follows one with no time', ['-', '+-600'], true],
    ['an old one gives way to a newer one', ['--60', '+-600'], false],
    ['one that was skipped overrules nothing and frees nothing', ['+-60', '--600', '--300'], true],
    ['one with no time frees the id of an earlier time', ['+-60', '+', '--600'], false],
  ])('%s', async (_what, changes, isMember) => {
    using desk = new Desk(server);
    await desk.plain({ add: ['stays'] });
    for (const change of changes) {
      const time = change.length > 1 ? inSeconds(Number(change.slice(1))) : undefined;
      await desk.plain({ [change[0] === '+' ? 'add' : 'remove']: ['ann'], time });
      if (oneByOne) await desk.apply();
    }
    expect(await desk.settled()).toEqual(isMember ? ['ann', 'stays'] : ['stays']);
  });
});

test('apply overrules a push from the future, also after a sync', async () => {
  using desk = new Desk(server);
  await desk.plain({ add: ['ann'], time: inSeconds(120) });
  await desk.apply();
  await desk.client.sync('a', ['ann', 'bob']);
  await desk.client.apply('a', { remove: ['ann'] });
  expect(await desk.site.members('a')).toEqual(['bob']);
});

test('a time in milliseconds is compared with one in seconds', async () => {
  using desk = new Desk(server);
  const inMilliseconds = (isIn, seconds, user) => {
    const batch = amplitudeBatch(isIn, seconds, user, [user]);
    return desk.post('/v1/webhooks/amplitude', { ...batch, computed_time: `${batch.computed_time}000` });
  };
  await inMilliseconds(true, 10, 'ann');
  await desk.amplitude(false, 20, 'exit', ['ann', 'bob']);
  await inMilliseconds(true, 10, 'bob');
  await desk.plain({ add: ['bob', 'cy'], time: 1_760_000_015_000 });
  expect(await desk.settled()).toEqual(['cy']);
});

describe('members of a webhook', () => {
  const list = (desk, members) =>
    desk.post(
      '/v1/webhooks/mixpanel',
      `{"action": "members", "parameters": {"mixpanel_cohort_id": "a", "mixpanel_session_id": "s",
        "page_info": {"total_pages": 1, "page_count": 1}, "members": [${members}]}}`,
      MIXPANEL,
    );

  test('keep every digit of an id above 2^53', async () => {
    using desk = new Desk(server);
    const members = ['9007199254740993', '7', '"a\\" 9007199254740995 \\\\"', '-9007199254740997'];
    await list(
      desk,
      members.map((id) => `{"mixpanel_distinct_id": ${id}, "score": 0.12345678901234567890}`),
    );
    expect(await desk.settled()).toEqual([
      '-9007199254740997',
      '7',
      '9007199254740993',
      'a" 9007199254740995 \\',
    ]);
  });

  test('are refused if none has an id, or if an id has lost digits', async () => {
    using desk = new Desk(server);
    const refusal = (cause) => ({ status: 400, text: expect.stringContaining(cause) });
    const answers = [
      await desk.amplitude(true, 0, 'm', [undefined, null]),
      await list(desk, '{"id": "ann"}'),
      await list(desk, '{"mixpanel_distinct_id": "ann"}, {"mixpanel_distinct_id": 9.007199254740993e21}'),
    ];
    expect(answers.map(({ status, body }) => ({ status, text: JSON.stringify(body) }))).toEqual([
      refusal('user_id'),
      refusal('mixpanel_distinct_id'),
      refusal('member 2'),
    ]);
    expect(await desk.site.keys()).toEqual([]);
  });

  test('that are skipped show in status, even if nothing else was stored', async () => {
    using desk = new Desk(server);
    await desk.mixpanel('add_members', 's', 1, 1, [undefined, undefined]);
    const status = await desk.site.status('a');
    expect(status.inbox.skipped).toMatchObject({ members: 2 });
    expect(describeStatus(status).join('\n')).toContain('2 members with no usable id');
  });
});

describe('a body', () => {
  /** An upload that sends so many spaces, and then waits until it is told to finish. */
  function upload(desk, bytes, headers = {}) {
    let controller;
    let pull;
    const taken = new Promise((resolve) => {
      pull = () => resolve();
    });
    const body = new ReadableStream(
      {
        start: (given) => {
          controller = given;
          given.enqueue(Buffer.alloc(bytes, ' '));
        },
        pull,
      },
      { highWaterMark: 0 },
    );
    const answer = desk.post(PLAIN, body, { ...BEARER, ...headers });
    const finish = () => {
      controller.enqueue(Buffer.from('{}'));
      controller.close();
      return answer;
    };
    return { answer, finish, waits: Promise.race([taken, answer]) };
  }

  test('of no declared length counts towards the 20 MB as it comes', async () => {
    using desk = new Desk(server);
    const uploads = Array.from({ length: 10 }, () => upload(desk, 4_900_000));
    await Promise.all(uploads.map(({ waits }) => waits));
    const answers = await Promise.all(uploads.map(({ finish }) => finish()));
    expect(answers.map(({ status }) => status).sort((a, b) => a - b)).toEqual([
      ...Array(4).fill(202),
      ...Array(6).fill(503),
    ]);
  });

  test('holds only the room that it has filled', async () => {
    using desk = new Desk(server);
    const stalled = [1, 2, 3, 4].map(() => upload(desk, 10, { 'Content-Length': '5000000' }));
    await Promise.all(stalled.map(({ waits }) => waits));
    expect(await desk.plain({ add: ['ann'] })).toMatchObject({ status: 202 });
  });

  test('that has stalled gives way to one that needs its room', async () => {
    using desk = new Desk(server);
    const stalled = [1, 2, 3, 4].map(() => upload(desk, 4_999_000));
    await Promise.all(stalled.map(({ waits }) => waits));
    skipAhead(3000);

    expect(await desk.plain({ add: ['ann'] })).toMatchObject({ status: 202 });

    expect(await stalled[0].answer).toMatchObject({ status: 503 });
    expect(await stalled[1].finish()).toMatchObject({ status: 202 });
  });

  const packed = gzipSync('{"add": ["ann"]}');
  test.each([
    ['in gzip is unpacked', packed, 'gzip', 202, 'repeated'],
    ['that unpacks past the limit is too large', gzipSync(Buffer.alloc(6e6, ' ')), 'gzip', 413, '5 MB'],
    ['in broken gzip is called that', packed.subarray(0, -4), 'gzip', 400, 'gzip'],
    ['in another encoding is called that', packed.subarray(2), 'br', 415, 'Content-Encoding'],
  ])('%s', async (_what, body, encoding, status, text) => {
    using desk = new Desk(server);
    const answer = await desk.post(PLAIN, body, { ...BEARER, 'Content-Encoding': encoding });
    expect([answer.status, JSON.stringify(answer.body)]).toEqual([status, expect.stringContaining(text)]);
  });
});
