import { randomBytes } from 'node:crypto';
import { CohortSyncError } from '../contract/errors.js';
import { awsFailure, timeouts } from './aws.js';

const HELD = 'env:COHORT_SYNC_HELD_';

/** Keeps a secret from the command line in this process, and returns a reference to it. */
export function holdSecret(value: string): string {
  const reference = HELD + randomBytes(8).toString('hex');
  process.env[reference.slice('env:'.length)] = value;
  return reference;
}

export function isHeld(reference: string | undefined): boolean {
  return reference?.startsWith(HELD) ?? false;
}

/** The value behind `env:<variable>` or `secretsmanager:<name or ARN>`. */
export async function revealSecret(reference: string, signal: AbortSignal): Promise<string> {
  const name = reference.slice(reference.indexOf(':') + 1);
  const inEnvironment = reference.startsWith('env:');
  const value = (inEnvironment ? process.env[name] : await fromSecretsManager(name, signal))?.trim();
  if (value) return value;
  const message = isHeld(reference)
    ? "The URL's query or password stayed with the command that was given it. Use --query-secret or --secret."
    : inEnvironment
      ? `The environment variable ${name} is not set. Set it, or name another secret.`
      : `The secret ${name} holds no text. Store it as a string.`;
  throw new CohortSyncError('SourceUnreadable', message);
}

async function fromSecretsManager(name: string, signal: AbortSignal): Promise<string | undefined> {
  const { GetSecretValueCommand, SecretsManagerClient } = await import('./aws-sdk.js');
  const region = /^arn:[^:]+:secretsmanager:([^:]+):/.exec(name)?.[1];
  const client = new SecretsManagerClient({ region, requestHandler: timeouts(10) });
  try {
    return (await client.send(new GetSecretValueCommand({ SecretId: name }), { abortSignal: signal }))
      .SecretString;
  } catch (error) {
    throw awsFailure(`the secret ${name}`, error, 'secretsmanager:GetSecretValue');
  } finally {
    client.destroy();
  }
}
