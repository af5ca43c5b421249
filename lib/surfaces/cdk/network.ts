import { CfnRule, Fn, RemovalPolicies, Stack, Token } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';
import { refuse } from './validate.js';

/** Clear of the private subnets, which start at the bottom of the default 10.0.0.0/16. */
const NAT_SUBNET = '10.0.255.0/28';

export interface NetworkProps {
  readonly vpc?: ec2.IVpc | undefined;
  readonly vpcSubnets?: ec2.SubnetSelection | undefined;
  readonly zones?: number | undefined;
}

/** The user's VPC as it is, or one that reaches only S3 until a source needs more. */
export class Network extends Construct {
  readonly vpc: ec2.IVpc;
  readonly subnets: ec2.SubnetSelection;
  readonly #own: ec2.Vpc | undefined;

  constructor(scope: Construct, id: string, { vpc, vpcSubnets, zones = 2 }: NetworkProps) {
    super(scope, id);
    this.#own = vpc
      ? undefined
      : new ec2.Vpc(this, 'Vpc', {
          availabilityZones: this.#firstZones(zones),
          subnetConfiguration: [
            { name: 'Private', subnetType: ec2.SubnetType.PRIVATE_ISOLATED, cidrMask: 20 },
          ],
          gatewayEndpoints: { S3: { service: ec2.GatewayVpcEndpointAwsService.S3 } },
        });
    this.vpc = vpc ?? this.#own!;
    this.subnets = vpcSubnets ?? {};
  }

  /** The ids of the subnets, for a cache that fails over between zones. */
  subnetsInTwoZones(): string[] {
    const { subnets, subnetIds, isPendingLookup } = this.vpc.selectSubnets(this.subnets);
    // An imported subnet may not know its zone.
    const zones = subnets.map((subnet) =>
      ec2.Subnet.isVpcSubnet(subnet) ? subnet.availabilityZone : subnet.subnetId,
    );
    if (!isPendingLookup && new Set(zones).size < 2)
      refuse(this, 'vpcSubnets', 'must be in two Availability Zones or more, for the cache.');
    return subnetIds;
  }

  /** Keeps our own VPC when the stack is deleted, but not what costs by the hour. */
  retain(): void {
    if (this.#own) RemovalPolicies.of(this.#own).retain({ excludeResourceTypes: ['AWS::EC2::Route'] });
  }

  /** Lets a security group reach Step Functions. Our own VPC gets an endpoint for that. */
  allowStepFunctions(group: ec2.SecurityGroup): void {
    const service = ec2.InterfaceVpcEndpointAwsService.STEP_FUNCTIONS;
    const endpoint =
      (this.node.tryFindChild('StepFunctions') as ec2.InterfaceVpcEndpoint | undefined) ??
      this.#addEndpoint('StepFunctions', { service, open: false });
    if (endpoint) group.connections.allowToDefaultPort(endpoint, 'Step Functions');
    else group.addEgressRule(ec2.Peer.anyIpv4(), ec2.Port.HTTPS, 'Step Functions');
  }

  /** Gives our own VPC an endpoint for Secrets Manager, which costs less than a NAT gateway but serves one region. */
  allowSecrets(...secrets: readonly ISecret[]): void {
    for (const { env } of secrets) this.#requireRegion(env.region);
    if (this.node.tryFindChild('Secrets')) return;
    this.#addEndpoint('Secrets', { service: ec2.InterfaceVpcEndpointAwsService.SECRETS_MANAGER });
  }

  /** Adds one NAT gateway to our own VPC. The subnets stay as they are, so the cache is not replaced. */
  allowInternet(): void {
    const vpc = this.#own;
    if (!vpc || this.node.tryFindChild('Public')) return;

    this.node.tryRemoveChild('RegionRules');
    const gateway = new ec2.CfnInternetGateway(this, 'InternetGateway');
    const attachment = new ec2.CfnVPCGatewayAttachment(this, 'Attachment', {
      vpcId: vpc.vpcId,
      internetGatewayId: gateway.ref,
    });
    const subnet = new ec2.PublicSubnet(this, 'Public', {
      vpcId: vpc.vpcId,
      availabilityZone: vpc.availabilityZones[0]!,
      cidrBlock: NAT_SUBNET,
      mapPublicIpOnLaunch: false,
    });
    subnet.addDefaultInternetRoute(gateway.ref, attachment);
    const nat = subnet.addNatGateway();
    for (const isolated of vpc.isolatedSubnets) (isolated as ec2.Subnet).addDefaultNatRoute(nat.ref);
  }

  /** A stack that may be deployed anywhere has CloudFormation check its region, before anything is created. */
  #requireRegion(region: string): void {
    const own = Stack.of(this).region;
    const isIsolated = (): boolean => this.#own !== undefined && !this.node.tryFindChild('Public');
    if (Token.isUnresolved(region) || region === own || !isIsolated()) return;
    const problem = `A secret is in ${region}, and the VPC reaches only the stack's own region. Use a replica of the secret, or set internetAccess.`;
    if (!Token.isUnresolved(own)) {
      this.node.addValidation({ validate: () => (isIsolated() ? [problem] : []) });
      return;
    }
    const rules = this.node.tryFindChild('RegionRules') ?? new Construct(this, 'RegionRules');
    if (rules.node.tryFindChild(region)) return;
    new CfnRule(rules, region).addAssertion(Fn.conditionEquals(own, region), problem);
  }

  #firstZones(count: number): string[] {
    const { availabilityZones: zones, region } = Stack.of(this);
    if (zones.length >= count) return zones.slice(0, count);
    if (!zones.some((zone) => Token.isUnresolved(zone))) refuse(this, 'zones', `is more than ${region} has.`);
    // CDK assumes two for a stack that may be deployed anywhere.
    return Array.from({ length: count }, (_, index) => zones[index] ?? Fn.select(index, Fn.getAzs()));
  }

  /** Beside the VPC, so not retained with it: a kept rule would stop its client's group from being deleted. */
  #addEndpoint(id: string, options: ec2.InterfaceVpcEndpointOptions): ec2.InterfaceVpcEndpoint | undefined {
    return this.#own && new ec2.InterfaceVpcEndpoint(this, id, { ...options, vpc: this.#own });
  }
}
