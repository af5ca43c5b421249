import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { ErasedIds, entryOf, isErased, reviseEntries } from '../../lib/blocks/erased-ids.js';
import { BUCKETS } from '../../lib/blocks/hash.js';
import { digestOf } from '../../lib/blocks/manifest.js';
import { Packer } from '../../lib/blocks/packer.js';
import { NO_SCHEME } from '../../lib/contract/id-scheme.js';
import { erasePeople } from '../../lib/erasure/people.js';
import { startServer } from '../../scripts/servers/index.js';
import { KEY_REFERENCE, provideKey } from '../definitions/support.js';
import { Desk } from '../pushes/support.js';
import { clientOf, hashOf, KEY } from '../schemes/support.js';
import { ids, Site } from '../support/site.js';
import { keysHolding } from './support.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());
provideKey();

const UUID = '123e4567-e89b-42d3-a456-426614174abc';

test('an address or a UUID goes in any letter case, and stays out, while other ids are exact', async () => {
  const site = new Site(server);
  const client = clientOf(site);
  const members = ['Ann@Example.com', 'ZoË@example.com', UUID.replace('e', 'E'), 'Bob', 'Cy@home'];
  await client.sync('a', members);
  await client.erase(['ann@example.com', 'zoë@EXAMPLE.com', UUID.toUpperCase(), 'bob', 'cy@home']);
  expect(await site.members('a')).toEqual(['Bob', 'Cy@home']);

  await client.sync('a', [...members, 'aNN@example.com']);
  expect(await client.apply('a', { add: ['anN@example.com'] })).toMatchObject({ erased: 1 });
  expect(await client.add('a', ['ANn@example.com'])).toMatchObject({ erased: 1 });
  expect(await site.members('a')).toEqual(['Bob', 'Cy@home']);

  await client.unerase(['ANN@example.com']);
  await client.sync('a', members);
  expect(await site.members('a')).toEqual(['Ann@Example.com', 'Bob', 'Cy@home']);
});

test('no spelling is left in versions, history, pins, a held list or waiting pushes', async () => {
  using desk = new Desk(server, { settings: { brakeMinimum: 1 } });
  const { site, client } = desk;
  await client.sync('a', ['Eve@Private.org', ...ids(0, 9)]);
  await client.sync('a', ['EVe@Private.org', ...ids(0, 9)]);
  await client.add('a', ['eVe@Private.org']);
  await client.remove('a', ['evE@Private.org']);
  await desk.mixpanel('members', 'session', 1, 1, ['EvE@Private.org']);
  expect(await desk.apply()).toMatchObject({ outcome: 'held' });
  await desk.plain({ add: ['eVE@Private.org'] });
  await client.erase(['eve@private.org']);
  expect(await keysHolding(site, 'Private.org')).toEqual([]);
});

test('erasing again reaches the spellings that an exact erasure left', async () => {
  const site = new Site(server);
  await site.sync('a', ['Ann@Example.com', 'bob']);
  // As earlier releases listed an address.
  const people = [{ given: 'ann@example.com', spellings: ['ann@example.com'] }];
  await site.withStore((store) => erasePeople(store, { groupType: 'User', scheme: NO_SCHEME, people }));
  await site.gc();
  await clientOf(site).erase(['ann@example.com']);
  expect(await site.members('a')).toEqual(['bob']);
});

test('a saved list keeps every spelling out', async () => {
  const [site, other] = [new Site(server), new Site(server)];
  await clientOf(site).erase(['ann@example.com'], { force: true });
  await other.sync('a', ['Ann@Example.com', 'bob']);
  await clientOf(other).restoreErasures(await clientOf(site).saveErasures());
  expect(await other.members('a')).toEqual(['bob']);
});

test('an upper case that spells another address is left alone', async () => {
  const site = new Site(server);
  await site.sync('a', ['weiß@example.com', 'WEISS@EXAMPLE.COM']);
  await clientOf(site).erase(['weiß@example.com']);
  expect(await site.members('a')).toEqual(['WEISS@EXAMPLE.COM']);
});

test('where hashing hides the other spellings, the receipt says so', async () => {
  const site = new Site(server);
  const client = clientOf(site, KEY, { hashKey: KEY_REFERENCE });
  await client.sync('a', ['ann@example.com', 'ANN@EXAMPLE.COM', 'Ann@example.com', 'aNn@example.com', 'bob']);
  const receipt = await client.erase(['Ann@example.com', 'bob']);
  expect(receipt).toMatchObject({ hiddenSpellings: 1, memberships: 4, unmatched: 0 });
  expect(await site.members('a')).toEqual([hashOf('aNn@example.com')]);
});

test('the packer and the sieve leave out what a plain model does', () => {
  const text = (letters, maxLength) =>
    fc.string({ unit: fc.constantFrom(...letters), minLength: 1, maxLength, size: 'max' });
  // The neighbours of A to Z, and letters whose lower case is longer, shorter or ASCII.
  const word = fc.oneof(text('azAZ0[`{', 40), text('aZëËİẞΣ\u212a😀', 12), text('aZ', 1000));
  const person = fc.oneof(
    word.map((id) => ({ id, isCaseless: false })),
    word.map((name) => ({ id: `${name}@Example.com`, isCaseless: true })),
    fc.uuid().map((id) => ({ id, isCaseless: true })),
  );
  const drawn = fc.record({ person, isListed: fc.boolean(), mask: fc.nat() });
  const pack = (members, sieve?) => {
    const packer = new Packer(() => {}, undefined, sieve);
    for (const id of members) packer.add(Buffer.from(`Q${id}Q`), 1, Buffer.byteLength(id) + 1);
    return [packer.finish(), packer.leftOut].map(digestOf);
  };

  fc.assert(
    fc.property(fc.array(drawn, { minLength: 1, maxLength: 80, size: 'max' }), (people) => {
      const listed = new Set(
        people.flatMap(({ person, isListed }) => (isListed ? person.id.toLowerCase() : [])),
      );
      const entries = [...listed].map((id) => entryOf('User', Buffer.from(id)));
      const inBucket = (bucket) => entries.filter((entry) => entry[0] === bucket);
      const buckets = BUCKETS.map((bucket) => reviseEntries(Buffer.alloc(0), inBucket(bucket), 'add'));
      const sieve = new ErasedIds(buckets).sieveFor('User', true);

      const [all, kept, erased] = [[], [], []];
      for (const { person, mask } of people) {
        const mixed = Array.from(person.id).map((letter, at) =>
          (mask >> at) & 1 ? letter.toUpperCase() : letter,
        );
        for (const id of [person.id, person.id.toLowerCase(), mixed.join('')]) {
          all.push(id);
          (listed.has(person.isCaseless ? id.toLowerCase() : id) ? erased : kept).push(id);
        }
      }
      expect(all.filter((id) => isErased(sieve, id))).toEqual(erased);
      expect(pack(all, sieve)).toEqual([pack(kept)[0], pack(erased)[0]]);
    }),
    { seed: 21, numRuns: 60 },
  );
});
