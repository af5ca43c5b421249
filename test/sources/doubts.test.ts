import { parquetWriteBuffer } from 'hyparquet-writer';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CohortClient } from '../../lib/surfaces/client/index.js';
import { type Server, startServer } from '../../scripts/servers/index.js';
import { Site } from '../support/site.js';
import { expectFailure, folderOf, numbered, read, readContent } from './support.js';

const parquet = (...columns: [object, unknown[]][]) =>
  new Uint8Array(
    parquetWriteBuffer({
      columnData: columns.map(([element, data]) => ({ name: (element as { name: string }).name, data })),
      schema: [
        { name: 'root', num_children: columns.length },
        ...columns.map(([element]) => ({ repetition_type: 'OPTIONAL', ...element })),
      ] as never,
    }),
  );
const text = (name: string) => ({ name, type: 'BYTE_ARRAY', converted_type: 'UTF8' });
const idsOf = async (content, options = {}) => (await readContent(content, options)).ids;
const expectRefusal = (content, message: RegExp, options = {}) =>
  expectFailure(readContent(content, options), 'SourceInvalid', message);

/** The same values in each format. */
const inEachFormat = (values: string[]) => [
  `user_id\n${values.map((value) => (value.includes(',') ? `"${value}"` : value)).join('\n')}`,
  `n,user_id\n${values.map((value) => `1,"${value}"`).join('\n')}`,
  values.map((value) => JSON.stringify({ user_id: value })).join('\n'),
  parquet([text('user_id'), values]),
];

describe('a value', () => {
  const amongOthers = (value: string) => inEachFormat([...numbered(1200), value, 'z9']);

  test.each(['#N/A', '#¡VALOR!', 'Err:502', 'nan', 'None', '(not set)'])(
    '%j is an empty row',
    async (value) => {
      for (const content of amongOthers(value))
        expect(await idsOf(content)).toEqual([...numbered(1200), 'z9']);
    },
  );

  test.each([
    ['77.00', /decimal/],
    ['7,001', /separators/],
    ['u\u200b7', /U\+200B.*invisible/],
    ["'+4477", /apostrophe/],
    ["b'u7'", /quotes/],
    ['Bo <bo@example.com>', /name with an address/],
    ['<Error><Code>NoSuchKey</Code></Error>', /markup/],
    ['[7,8]', /list/],
    ['// later', /comment/],
    ['WARNING: slow', /error message/],
  ])('%j is refused by its line, unless a pattern allows it', async (value, message) => {
    for (const content of amongOthers(value)) {
      await expectRefusal(content, new RegExp(`(line|row) 120[12]: .*${message.source}.*--id-pattern`));
      expect(await idsOf(content, { idPattern: '.+' })).toContain(value);
    }
    expect(await idsOf(value, { format: 'lines' })).toEqual([value]);
  });

  test.each(['#7', '2.5', '-x_', "d'arcy", '{A1}', 'admin', 'Bo Ek', '👩‍🚀'])(
    '%j is only unusual',
    async (value) => {
      for (const content of amongOthers(value)) expect(await idsOf(content)).toContain(value);
    },
  );

  test("in a program's bare list is an id, with a note", async () => {
    expect(await readContent('["7.0","None"]')).toMatchObject({
      ids: ['7.0', 'None'],
      notes: { odd: [{ cause: 'doubtful', count: 2 }] },
    });
  });
});

test.each([
  ['a name that could be a missing value', 'id\nann\nnan\nbo', /line 3: .*missing/],
  ['a padded column', parquet([text('id'), ['a1  ', 'b222', 'c333']]), /row 1: .*padded/],
  ['a long padded column', `id\n${'"a1 "\n"é1 "\n'.repeat(3000)}`, /line 2: .*padded/],
  ['a footer', 'a1\na2\nUNLOAD 2\n\n', /line 3: .*note/],
  ['a footer below names', 'ann\nbo\nEnd of report', /line 3: .*note/],
  ['totals below companies', 'id\nAcme Corp\nBeta Labs\nTotal', /line 4: .*totals/],
  ['an unknown heading', 'kunde\n1\n2\nkunde\n3', /line 1: .*--header/],
  ['a heading over hashes', `md5\n${'1a'.repeat(16)}\n${'2b'.repeat(16)}`, /line 1: .*--header/],
  ['a heading over names', 'login\nann\nbo', /line 1: .*--header/],
  ["pandas' heading", '0\n1001\n1002', /line 1: .*--header/],
  ['a name that reads as a heading', 'bank id\nann\nbo', /line 1: .*--no-header/],
  ['a header of types', 'id,n\nUInt64,String\n7,a', /line 2: .*second header/],
  ["a server's refusal", 'Access Denied', /error message/],
  ['an id beside others', 'id,reader_id\n1,a1', /which column/],
  ["a user's uuid beside an account", 'user_uuid,account_id\na1,42', /which column/],
  ['a deleted row', 'id,is_deleted\na1,0\na2,1', /line 3: .*deleted/],
  [
    'a late deleted row',
    `${'{"id":1,"deleted":false}\n'.repeat(60)}{"id":2,"deleted":true}`,
    /line 61: .*deleted/,
  ],
  ['a deleted row in an array', '[{"id":1,"deleted_at":"2026-05-01"}]', /deleted/],
  [
    'a deleted row in Parquet',
    parquet([text('id'), ['a', 'b']], [{ name: '_deleted', type: 'BOOLEAN' }, [null, true]]),
    /row 2: .*deleted/,
  ],
  ['the output of changes', 'change,id\njoined,a1\nleft,a2', /changes --joined/],
  ['the output of changes --json', '[{"change":"left","id":"a1"}]', /changes --joined/],
  ['the output of pins --json', '[{"id":"a1","pin":"out"}]', /list of pins/],
  ['a job', '{"id":"export_4","state":"done"}', /not a list/],
])('refuses %s', (_, content, message) => expectRefusal(content, message));

