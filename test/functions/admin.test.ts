import { afterAll, beforeAll, expect, test } from 'vitest';
import { adminHandler } from '../../functions/admin.js';
import { localHost, newInvocation } from '../../lib/surfaces/local/host.js';
import { startServer } from '../../scripts/servers/index.js';
import { Site, sorted } from '../support/site.js';

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

/** Long, and doubled in size by JSON. */
const longIds = (first, count) =>
  Array.from({ length: count }, (_, index) => `é${first + index}${'\\'.repeat(1000)}`);

test('an export comes in pages that Lambda can return, all of the version that it began with', async () => {
  const site = new Site(server);
  const options = { location: site.location };
  const pageAt = (from) =>
    adminHandler(localHost(options))({ operation: 'members', cohort: 'a', from }, newInvocation(options));
  const members = longIds(0, 5500);
  await site.sync('a', [...members, ...members.slice(0, 500)]);

  const pages = [await pageAt(undefined)];
  await site.sync('a', longIds(500, 5500));
  while (pages.at(-1).next) pages.push(await pageAt(pages.at(-1).next));

  expect(pages).toHaveLength(3);
  expect(
    pages.some(({ next }) => next && !next.endsWith('-0')),
    'a page that ends inside a bucket',
  ).toBe(true);
  for (const page of pages) expect(Buffer.byteLength(JSON.stringify(page))).toBeLessThan(6e6);
  const exported = pages.flatMap(({ ids }) => ids);
  expect(exported).toHaveLength(members.length);
  expect(sorted(exported)).toEqual(sorted(members));

  // The version is unlinked, and is worked out from the changes since.
  await site.gc({ settings: { keepPrevious: 0 } });
  expect(sorted((await pageAt(pages[0].next)).ids)).toEqual(sorted(pages[1].ids));

  await site.sync('a', longIds(1000, 5500), { settings: { keepChanges: 0 } });
  await expect(pageAt(pages[0].next)).rejects.toThrow('the output is incomplete');
});
