import { ADMIN_TIMEOUT_SECONDS } from '../../contract/deployment.js';
import { CohortSyncError, type ErrorName, toError } from '../../contract/errors.js';
import type { Failure } from '../../contract/execution.js';

/** By default, the SDK waits for an answer for ever, and soon gives up when it is throttled. */
export const CLIENT_CONFIG = {
  maxAttempts: 6,
  requestHandler: {
    connectionTimeout: 10_000,
    requestTimeout: (ADMIN_TIMEOUT_SECONDS + 30) * 1000,
    throwOnRequestTimeout: true,
  },
} as const;

/** For `.catch` on a call to AWS. `what` completes "Cannot ...". */
export function explainAwsError(what: string, signal: AbortSignal | undefined): (thrown: unknown) => never {
  return (thrown) => {
    signal?.throwIfAborted();
    const cause = toError(thrown);
    throw new CohortSyncError('DeploymentFailed', `Cannot ${what}: ${problemOf(cause)}`, { cause });
  };
}

function problemOf({ name, message }: Error): string {
  if (name === 'CredentialsProviderError')
    return 'there are no valid AWS credentials. Sign in, or set AWS_PROFILE.';
  if (message === 'Region is missing') return 'no AWS region is set. Set AWS_REGION.';
  return `${message || name}`;
}

/** The errors that decide an exit code keep their name. */
const KEPT_NAMES: readonly ErrorName[] = ['InvalidRequest', 'VersionHeld'];

/** An error that was thrown in the deployment, as the command reports it. */
export function remoteError({ name, message }: Failure): CohortSyncError {
  const kept = KEPT_NAMES.find((known) => known === name);
  return new CohortSyncError(kept ?? 'DeploymentFailed', kept ? message : `${name}: ${message}`);
}
