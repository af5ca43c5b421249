import { expect, test } from 'vitest';
import { Keyring } from '../../lib/keyring/keyring.js';
import { createRoutes } from '../../lib/surfaces/reader/routes.js';
import { startServer } from '../../scripts/servers/index.js';
import { ids, Site } from '../support/site.js';
import { BASIC } from './support.js';

test('past the limit on downloads the answer is 503, until one of them ends', async () => {
  await using server = await startServer();
  const site = new Site(server);
  await site.sync('a', ids(0, 10));

  await site.withStore(async (store) => {
    const routes = createRoutes({
      store: async () => store,
      keys: () => new Keyring({ apiKey: 'api', secretKey: 'secret' }),
      pathOf: () => '/sdk/v1/cohort/a',
      onError: () => {},
    });
    const ask = () => routes.fetch(new Request('http://localhost', { headers: BASIC }), {});
    const stalled = [];
    let response = await ask();
    for (; response.status === 200 && stalled.length < 2000; response = await ask()) {
      stalled.push(response.body.getReader());
      await stalled.at(-1).read();
    }

    expect([stalled.length, response.status, response.headers.get('retry-after')]).toEqual([1024, 503, '1']);
    await stalled[0].cancel();
    expect(await (await ask()).json()).toMatchObject({ size: 10 });
  });
});
