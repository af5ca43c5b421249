import { type ISecurityGroup, Peer, Port, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';
import { VARIABLES } from '../../../contract/deployment.js';
import type { Network } from '../network.js';
import { grantSecret, referenceTo } from '../secrets.js';

export interface IdSchemeOptions {
  /**
   * Trims and lowercases ids.
   * @default - as the group type's first load fixed it, or else false
   */
  readonly lowercase?: boolean | undefined;
  /**
   * The secret whose text is the key that ids are hashed with. It must not rotate. False says that they are not hashed.
   * @default - none, so a group type that is hashed already cannot be refreshed or looked up
   */
  readonly hashKey?: ISecret | false | undefined;
}

export type IdSchemeProps = Readonly<Record<string, IdSchemeOptions>>;

/** Tells the functions that take people's ids of the schemes, and lets only those read the keys. */
export class IdSchemeAccess extends Construct {
  /** The way to Secrets Manager, if one is needed. */
  readonly securityGroups: ISecurityGroup[] = [];
  readonly #schemes: IdSchemeProps;
  readonly #secrets: ISecret[];

  constructor(scope: Construct, id: string, schemes: IdSchemeProps, network: Network | undefined) {
    super(scope, id);
    this.#schemes = schemes;
    this.#secrets = Object.values(schemes).flatMap(({ hashKey }) => hashKey || []);
    if (!network || this.#secrets.length === 0) return;
    const group = new SecurityGroup(this, 'ToSecrets', { vpc: network.vpc, allowAllOutbound: false });
    group.addEgressRule(Peer.anyIpv4(), Port.HTTPS, 'Secrets Manager');
    network.allowSecrets(...this.#secrets);
    this.securityGroups.push(group);
  }

  equip(taker: LambdaFunction): void {
    const named = Object.entries(this.#schemes).map(([groupType, { lowercase, hashKey }]) => [
      groupType,
      { lowercase, hashKey: hashKey && referenceTo(hashKey, taker) },
    ]);
    taker.addEnvironment(VARIABLES.idSchemes, JSON.stringify(Object.fromEntries(named)));
    for (const secret of this.#secrets) grantSecret(secret, taker);
  }
}
