import { afterAll, beforeAll, expect, test } from 'vitest';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { startServer } from '../../scripts/servers/index.js';
import { changesOf, difference, versionsOf } from '../history/support.js';
import { COHORT, expectAdopted, expectReleased, MEMBERS, NEXT, ProxySite } from './support.js';

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

test("pins and a rollback to a version reach the proxy's index and its downloads", async () => {
  const site = await new ProxySite(server).load(MEMBERS);
  const amplitude = { project: site.project };
  const client = new CohortClient({ redis: server.url, prefix: site.prefix, amplitude, environment: {} });
  const pinned = (content) => [...content.filter((id) => id !== '007'), 'tester'];
  await site.adopt();

  await client.add(COHORT, ['tester']);
  await client.remove(COHORT, ['007']);
  await expectAdopted(site, pinned(MEMBERS));

  await site.sync(COHORT, NEXT);
  await expectAdopted(site, pinned(NEXT));
  const versions = await versionsOf(site, COHORT);
  expect(versions.at(-1)).toBe((await site.description()).lastModified);
  expect(await changesOf(client, COHORT, versions[0])).toEqual(difference(MEMBERS, pinned(NEXT)));
  expect(await client.explain(COHORT, 'tester')).toMatchObject({ member: true, version: versions[1] });

  await client.rollback(COHORT, { to: versions[0] });
  await expectAdopted(site, pinned(MEMBERS));

  await client.release(COHORT);
  await expectReleased(site, pinned(MEMBERS));
  await expect(client.add(COHORT, ['late'])).rejects.toMatchObject({ name: 'WrongState' });
});
