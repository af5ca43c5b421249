import { CfnOutput, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { type ISecurityGroup, Peer, Port, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { BlockPublicAccess, Bucket, BucketEncryption } from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { OUTPUTS, VARIABLES } from '../../../contract/deployment.js';
import { splitS3Url } from '../cohorts/source-access.js';
import type { Network } from '../network.js';

interface Actions {
  readonly bucket: string[];
  readonly objects: string[];
}

const READING: Actions = { bucket: ['s3:ListBucket'], objects: ['s3:GetObject'] };
/** A writer removes the entries that its own replace, and refuses a bucket that would keep them. */
const WRITING: Actions = {
  bucket: [...READING.bucket, 's3:GetBucketVersioning'],
  objects: [...READING.objects, 's3:PutObject', 's3:DeleteObject'],
};

/** The functions that use the vault. The others cannot reach it. */
const USERS: Readonly<Record<string, Actions>> = {
  Plan: WRITING,
  Ingest: READING,
  Promote: WRITING,
  Admin: WRITING,
  Push: WRITING,
  Keep: WRITING,
};
/** Commit only checks the vault's seals in Redis, so it needs to know that there is one, and no access. */
const INFORMED = [...Object.keys(USERS), 'Commit'];
/** Admin restores another vault's decisions, and Ingest its members. */
const RESTORERS = ['Admin', 'Ingest'];

interface VaultProps {
  /** By default, a bucket is created. */
  readonly location: string | undefined;
  readonly others: readonly string[];
  readonly network: Network | undefined;
}

/** The deployment's vault in S3, and each function's access to it. */
export class VaultAccess extends Construct {
  readonly location: string;
  readonly #others: readonly string[];
  readonly #toS3: ISecurityGroup[] = [];

  constructor(scope: Construct, id: string, { location, others, network }: VaultProps) {
    super(scope, id);
    this.location = location ?? `s3://${this.#newBucket().bucketName}`;
    this.#others = others;
    new CfnOutput(this, 'Location', { value: this.location, description: OUTPUTS.vault });
    if (!network) return;
    const group = new SecurityGroup(this, 'ToS3', { vpc: network.vpc, allowAllOutbound: false });
    // A rule for S3 alone needs the id of its prefix list, which a template cannot look up.
    group.addEgressRule(Peer.anyIpv4(), Port.HTTPS, 'S3');
    this.#toS3.push(group);
  }

  securityGroupsOf(name: string): readonly ISecurityGroup[] {
    return name in USERS ? this.#toS3 : [];
  }

  equip(name: string, user: LambdaFunction): void {
    const actions = USERS[name];
    if (INFORMED.includes(name)) user.addEnvironment(VARIABLES.vault, this.location);
    if (actions) this.#allow(user, actions, this.location);
    if (RESTORERS.includes(name)) for (const other of this.#others) this.#allow(user, READING, other);
  }

  #newBucket(): Bucket {
    return new Bucket(this, 'Bucket', {
      blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
      encryption: BucketEncryption.S3_MANAGED,
      enforceSSL: true,
      // Old versions would keep erased ids.
      versioned: false,
      removalPolicy: RemovalPolicy.RETAIN,
    });
  }

  #allow({ grantPrincipal }: LambdaFunction, actions: Actions, location: string): void {
    const { bucket, key } = splitS3Url(location);
    const arn = `arn:${Stack.of(this).partition}:s3:::${bucket}`;
    const folder = key.replace(/[^/]$/, '$&/');
    grantPrincipal.addToPrincipalPolicy(new PolicyStatement({ actions: actions.bucket, resources: [arn] }));
    grantPrincipal.addToPrincipalPolicy(
      new PolicyStatement({ actions: actions.objects, resources: [`${arn}/${folder}*`] }),
    );
  }
}
