import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { ArnFormat, Stack, Token } from 'aws-cdk-lib';
import { type IGrantable, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import { Construct } from 'constructs';
import * as z from 'zod';
import { locationKindOf, type Source, sourceSchema } from '../../../contract/source.js';
import type { Network } from '../network.js';
import { refuse, validate } from '../validate.js';

const IN_SECRETS_MANAGER = 'secretsmanager:';

export interface SourceOptions {
  /**
   * An `s3://`, `https://` or `amplitude://` location, alone or with the options for reading it. The path
   * of a file is uploaded with each deployment.
   */
  readonly source: string | Source;
  /**
   * The customer managed keys of the source's bucket or secret.
   * @default - none is needed
   */
  readonly encryptionKeys?: readonly IKey[] | undefined;
}

/** A source that a deployment can read without a secret in its template or environment. */
export const deployedSourceSchema: z.ZodType<Source> = z.preprocess(
  (source) => (typeof source === 'string' ? { location: source } : source),
  sourceSchema.superRefine((source, context) => {
    const complain = (field: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [field], message });
    const kind = locationKindOf(source.location);
    if (kind === 'stdin') complain('location', 'cannot be standard input');
    if (kind === 'command') complain('location', 'cannot be a command');
    for (const field of ['secret', 'querySecret'] as const) {
      const needed = field === 'secret' && kind === 'amplitude';
      if (source[field] ? !source[field].startsWith(IN_SECRETS_MANAGER) : needed) {
        complain(field, 'must be secretsmanager:<name or ARN>');
      }
    }
  }),
);

/** The bucket and the key of an S3 URL, either of which may hold tokens. */
export function splitS3Url(url: string): { bucket: string; key: string } {
  const [bucket = '', ...key] = url.slice('s3://'.length).split('/');
  return { bucket, key: key.join('/') };
}

/** Gives Ingest what it needs to read each source, and no more. */
export class SourceAccess extends Construct {
  readonly #ingest: IGrantable;
  readonly #network: Network | undefined;

  constructor(scope: Construct, id: string, ingest: IGrantable, network: Network | undefined) {
    super(scope, id);
    this.#ingest = ingest;
    this.#network = network;
  }

  /** Returns the source as the deployment names it. */
  allow({ source: given, encryptionKeys = [] }: SourceOptions, subject: string): Source {
    validate(this.node.scope!, z.object({ source: deployedSourceSchema }), { source: given }, subject);
    const named = typeof given === 'string' ? { location: given } : given;
    const isFile = locationKindOf(named.location) === 'local';
    const source = isFile ? { ...named, location: this.#upload(named.location, subject) } : named;

    if (locationKindOf(source.location) === 's3') this.#allowObjects(source.location);
    else this.#network?.allowInternet();
    for (const secret of [source.secret, source.querySecret]) if (secret) this.#allowSecret(secret);
    for (const key of encryptionKeys) key.grantDecrypt(this.#ingest);
    return source;
  }

  #upload(path: string, subject: string): string {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) {
      const problem = Token.isUnresolved(path) ? 'a token that does not follow s3://' : resolve(path);
      refuse(this.node.scope!, `${subject}: source`, `is neither a URL nor a file: ${problem}`);
    }
    const asset = new Asset(this, `File${this.node.children.length}`, { path: resolve(path) });
    // Its own `s3ObjectUrl` can be a single token, with no scheme to tell it by.
    return `s3://${asset.s3BucketName}/${asset.s3ObjectKey}`;
  }

  #allowObjects(location: string): void {
    const { bucket, key } = splitS3Url(location);
    // CDK allows 150 characters for an ARN with a token in it, which would halve the sources that fit one role.
    // But its validation refuses an escaped wildcard in an ARN that has none.
    const partition = /[*?]/.test(key) ? Stack.of(this).partition : '*';
    const arn = `arn:${partition}:s3:::${bucket}`;
    // Redshift's part list names the files beside it. Anything else is an object, or the start of its parts' names.
    const start = key
      .replace(/[^/]*manifest(\.json)?$/, '')
      .replace(/[*?]/g, (wildcard) => `\${${wildcard}}`);
    this.#allow('s3:GetObject', `${arn}/${start}*`);
    // Without this on the whole bucket, S3 answers "denied" for an object that is only missing.
    this.#allow('s3:ListBucket', arn);
  }

  #allowSecret(reference: string): void {
    const name = reference.slice(IN_SECRETS_MANAGER.length);
    const arn =
      name.startsWith('arn:') || Token.isUnresolved(name)
        ? name
        : Stack.of(this).formatArn({
            service: 'secretsmanager',
            resource: 'secret',
            resourceName: name,
            arnFormat: ArnFormat.COLON_RESOURCE_NAME,
          });
    // A full ARN ends in six random characters, which a name or a partial one lacks.
    this.#allow('secretsmanager:GetSecretValue', arn, `${arn}-??????`);
  }

  #allow(action: string, ...resources: string[]): void {
    this.#ingest.grantPrincipal.addToPrincipalPolicy(new PolicyStatement({ actions: [action], resources }));
  }
}
