import { afterEach, expect, test, vi } from 'vitest';
import { endpointFrom } from '../../lib/login/environment.js';
import { python } from '../cdk/support.js';
import { serve } from '../remote/deployment.js';
import { skipWithoutMoto } from '../support/moto.js';

const URL = { COHORT_SYNC_REDIS: 'rediss://writer@localhost' };

const BOTOCORE = `
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
import sys
request = AWSRequest('GET', 'http://cs-cache/', params={'Action': 'connect', 'User': 'writer'})
request.context['timestamp'] = sys.argv[1]
auth = SigV4QueryAuth(Credentials('key', 'secret', 'to+k/en='), 'elasticache', 'eu-west-1', 900)
auth._modify_request_before_signing(request)
signature = auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
print(request.url + '&X-Amz-Signature=' + signature, end='')
`;

afterEach(() => vi.unstubAllEnvs());

test.skipIf(skipWithoutMoto)("an IAM token is what AWS's Python SDK signs", async () => {
  vi.stubEnv('AWS_ACCESS_KEY_ID', 'key');
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'secret');
  vi.stubEnv('AWS_SESSION_TOKEN', 'to+k/en=');
  const { password } = await endpointFrom({
    ...URL,
    COHORT_SYNC_REDIS_IAM_CACHE: 'CS-Cache',
    COHORT_SYNC_REDIS_REGION: 'eu-west-1',
    AWS_REGION: 'us-east-1',
  }).login.credentials();
  const { stdout } = await python(BOTOCORE, /X-Amz-Date=(\w+)/.exec(password)[1]);
  const parts = (token) => token.split(/[?&]/).sort();
  expect(parts(password)).toEqual(parts(stdout.replace('http://', '')));
});

test("a secret may be a bare password, and one that is denied is Redis's error", async () => {
  const answers = [
    { body: { SecretString: '12345' } },
    { status: 400, body: { __type: 'AccessDeniedException' } },
  ];
  const secrets = await serve(() => answers.shift());
  vi.stubEnv('AWS_ENDPOINT_URL', secrets.url);
  const login = () => endpointFrom({ ...URL, COHORT_SYNC_REDIS_SECRET: 'redis' }).login.credentials();

  expect(await login()).toMatchObject({ username: 'writer', password: '12345' });
  await expect(login()).rejects.toMatchObject({
    name: 'RedisRefused',
    message: expect.stringContaining('GetSecretValue'),
  });
  secrets.stop();
});

const IAM = { ...URL, COHORT_SYNC_REDIS_IAM_CACHE: 'cache', AWS_REGION: 'us-east-1' };

test.each([
  [{}, /COHORT_SYNC_REDIS is not set/],
  [{ ...IAM, COHORT_SYNC_REDIS: 'redis://writer@localhost' }, /needs TLS and a user/],
  [{ ...IAM, COHORT_SYNC_REDIS: 'rediss://localhost' }, /needs TLS and a user/],
  [{ ...IAM, COHORT_SYNC_REDIS_IAM_CACHE: 'cache.example.com' }, /replication group's id/],
  [{ ...IAM, AWS_REGION: undefined }, /needs the cache's region/],
  [{ ...IAM, COHORT_SYNC_REDIS_SECRET: 'redis' }, /not both/],
  [{ ...IAM, COHORT_SYNC_REDIS_DURABLE: 'sync' }, /must be true or false/],
])('%o is refused', (environment, message) => {
  expect(() => endpointFrom(environment)).toThrow(message);
});

test('a password in the URL wins', () => {
  const endpoint = endpointFrom({ ...IAM, COHORT_SYNC_REDIS: 'rediss://writer:pw@localhost' });
  expect([endpoint.password, endpoint.login]).toEqual(['pw', undefined]);
});
