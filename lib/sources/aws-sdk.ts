// The build bundles this file with its library, so that an application needs no release of the SDK.
export { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
