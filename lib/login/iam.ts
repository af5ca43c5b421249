import { CohortSyncError, toError } from '../contract/errors.js';
import type { Login } from '../redis/endpoint.js';

/** The most that ElastiCache accepts. */
const TOKEN_SECONDS = 900;

type Sign = () => Promise<string>;

/** Signs a new token whenever it is asked, with the AWS SDK's usual credentials. */
export function iamLogin(cache: string, username: string, region: string): Login {
  let signer: Promise<Sign> | undefined;
  return {
    expires: true,
    advice:
      `The token is for the cache ${cache} in ${region}. Check both, this machine's clock, and that its AWS ` +
      `role has elasticache:Connect on the cache and on the user ${username}.`,
    credentials: async () => {
      signer ??= signerFor(cache, username, region);
      return { username, password: await (await signer)().catch(explain) };
    },
  };
}

/** A token is a presigned request without its scheme. Signing is local, so a VPC needs no endpoint for it. */
async function signerFor(cache: string, user: string, region: string): Promise<Sign> {
  const { SignatureV4, Sha256, defaultProvider } = await import('./aws-sdk.js');
  const credentials = defaultProvider({ clientConfig: { region } });
  const signer = new SignatureV4({ service: 'elasticache', region, sha256: Sha256, credentials });
  const request = { method: 'GET', protocol: 'http:', hostname: cache, path: '/', headers: { host: cache } };
  return async () => {
    const { query } = await signer.presign(
      { ...request, query: { Action: 'connect', User: user } },
      { expiresIn: TOKEN_SECONDS },
    );
    return `${cache}/?${new URLSearchParams(query as Record<string, string>).toString()}`;
  };
}

function explain(thrown: unknown): never {
  throw new CohortSyncError(
    'RedisRefused',
    `There are no AWS credentials to sign the login to Redis with (${toError(thrown).message}). ` +
      'Sign in, or set AWS_PROFILE.',
  );
}
