import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { pushHandler } from '../../lib/surfaces/lambda/push.js';
import { localHost } from '../../lib/surfaces/local/host.js';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { httpApiEvent, startServe } from '../reader/support.js';
import { serve } from '../remote/deployment.js';
import { Site } from '../support/site.js';

const server = await startServer();
afterAll(() => server.stop());

test('a key that may push starts a refresh, and hears at once why it cannot', async () => {
  const site = new Site(server);
  const client = new CohortClient({ redis: server.url, prefix: site.prefix, vault: false });
  const folder = temporaryFolder();
  const cohorts = [{ id: 'eu/a', source: { exec: 'cat ids.txt' } }];
  const keys = [{ name: 'airflow', secret: 'env:JOB_KEY', role: 'push', cohorts: ['eu/*'] }];
  writeFileSync(join(folder, 'config.json'), JSON.stringify({ cohorts, keys }));
  await using served = await startServe([...site.args, '--config', join(folder, 'config.json')], {
    JOB_KEY: 'job',
  });
  const refresh = async (cohort, key = 'job') => {
    const url = `${served.url}/v1/cohorts/${encodeURIComponent(cohort)}/refresh`;
    const response = await fetch(url, { method: 'POST', headers: { authorization: `Bearer ${key}` } });
    return `${response.status} ${await response.text()}`;
  };

  for (const members of [['ann'], ['ann', 'bob']]) {
    writeFileSync(join(folder, 'ids.txt'), `user_id\n${members.join('\n')}\n`);
    expect(await refresh('eu/a')).toBe('202 {"cohort":"eu/a"}');
    await expect.poll(() => site.members('eu/a'), { timeout: 60_000 }).toEqual(members);
  }
  expect(await client.activity('eu/a')).toContainEqual(
    expect.objectContaining({ action: 'sync', by: 'airflow' }),
  );
  expect(await refresh('eu/a', 'wrong')).toMatch(/^401/);
  expect(await refresh('us/a')).toMatch(/^403/);
  expect(await refresh('eu/typo')).toMatch(/^404/);
  await client.apply('eu/pushed', { add: ['ann'] });
  expect(await refresh('eu/pushed')).toMatch(/^409 .*no source/);
  await client.pause('eu/a');
  expect(await refresh('eu/a')).toMatch(/^409 .*paused/);
});

test('on Lambda it starts an execution, and says so if that fails', async () => {
  const site = new Site(server);
  await site.sync('eu/a', ['ann']);
  const inputs: string[] = [];
  const stepFunctions = await serve((_operation, body) =>
    inputs.push(JSON.parse(body).input) === 1
      ? { status: 400, body: { __type: 'AccessDeniedException' } }
      : { body: { executionArn: 'arn', startDate: 0 } },
  );
  onTestFinished(() => {
    stepFunctions.stop();
    vi.unstubAllEnvs();
  });
  vi.stubEnv('AWS_ENDPOINT_URL', stepFunctions.url).stubEnv('TEST_API_KEYS', '{"pushKeys": "job"}');
  const handler = pushHandler(localHost({ location: site.location }), {
    secrets: { unnamed: 'env:TEST_API_KEYS' },
    stateMachineArn: 'arn:aws:states:us-east-1:123456789012:stateMachine:Refresh',
    webhooks: {},
  });
  const event = httpApiEvent('/v1/cohorts/eu/a/refresh', { authorization: 'Bearer job' });
  event.requestContext.http.method = 'POST';

  expect(await handler(event)).toMatchObject({ statusCode: 503 });
  expect(await handler(event)).toMatchObject({ statusCode: 202 });
  expect(JSON.parse(inputs[1])).toMatchObject({ cohort: 'eu/a', automatic: true, by: 'pushKeys' });
});
