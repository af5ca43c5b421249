import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { routesHandler } from '../../lib/surfaces/lambda/api.js';
import { localHost } from '../../lib/surfaces/local/host.js';
import { startServer } from '../../scripts/servers/index.js';
import { ids, Site } from '../support/site.js';
import { BASIC, DEPLOYMENT, httpApiEvent } from './support.js';

const LAMBDA_RESPONSE_BYTES = 6 * 1024 * 1024;
const KEYS = { apiKey: 'api', secretKey: 'secret', deploymentKeys: 'first,second' };

let server;
let site;
beforeAll(async () => {
  server = await startServer();
  site = new Site(server);
  await site.sync('beta', ['100%41', 'Zoë #/..']);
});
afterAll(() => server.stop());

function lambdaWith(secret) {
  vi.stubEnv('TEST_API_KEYS', secret);
  const handler = routesHandler(localHost({ location: site.location }), { unnamed: 'env:TEST_API_KEYS' });
  return async (...request) => {
    const response = await handler(httpApiEvent(...request));
    const bytes = Buffer.from(response.body, response.isBase64Encoded ? 'base64' : 'utf8');
    return { status: response.statusCode, bytes, text: String(bytes), size: JSON.stringify(response).length };
  };
}

test('memberships are looked up under the id as the HTTP API has decoded it', async () => {
  const get = lambdaWith(JSON.stringify(KEYS));
  for (const id of ['100%41', 'Zoë #/..'])
    expect(await get(`/sdk/v2/memberships/User/${id}`, DEPLOYMENT)).toMatchObject({ text: '["beta"]' });
  expect(await get('/sdk/v2/memberships/User/100A', DEPLOYMENT)).toMatchObject({ text: '[]' });
  expect(await get('/sdk/v2/memberships/User/100A', BASIC)).toMatchObject({ status: 401 });
  expect(await get('/sdk/v1/cohort/beta', BASIC, 'maxCohortSize=1')).toMatchObject({ status: 413 });
});

test("a download fits Lambda's response or gets 413", async () => {
  const get = lambdaWith(JSON.stringify(KEYS));
  // Each takes 1,000 bytes of JSON, nearly all of which would be escaped again as text.
  const members = ids(100_000, 4501).map((id) => id + '"'.repeat(493));
  await site.sync('wide', members.slice(2));
  const fitting = await get('/sdk/v1/cohort/wide', BASIC);
  expect(JSON.parse(fitting.text).memberIds).toHaveLength(4499);
  expect(fitting.size).toBeLessThan(LAMBDA_RESPONSE_BYTES);

  await site.sync('wide', members);
  expect((await get('/sdk/v1/cohort/wide', BASIC)).status).toBe(413);
  const zipped = await get('/sdk/v1/cohort/wide', { ...BASIC, 'accept-encoding': 'gzip' });
  expect(JSON.parse(String(gunzipSync(zipped.bytes))).memberIds).toHaveLength(4501);
});

test('a secret that is not JSON lets nobody in', async () => {
  expect(await lambdaWith('second')('/sdk/v2/memberships/User/a', DEPLOYMENT)).toMatchObject({ status: 503 });
});