test.each([
  ['admin\n1\n2', { header: false }, ['admin', '1', '2']],
  ['deadbeef\n1a2b3c4d\n5e6f7a8b', {}, ['deadbeef', '1a2b3c4d', '5e6f7a8b']],
  ['id\na1\nid\na2', {}, ['a1', 'a2']],
  ['toko.co.id\nb2.com', {}, ['toko.co.id', 'b2.com']],
  ['site,n\ntoko.co.id,a', { column: '1', header: true }, ['toko.co.id']],
  ['contact.id\na1', {}, ['a1']],
  ['phone,,\n+4477,,', { header: true }, ['+4477']],
  ['external_id,vendor_id\na1,b1', {}, ['a1']],
  ['id,deleted_at,pin\na1,,1234\na2,NULL,7', {}, ['a1', 'a2']],
  ['[{"id":"a1","status":"pending"}]', {}, ['a1']],
  [
    parquet([{ name: 'id', type: 'INT64', converted_type: 'DECIMAL', scale: 3, precision: 9 }, [42]]),
    {},
    ['42'],
  ],
  [
    parquet([{ name: 'id', type: 'BYTE_ARRAY' }, [new Uint8Array(16).fill(0xab)]]),
    {},
    ['abababab-abab-abab-abab-abababababab'],
  ],
])('case %# has one reading', async (content, options, ids) =>
  expect(await idsOf(content, options)).toEqual(ids),
);

describe("an API's pages", () => {
  const page = (id: string, rest: object) => `${JSON.stringify({ data: [{ id }], ...rest })}\n`;
  const column = { column: 'data.id' };

  test.each([{ has_more: true }, { paging: { next: { after: 'x' } } }, { previous: '/1' }, { total: 2 }])(
    'are incomplete with %j',
    (rest) => expectRefusal(page('a1', rest), /incomplete/, column),
  );

  test('load once they are all there', async () => {
    const pages = page('a1', { next: '/2', total: 2 }) + page('a2', { next: null, previous: '/1', total: 2 });
    expect(await idsOf(pages, column)).toEqual(['a1', 'a2']);
  });
});

test.each([
  ['Device', 'user_id,device_id\nu1,d1', 'd1'],
  ['Shop', '{"user_id":"u1","shopId":"s1"}', 's1'],
])('a cohort of the type %s takes its own column', async (groupType, a, id) => {
  expect((await read(folderOf({ a }), {}, { groupType })).ids).toEqual([id]);
});

describe('a list for a command', () => {
  let server: Server;
  beforeAll(async () => {
    server = await startServer();
  });
  afterAll(() => server.stop());

  function siteAndClient() {
    const site = new Site(server);
    return { site, client: new CohortClient({ redis: server.url, prefix: site.prefix }) };
  }

  test('erases by no column that it was not given', async () => {
    const { site, client } = siteAndClient();
    await client.sync('a', ['1', '2']);
    const location = site.file(['id,requester,deleted', '1,2,true']);
    await expect(client.erase({ location })).rejects.toThrow('never guesses');
    await client.erase({ location, column: 'requester' });
    expect(await site.members('a')).toEqual(['1']);
  });

  test("pins and pushes by the cohort's group type", async () => {
    const { site, client } = siteAndClient();
    const list = (n: number) => ({ location: site.file(['user_id,device_id', `u${n},d${n}`]) });
    await client.apply('a', { add: list(1) }, { groupType: 'Device' });
    await client.apply('a', { add: list(2) });
    await client.add('a', list(3));
    await client.apply('new', { add: list(4) });
    expect(await site.members('a', 'Device')).toEqual(['d1', 'd2', 'd3']);
    expect(await site.members('new')).toEqual(['u4']);
  });
});
