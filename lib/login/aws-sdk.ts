// The build bundles this file with its libraries, so that an application needs no release of the SDK.
export { defaultProvider } from '@aws-sdk/credential-provider-node';
export { Sha256 } from '@smithy/core/checksum';
export { SignatureV4 } from '@smithy/signature-v4';
